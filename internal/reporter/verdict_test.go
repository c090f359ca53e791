package reporter

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/condition"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/probe"
)

var outcomes = map[rune]probe.Outcome{'+': probe.Healthy, '-': probe.Unhealthy, '?': probe.NoAnswer}

func TestThresholds(t *testing.T) {
	// After each probe the condition is T or F, or left alone (.).
	for name, tc := range map[string]struct {
		failures, passes int
		stored           condition.Status
		probes, want     string
	}{
		"the defaults follow each probe":            {1, 1, "", "+-?+", "TFFT"},
		"a pass starts the failures anew":           {3, 1, "", "+--+-?-", "TTTTTTF"},
		"a new condition starts False":              {1, 3, "", "++-+++", "FFFFFT"},
		"a first failure is written at once":        {3, 1, "", "-", "F"},
		"a restart neither flips nor confirms True": {3, 2, condition.True, "--++", "...T"},
		"a restart still ends in False":             {2, 1, condition.True, "--", ".F"},
	} {
		t.Run(name, func(t *testing.T) {
			v, stored, got := verdict{failureThreshold: tc.failures, successThreshold: tc.passes}, tc.stored, ""
			for _, p := range tc.probes {
				v = v.after(probe.Result{Outcome: outcomes[p]})
				if c, ok := v.choose(stored); ok {
					stored, got = c.Status, got+string(c.Status[:1])
				} else {
					got += "."
				}
			}
			if got != tc.want {
				t.Errorf("%s gave %s, want %s", tc.probes, got, tc.want)
			}
		})
	}
}

func TestTheStatusIsThatOfTheLastFullRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := verdict{
			failureThreshold: rapid.IntRange(1, 4).Draw(t, "failures"),
			successThreshold: rapid.IntRange(1, 4).Draw(t, "passes"),
		}
		stored := rapid.SampledFrom([]condition.Status{"", "Unknown", condition.True, condition.False}).
			Draw(t, "stored")
		want := stored == condition.True
		var history []bool
		endsIn := func(n int, passed bool) bool {
			return len(history) >= n && !slices.Contains(history[len(history)-n:], !passed)
		}
		for _, p := range rapid.StringMatching(`[+?-]{1,30}`).Draw(t, "probes") {
			v, history = v.after(probe.Result{Outcome: outcomes[p]}), append(history, p == '+')
			want = endsIn(v.successThreshold, true) || want && !endsIn(v.failureThreshold, false)
			c, ok := v.choose(stored)
			if ok {
				stored = c.Status
			}
			if (stored == condition.True) != want || ok && (c.Reason == string(probe.Healthy)) != want {
				t.Fatalf("after %v: stored %s, chose %+v", history, stored, c)
			}
		}
	})
}

func TestANewReasonIsAChangeButANewMessageIsNot(t *testing.T) {
	v := verdict{failureThreshold: 1, successThreshold: 1}
	stored := condition.Condition{Status: condition.False, Reason: "EndpointNotReady", Message: "at 1"}
	for outcome, want := range map[probe.Outcome]bool{
		probe.Unhealthy: false, probe.NoAnswer: true, probe.Healthy: true,
	} {
		if got := v.after(probe.Result{Outcome: outcome, Message: "at 2"}).changes(stored); got != want {
			t.Errorf("%s: change is %v", outcome, got)
		}
	}
}

func TestHeartbeatsAreSpreadAndNeverLate(t *testing.T) {
	var delays []time.Duration
	for range 1000 {
		delays = append(delays, heartbeatDelay(5*time.Minute))
	}
	low, high := slices.Min(delays), slices.Max(delays)
	if low < 270*time.Second || high > 5*time.Minute || high-low < 20*time.Second {
		t.Errorf("delays run from %s to %s", low, high)
	}
	if delay := heartbeatDelay(1); delay != 1 {
		t.Errorf("the shortest period gave %s", delay)
	}
}

func TestRetriesStartSoonAndLevelOff(t *testing.T) {
	backoff := newBackoff()
	first, last := backoff.Step(), time.Duration(0)
	for range 100 {
		last = backoff.Step()
	}
	if first > 300*time.Millisecond || last < 20*time.Second || last > 30*time.Second {
		t.Errorf("retries wait from %s to %s", first, last)
	}
}
