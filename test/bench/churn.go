package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/testcluster"
)

// The first rounds grow maps and pools to their working size.
const warmRounds, churnRounds = 3, 10

// runChurn has nodes and rules come and go under new names, and compares the live heap before and after.
func runChurn(ctx context.Context, o options, t *table) error {
	size := o.nodes / churnRounds
	o.nodes, o.rules = 0, 1
	return withRig(ctx, o, func(r *rig) {
		port, err := testcluster.FreePort()
		r.check(err)
		pprof := fmt.Sprint("127.0.0.1:", port)
		r.startManager("--pprof-bind-address", pprof)
		var before float64
		for round := range warmRounds + churnRounds {
			if round == warmRounds {
				before = r.liveHeap(pprof)
			}
			r.churn(round, size)
		}
		after := r.liveHeap(pprof)
		t.add(fmt.Sprintf("Growth of the live heap after %d nodes and %d rules have come and gone", size*churnRounds, churnRounds),
			fmt.Sprintf("%.2f MiB", after), fmt.Sprintf("%.2f MiB", before), after-before, 0.25, " MiB")
	})
}

func (r *rig) churn(round, size int) {
	rule, nodes := newRule(0), r.client.CoreV1().Nodes()
	rule.Name = fmt.Sprint("round-", round)
	r.check(r.cluster.Client.Create(r.ctx, rule))
	r.each(size, func(i int) error {
		_, err := nodes.Create(r.ctx, newNode(round*size+i, 1), metav1.CreateOptions{})
		return err
	})
	r.taints.await(func() bool { return r.taints.all == (round+1)*size })
	r.check(nodes.DeleteCollection(r.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	r.check(r.cluster.Client.Delete(r.ctx, rule))
	r.awaitQuiet()
}

// liveHeap is in MiB. It takes two collections to empty the pools.
func (r *rig) liveHeap(pprof string) float64 {
	for range 3 {
		response, err := http.Get("http://" + pprof + "/debug/pprof/heap?gc=1")
		if !r.check(err) {
			return 0
		}
		r.check(response.Body.Close())
	}
	metrics, err := r.manager.Metrics(r.ctx)
	r.check(err)
	live, series := metrics.Sum("go_gc_heap_live_bytes", nil)
	if series == 0 {
		r.fail(errors.New("the manager does not export its live heap"))
	}
	return live / (1 << 20)
}
