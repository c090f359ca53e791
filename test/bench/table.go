package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

// table collects results, as Markdown.
type table struct {
	*results
	// load starts the measure of each row that is added here.
	load string
}

type results struct{ rows, misses []string }

func newTable() *table { return &table{results: &results{}} }

// under returns the same table, for the rows of one load.
func (t *table) under(format string, args ...any) *table {
	return &table{t.results, fmt.Sprintf(format, args...) + ": "}
}

func (t *table) add(measure, ours, reference string, value, limit float64, unit string) {
	measure, verdict := t.load+measure, "met"
	if !(value <= limit) { // NaN misses too.
		verdict, t.misses = "**missed**", append(t.misses, measure)
	}
	row := fmt.Sprintf("| %s | %s | %s | %.3g%s | at most %g%s | %s |",
		measure, ours, reference, value, unit, limit, unit, verdict)
	t.rows = append(t.rows, row)
	progress("%s", row)
}

func (t *table) ratio(measure string, ours, reference time.Duration, limit float64) {
	t.add(measure, short(ours), short(reference), float64(ours)/float64(reference), limit, "×")
}

// ratioOfRuns divides the medians of runs that were taken in turn. It also shows the range of each, and of their pairs.
func (t *table) ratioOfRuns(measure string, ours, reference []time.Duration, limit float64) {
	pairs := make([]float64, len(ours))
	for i := range pairs {
		pairs[i] = float64(ours[i]) / float64(reference[i])
	}
	t.add(fmt.Sprintf("%s (pairs of runs: %.2f to %.2f)", measure, slices.Min(pairs), slices.Max(pairs)),
		spread(ours), spread(reference), float64(median(ours))/float64(median(reference)), limit, "×")
}

func spread(runs []time.Duration) string {
	return fmt.Sprintf("%s (%s to %s)", short(median(runs)), short(slices.Min(runs)), short(slices.Max(runs)))
}

func median[T cmp.Ordered](samples []T) T { return percentile(samples, 0.5) }

func (t *table) print(out io.Writer) {
	fmt.Fprintln(out,
		"\n| Measure | Ours | Reference | Result | Target | |\n|---|---|---|---|---|---|\n"+strings.Join(t.rows, "\n"))
}

func (t *table) missed() error {
	if len(t.misses) > 0 {
		return fmt.Errorf("missed: %s", strings.Join(t.misses, "; "))
	}
	return nil
}

func short(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

// percentile uses the nearest rank.
func percentile[T cmp.Ordered](samples []T, fraction float64) T {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(fraction*float64(len(samples))))-1]
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, time.Now().Format(time.TimeOnly)+" "+format+"\n", args...)
}
