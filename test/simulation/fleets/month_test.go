package fleets

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var months = flag.Int("months", 0, "for how many seeds to run a month of 1,000 nodes, in place of a short run")

func TestRetestsAndRepairCutTheLosses(t *testing.T) {
	t.Parallel()
	size, length, faultEvery, seeds := 100, 10*day, 30*day, 1
	if *months > 0 {
		size, length, faultEvery, seeds = 1000, 30*day, 200*day, *months
	}
	play := func(name string, who care) (all []losses) {
		for i := range seeds {
			all = append(all, newService(t, who, size, faultEvery, *seed+uint64(i)).play(length))
		}
		t.Logf("%s:%s", name, describe(all))
		return all
	}
	byHand := play("gating alone", care{respond: 4 * time.Hour, notice: 3 * day})
	play("gating alone, with a quick person", care{respond: 30 * time.Minute, notice: day})
	for i, got := range play("retests and repair", care{automatic: true}) {
		if before := byHand[i]; got.out+got.bad >= before.out+before.bad || got.misplaced >= before.misplaced {
			t.Errorf("retests and repair lose %+v, want less than the %+v of gating alone", got, before)
		}
		if got.reboots == 0 || got.replacements == 0 {
			t.Errorf("want reboots and replacements: %+v", got)
		}
		if got.longestHold > day {
			t.Errorf("a node was held for %s, with nobody to repair it", got.longestHold)
		}
	}
}

// describe gives the mean and the range of each figure.
func describe(all []losses) (text string) {
	add := func(name string, of func(losses) float64) {
		var values []float64
		sum := 0.0
		for _, l := range all {
			values = append(values, of(l))
			sum += of(l)
		}
		text += fmt.Sprintf("\n%-32s %.0f (%.0f to %.0f)", name, sum/float64(len(all)), slices.Min(values), slices.Max(values))
	}
	add("faults", func(l losses) float64 { return float64(l.faults) })
	add("jobs", func(l losses) float64 { return float64(l.jobs) })
	add("node-hours lost", func(l losses) float64 { return l.out + l.bad })
	add("  held or absent", func(l losses) float64 { return l.out })
	add("  in service with a fault", func(l losses) float64 { return l.bad })
	add("jobs that met a bad node", func(l losses) float64 { return float64(l.struck + l.misplaced) })
	add("  started on one", func(l losses) float64 { return float64(l.misplaced) })
	add("times a person acted", func(l losses) float64 { return float64(l.calls) })
	add("reboots", func(l losses) float64 { return float64(l.reboots) })
	add("replacements", func(l losses) float64 { return float64(l.replacements) })
	add("of both, for a good machine", func(l losses) float64 { return float64(l.needless) })
	add("longest hold, in hours", func(l losses) float64 { return l.longestHold.Hours() })
	return text
}
