package faults_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// hang lets no later request through until end is called. None of them gets an error.
func (n *network) hang(t *testing.T) (end func()) {
	over := make(chan struct{})
	n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		select {
		case <-over:
			apiServer.ServeHTTP(w, r)
		case <-t.Context().Done():
		}
	})
	return func() { close(over) }
}

// The API server accepts a watch from a version that it has not reached, and sends nothing on it.
func TestStandbyTakesOverAfterEtcdIsRestored(t *testing.T) {
	e := own(t)
	n, rule, nodes := &network{}, harness.NewRule("restored", "restored"), e.CreatePool("restored", 4)
	e.Create(rule)
	e.Must(e.BackUpEtcd(t.Context()))

	// The restored cluster must not catch up with these versions while the test waits.
	const lostWrites = 500
	filler := harness.NewNode("filler", "none")
	e.Create(filler)
	for i := range lostWrites {
		filler.Labels["write"] = fmt.Sprint(i)
		e.Must(e.Client.Update(t.Context(), filler))
	}
	leader := e.RunManagerBehind(n.serve, harness.Elect("--leader-elect-lease-duration=24s")...)
	lost := harness.NewRule("lost", "restored")
	e.Create(lost)
	e.SetAgent(nodes[0], yes)
	awaitCounts(e, lost, v1alpha1.NodeCounts{Matched: 4, Held: 3})
	e.RunManagerBehind(n.serve, harness.Elect("--leader-elect-lease-duration=1h")...)
	e.SetAgent(nodes[1], yes)
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 4, Held: 2})

	end := n.hang(t)
	e.Must(e.RestoreEtcd(t.Context()))
	<-leader.Done()
	end()

	// In the backup no agent is ready, no node is tainted, and there is one rule.
	e.AwaitTainted("restored", rule, nodes...)
	e.SetAgent(nodes[2], yes)
	e.Create(harness.NewNode("newcomer", "restored"))
	e.AwaitTainted("restored", rule, nodes[0], nodes[1], nodes[3], "newcomer")
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 5, Held: 4})
	e.AwaitTainted("restored", lost)
	e.Update(rule, func() { rule.Spec.Conditions[0].DefaultStatus = yes })
	e.AwaitTainted("restored", rule)
}
