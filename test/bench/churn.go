package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The first rounds grow maps and pools to their working size.
const warmRounds, churnRounds = 3, 10

// runChurn has nodes and rules come and go under new names, and compares the live heap before and after.
func runChurn(ctx context.Context, o options, t *table) error {
	size := o.nodes / churnRounds
	o.nodes, o.rules, o.readsHeap = 0, 1, true
	return withRig(ctx, o, func(r *rig) {
		r.startManager()
		var before float64
		for round := range warmRounds + churnRounds {
			if round == warmRounds {
				before = r.liveHeap()
			}
			r.churn(round, size)
		}
		after := r.liveHeap()
		t.add(fmt.Sprintf("Growth of the live heap after %d nodes and %d rules have come and gone",
			size*churnRounds, churnRounds),
			fmt.Sprintf("%.2f MiB", after), fmt.Sprintf("%.2f MiB", before), after-before, 0.25, " MiB")
	})
}

func (r *rig) churn(round, size int) {
	rule, nodes := newRule(0), r.client.CoreV1().Nodes()
	rule.Name = fmt.Sprint("round-", round)
	r.check(r.cluster.Client.Create(r.ctx, rule))
	r.each(size, func(i int) error { return r.createNode(round*size + i) })
	r.taints.await(func() bool { return r.taints.all == (round+1)*size })
	r.check(nodes.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	r.check(r.cluster.Client.Delete(r.ctx, rule))
	r.awaitQuiet()
}

var heapAlloc = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// liveHeap is in MiB. The text profile gives the heap as the forced collection left it,
// whereas the live-heap metric may stem from a later one, and count the profile's own buffers.
func (r *rig) liveHeap() float64 {
	least := math.Inf(1)
	// It takes two collections to empty the pools.
	for range 3 {
		found := heapAlloc.FindSubmatch(r.readProfile("heap?gc=1&debug=1"))
		if found == nil {
			r.fail(errors.New("the manager's heap profile has no HeapAlloc"))
			return 0
		}
		size, err := strconv.ParseFloat(string(found[1]), 64)
		r.check(err)
		least = min(least, size)
	}
	return least / (1 << 20)
}
