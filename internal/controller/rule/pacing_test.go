package rule

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestWhenStatusIsDue(t *testing.T) {
	const tenth = 100 * time.Millisecond
	now := time.Unix(1e9, 0)
	for name, tc := range map[string]struct {
		// There has been a change each gap, for so long. The status was written at the first.
		gap, changingFor time.Duration
		next             nextStatus
		want             time.Duration
	}{
		"a single change gathers company": {next: nextStatus{listed: fullList}, want: 250 * time.Millisecond},
		"at most once a second":           {gap: tenth, changingFor: tenth, want: 9 * tenth},
		"a burst is waited out":           {gap: tenth, changingFor: 5 * time.Second, want: time.Second},
		"but not for ever":                {gap: tenth, changingFor: slowestInterval + tenth},
		"a short list follows churn":      {gap: 2 * time.Second, changingFor: 4 * time.Second, next: nextStatus{listed: 30}},
		"a full list waits for quiet": {
			gap: 2 * time.Second, changingFor: 4 * time.Second, next: nextStatus{listed: fullList}, want: quiet,
		},
		"or for its interval": {
			gap: 2 * time.Second, changingFor: 12 * time.Second, next: nextStatus{listed: 5000}, want: 15 * tenth,
		},
		"a change after quiet does not": {
			gap: quiet, changingFor: quiet, next: nextStatus{listed: fullList}, want: 250 * time.Millisecond,
		},
		"nor does a condition": {
			gap: tenth, changingFor: 5 * time.Second, next: nextStatus{listed: fullList, urgent: true},
		},
		"a new watch gets time to sync": {
			next: nextStatus{problems: []gate.Problem{{Reason: v1alpha1.ReasonWatchNotSynced}}}, want: 5 * time.Second,
		},
	} {
		var p pacing
		start := now.Add(-tc.changingFor)
		p.changed(start)
		if tc.gap > 0 {
			p.reading()
			p.wrote(start)
			for at := start.Add(tc.gap); !at.After(now); at = at.Add(tc.gap) {
				p.changed(at)
			}
		}
		if got := max(0, p.due(tc.next, now).Sub(now)); got != tc.want {
			t.Errorf("%s: due in %v, want %v", name, got, tc.want)
		}
	}
}

func TestShortenedStatusIsWrittenAgainWithoutAChange(t *testing.T) {
	var p pacing
	now := time.Unix(1e9, 0)
	for range burstLength {
		p.changed(now)
	}
	p.reading()
	p.wrote(now)
	p.owe(now)
	due := p.due(nextStatus{listed: fullList}, now)
	if !p.inBurst(now) || p.inBurst(due) || due.Sub(now) != burstGap {
		t.Errorf("due in %v, want as soon as the burst has ended", due.Sub(now))
	}

	// A burst that goes on is waited out again.
	later := now.Add(burstGap / 2)
	p.changed(later)
	if due := p.due(nextStatus{listed: fullList}, later); due.Sub(later) != burstGap {
		t.Errorf("due in %v, want %v", due.Sub(later), burstGap)
	}
}
