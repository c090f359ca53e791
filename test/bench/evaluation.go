package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	evaluationFlag   = "--enable-node-readiness-evaluation"
	evaluationMemory = 100 // MiB
	evaluationLag    = time.Minute
)

// runEvaluation takes bursts of the floor, and with evaluations, in turn. The nodes are created after the rules, so they
// join and get start-up times, which makes their evaluations as large as they are in a real fleet.
func runEvaluation(ctx context.Context, o options, t *table) error {
	nodes := o.nodes
	o.nodes = 0
	return withRig(ctx, o, func(r *rig) {
		r.check(r.cluster.InstallEvaluations(r.ctx, testcluster.RepoPath(testcluster.EvaluationCRDFile)))
		r.createRules()
		r.startManager(evaluationFlag)
		r.nodes = nodes
		r.timed(fmt.Sprintf("%d nodes join", nodes), func() {
			r.each(r.nodes, r.createNode)
			r.awaitAllHeld()
			r.awaitEvaluations(v1alpha1.NodeStateNotAvailable)
		})
		// This burst ends the start-ups. The later ones are of nodes in service, and so are alike.
		_, lag := r.burstWithEvaluations()
		peak := r.notePeak()
		var with, floors []time.Duration
		for range r.runs {
			r.reset()
			floors = append(floors, r.floor(nil).burst)
			r.reset()
			r.startManager(evaluationFlag)
			r.createRules()
			r.awaitAllHeld()
			r.awaitEvaluations(v1alpha1.NodeStateNotAvailable)
			took, late := r.burstWithEvaluations()
			with = append(with, took)
			lag = max(lag, late)
			peak = max(peak, r.notePeak())
		}
		t := t.under("With evaluations")
		t.ratioOfRuns("the burst, against the floor", with, floors, 1.1)
		t.add("from a burst's end until all are current, worst", "", "", lag.Seconds(), evaluationLag.Seconds(), " s")
		t.add("writes from 30 s after that, under heartbeats", "", "", r.idleWrites(), 0, "")
		t.add("peak resident memory", "", "", max(peak, r.notePeak()), evaluationMemory, " MiB")

		kubectl, err := testcluster.Asset("kubectl")
		r.check(err)
		t.ratio("`kubectl readiness startup`, against `kubectl get nre`",
			r.command(filepath.Join(r.bin, "kubectl-readiness"), "startup"),
			r.command(kubectl, "get", "nre", "--cache-dir", filepath.Join(r.cluster.Dir, "kubectl")), 1.5)
	})
}

func (r *rig) burstWithEvaluations() (took, lag time.Duration) {
	r.awaitQuiet()
	end := r.measure("burst-with-evaluations")
	took, _ = r.burst()
	end()
	defer r.measure("catching-up")()
	return took, r.timed("evaluations are current", func() { r.awaitEvaluations(v1alpha1.NodeStateAvailable) })
}

// awaitEvaluations waits until every node has an evaluation in this state. It reads only metadata, from the API
// server's cache, so that looking takes little from the writes.
func (r *rig) awaitEvaluations(state v1alpha1.NodeState) {
	for ; r.ctx.Err() == nil; r.sleep(time.Second + time.Duration(r.nodes)*time.Second/5000) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.EvaluationKind + "List"))
		r.check(r.cluster.Client.List(r.ctx, &list, client.MatchingFields{"status.state": string(state)},
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}))
		if len(list.Items) == r.nodes {
			return
		}
	}
}
