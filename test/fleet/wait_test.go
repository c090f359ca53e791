//go:build e2e && linux

package fleet

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

const (
	// patience bounds a wait. Karpenter takes one decision to disrupt at a time, and checks each for 15 seconds.
	patience = 4 * time.Minute
	// karpenterRound is how long to watch for what Karpenter must not do. It looks at waiting pods, and at nodes
	// that it could disrupt, every 10 seconds.
	karpenterRound = 15 * time.Second
)

// await waits until the pool's history satisfies ok, and returns the audit of that moment.
func (p *pool) await(what string, ok func(*audit) bool) *audit {
	p.T.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		p.Must(checkPrograms())
		a := p.audit()
		if ok(a) {
			return a
		}
		if time.Now().After(deadline) {
			p.T.Fatalf("waited in vain until %s: %v", what, a)
		}
	}
}

// stays shows that ok holds for a round of Karpenter's.
func (p *pool) stays(what string, ok func(*audit) bool) {
	p.T.Helper()
	for end := time.Now().Add(karpenterRound); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		p.expect(what, ok)
	}
}

// expect fails the test unless ok holds now.
func (p *pool) expect(what string, ok func(*audit) bool) {
	p.T.Helper()
	p.Must(checkPrograms())
	a := p.audit()
	p.Must(harness.Want(ok(a), "it is not true that %s: %v", what, a))
}

// awaitRunning waits until exactly so many workload pods run, and Karpenter counts their nodes as initialized.
func (p *pool) awaitRunning(pods int) *audit {
	p.T.Helper()
	return p.await("the workload runs", func(a *audit) bool { return a.running() == pods })
}

func (s state) running() (pods int) {
	for name, node := range s.nodes {
		if node.DeletionTimestamp != nil || node.Labels["karpenter.sh/initialized"] != "true" {
			continue
		}
		for _, pod := range s.podsOn(name, workloadPod) {
			if isReady(pod) {
				pods++
			}
		}
	}
	return pods
}

// names returns the names of the nodes, in order.
func (s state) names() []string { return sets.List(sets.KeySet(s.nodes)) }

// expectBought fails the test unless Karpenter has bought exactly so many nodes, and has no further one on its way.
func (p *pool) expectBought(nodes int) {
	p.T.Helper()
	p.expect("Karpenter has bought no extra node", func(a *audit) bool {
		staying := 0
		for _, claim := range p.nodeClaims() {
			if claim.GetDeletionTimestamp() == nil { // A deleted one outlasts its Node by a moment.
				staying++
			}
		}
		return len(a.bought) == nodes && staying <= len(a.nodes)
	})
}

// counts are the counts in a rule's status that the tests look at.
type counts struct{ Matched, Held, Released, Overdue int32 }

func countsOf(status v1alpha1.NodeReadinessRuleStatus) counts {
	if status.Nodes == nil {
		return counts{}
	}
	return counts{status.Nodes.Matched, status.Nodes.Held, status.Nodes.Released, status.Nodes.Overdue}
}

func (p *pool) awaitCounts(want counts) {
	p.T.Helper()
	p.AwaitStatus(p.name, fmt.Sprintf("%+v", want), func(status v1alpha1.NodeReadinessRuleStatus) bool {
		return countsOf(status) == want
	})
}
