package model

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// ExpectFailure is called at rest, just before one of a node's conditions turns bad. It returns a check for later:
// each rule with a quarantine has counted that as exactly one failure, and has quarantined the node if it was the last.
func (m *Model) ExpectFailure(name string) func() error {
	s, before := m.rest(""), m.node(m.store.Get(apiserver.Nodes, name))
	counting := map[types.UID]rule{}
	for uid, r := range s.rules {
		watched := before != nil && r.Spec.Quarantine != nil && r.enforces(before) && before.schedulable()
		if watched && !r.joining(before, s.now) && s.judge(r, before) == pass {
			counting[uid] = r
		}
	}
	return func() error {
		after := m.node(m.store.Get(apiserver.Nodes, name))
		for uid, r := range counting {
			if after == nil || after.UID != before.UID || r.statusMet(after) || !r.enforces(after) {
				continue
			}
			m.Checked["failures counted"]++
			if err := r.checkCount(before.record[uid], after.record[uid], s.now); err != nil {
				return fmt.Errorf("rule %s: %s: %w", r.Name, name, err)
			}
		}
		return nil
	}
}

func (r rule) checkCount(before, after entry, failedAt time.Time) error {
	count := func(failures []time.Time, since time.Time) (n int32) {
		for _, at := range failures {
			if !at.Before(since) {
				n++
			}
		}
		return n
	}
	// A failure at the very edge of the window may or may not be in it.
	windowStart, limit := failedAt.Add(-r.Spec.Quarantine.Within.Duration), r.Spec.Quarantine.Failures
	least, most := 1+count(before.Failures, windowStart.Add(time.Second)), 1+count(before.Failures, windowStart)
	switch counted := count(after.Failures, failedAt); {
	case after.quarantined() && most < limit:
		return fmt.Errorf("it is quarantined after %d of %d failures", most, limit)
	case after.quarantined():
	case least >= limit:
		return fmt.Errorf("it is not quarantined after %d failures", least)
	case counted != 1:
		return fmt.Errorf("one failure was counted %d times", counted)
	}
	return nil
}
