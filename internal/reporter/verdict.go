package reporter

import (
	"fmt"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/condition"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/probe"
)

// verdict is what the probes so far add up to.
type verdict struct {
	failureThreshold, successThreshold int

	// passes and failures count the current run; one of them is 0.
	passes, failures int
	// settled says that a threshold has been met since the start.
	settled bool
	// result is the latest that agrees with the verdict, or until that is settled simply the latest.
	result probe.Result
}

func (v verdict) healthy() bool { return v.result.Outcome == probe.Healthy }

// after returns the verdict with one more result in it.
func (v verdict) after(result probe.Result) verdict {
	passed := result.Outcome == probe.Healthy
	if passed {
		v.passes, v.failures = v.passes+1, 0
	} else {
		v.passes, v.failures = 0, v.failures+1
	}
	met := v.passes >= v.successThreshold || v.failures >= v.failureThreshold
	if met || !v.settled || passed == v.healthy() {
		v.result = result
	}
	v.settled = v.settled || met
	return v
}

// choose is a condition.Choice. Until a threshold is met the stored status stands,
// so that a restart flips nothing. A stored True then gets no heartbeat either: it
// may date from before a reboot, and a heartbeat would vouch for it.
func (v verdict) choose(stored condition.Status) (condition.Condition, bool) {
	c := condition.Condition{Status: condition.False, Reason: string(v.result.Outcome), Message: v.result.Message}
	switch {
	case v.healthy() && v.settled:
		c.Status = condition.True
	case v.healthy():
		c.Reason = string(probe.Unhealthy)
		c.Message = fmt.Sprintf("the probe passes, but not yet %d times in a row", v.successThreshold)
	}
	return c, v.settled || stored != condition.True
}

// changes says whether the verdict is news. A new message alone is not, since it may hold a time or a counter.
func (v verdict) changes(stored condition.Condition) bool {
	next, ok := v.choose(stored.Status)
	return ok && (next.Status != stored.Status || next.Reason != stored.Reason)
}
