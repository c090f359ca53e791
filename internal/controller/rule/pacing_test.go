package rule

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestWhenStatusIsDue(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, tc := range map[string]struct {
		// changingFor is how long there have been ten changes a second.
		changingFor time.Duration
		wroteAt     time.Time
		problems    []gate.Problem
		want        time.Duration
	}{
		"a single change gathers company": {want: 250 * time.Millisecond},
		"at most once a second":           {wroteAt: now, want: time.Second},
		"a burst is waited out":           {changingFor: 5 * time.Second, want: time.Second},
		"but not for ever":                {changingFor: burstInterval},
		"a new watch gets time to sync": {
			problems: []gate.Problem{{Reason: v1alpha1.ReasonWatchNotSynced}}, want: 5 * time.Second,
		},
	} {
		var p pacing
		p.wrote(tc.wroteAt)
		for at := now.Add(-tc.changingFor); !at.After(now); at = at.Add(100 * time.Millisecond) {
			p.changed(at)
		}
		if got := p.due(tc.problems, now).Sub(now); got != tc.want {
			t.Errorf("%s: due in %v, want %v", name, got, tc.want)
		}
	}
}
