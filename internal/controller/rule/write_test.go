package rule

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/tally"
)

func TestWhenStatusIsDue(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, tc := range map[string]struct {
		memory   memory
		activity tally.Activity
		problems []gate.Problem
		want     time.Duration
	}{
		"a single change gathers company": {activity: tally.Activity{First: now, Last: now, Run: 1}, want: 250 * time.Millisecond},
		"at most once a second":           {memory: memory{wroteAt: now}, activity: tally.Activity{First: now, Last: now, Run: 1}, want: time.Second},
		"a burst is waited out":           {activity: tally.Activity{First: now.Add(-5 * time.Second), Last: now, Run: 100}, want: time.Second},
		"but not for ever":                {activity: tally.Activity{First: now.Add(-burstInterval), Last: now, Run: 100}},
		"a new watch gets time to sync":   {problems: []gate.Problem{{Reason: v1alpha1.ReasonWatchNotSynced}}, want: 5 * time.Second},
	} {
		if got := tc.memory.due(tc.activity, tc.problems, now).Sub(now); got != tc.want {
			t.Errorf("%s: due in %v, want %v", name, got, tc.want)
		}
	}
}
