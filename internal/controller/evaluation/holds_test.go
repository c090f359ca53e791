package evaluation

import (
	"maps"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// However often writes are tried, fail, or only seem to, each second that was held is stored once, with its cause.
func TestHoldsAreStoredOnce(t *testing.T) {
	const steps = 5
	kinds := []v1alpha1.HoldKind{"", v1alpha1.HoldCheck, v1alpha1.HoldTest}
	// A step has a kind, takes 0 or 1 seconds, and has no write, one that works, or one that seems to fail.
	for script, scripts := 0, int(math.Pow(3*2*3, steps-1)); script < scripts; script++ {
		s, now := &state{firstSeen: 100, rules: []ruleState{{}}}, int64(100)
		want := map[int64]v1alpha1.HoldKind{}
		var stored []v1alpha1.Hold
		for step, rest := 0, script; step < steps; step, rest = step+1, rest/18 {
			before, kind := s.rules, kinds[rest%3]
			if kind == "" {
				s.rules = []ruleState{{}}
			} else if before[0].hold == nil || before[0].hold.cause.Kind != kind {
				s.rules = []ruleState{{hold: &hold{rule: "r", cause: v1alpha1.HoldCause{Kind: kind}, from: now, earliest: now}}}
			}
			s.endHolds(before, time.Unix(now, 0))
			if write := rest / 6 % 3; write > 0 {
				stored = mergeHolds(stored, s)
				s.ended = s.ended[:len(s.ended)*(write-1)]
			}
			if rest/3%2 == 1 {
				want[now] = kind
				now++
			}
		}
		maps.DeleteFunc(want, func(_ int64, kind v1alpha1.HoldKind) bool { return kind == "" })
		if got := secondsOf(mergeHolds(stored, s)); !maps.Equal(want, got) {
			t.Fatalf("script %d (-want +got):\n%s", script, cmp.Diff(want, got))
		}
	}
}

func secondsOf(holds []v1alpha1.Hold) map[int64]v1alpha1.HoldKind {
	seconds := map[int64]v1alpha1.HoldKind{}
	for _, h := range holds {
		for second := h.From.Unix(); second < h.To.Unix(); second++ {
			seconds[second] += h.Cause.Kind
		}
	}
	return seconds
}

func TestTheOldestEndedHoldsGoAndNoneThatLasts(t *testing.T) {
	s := &state{rules: []ruleState{{hold: &hold{rule: "lasts", from: 1, earliest: 1}}}}
	stored := mergeHolds(nil, s)
	for i := range int64(v1alpha1.MaxEndedHolds + 3) {
		s.ended = []*hold{{rule: "flaps", earliest: 10 * i, from: 10 * i, to: 10*i + 5}}
		stored = mergeHolds(stored, s)
	}
	if len(stored) != v1alpha1.MaxEndedHolds+1 || stored[0].Rule != "lasts" || stored[1].From.Unix() != 30 {
		t.Errorf("got %d holds, which begin with %+v", len(stored), stored[:2])
	}
}
