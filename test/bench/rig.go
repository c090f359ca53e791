package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// These are how many requests the load, and by default the manager, have in flight.
const loadWorkers, managerWorkers = 16, 32

// rig is a cluster full of nodes. The first error cancels its context, which ends
// every later step at once, so a case checks for errors only at its end.
type rig struct {
	options
	ctx     context.Context
	fail    context.CancelCauseFunc
	cluster *testcluster.Cluster
	// client is the load's. A watch on its connection would fall behind, so the floor and the observer have their own.
	client, floorClient, observerClient kubernetes.Interface
	taints                              *observer
	manager                             *testcluster.Manager
	// pprof is the address of the manager's profiles, if they are served.
	pprof string
	// ready is the status that the rules require. A burst leaves every node with it, so the next run requires the
	// other one, and needs no writes to set it up.
	ready corev1.ConditionStatus
	// peak is the most memory that any manager process has had resident, in MiB.
	peak float64
	// peakHeap is the most that a collection has left in any of them, in MiB. It is read only with asInPod.
	peakHeap float64
}

func withRig(ctx context.Context, o options, body func(*rig)) error {
	progress("creating %d nodes", o.nodes)
	cluster, err := testcluster.Start(ctx, testcluster.Options{Scheduler: o.scheduler, APIServerArgs: o.apiServerArgs})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	r := &rig{options: o, cluster: cluster, ready: corev1.ConditionTrue}
	for _, client := range []*kubernetes.Interface{&r.client, &r.floorClient, &r.observerClient} {
		config := rest.CopyConfig(cluster.Config)
		// A dialer of its own gives a client its own connection.
		config.ContentType, config.Dial = runtime.ContentTypeProtobuf, (&net.Dialer{}).DialContext
		if *client, err = kubernetes.NewForConfig(config); err != nil {
			return err
		}
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	limit := time.AfterFunc(time.Hour, func() { r.fail(os.ErrDeadlineExceeded) })
	defer limit.Stop()

	r.check(cluster.Install(ctx))
	r.each(o.nodes, r.createNode)
	r.taints = r.observe()
	body(r)
	return context.Cause(r.ctx)
}

func (r *rig) createNode(i int) error {
	node := newNode(i, r.rules)
	if r.startUpTaint {
		node.Spec.Taints = []corev1.Taint{taintOf(0)}
	}
	_, err := r.client.CoreV1().Nodes().Create(r.ctx, node, metav1.CreateOptions{})
	return err
}

func (r *rig) check(err error) bool {
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

func (r *rig) each(n int, do func(i int) error) {
	workqueue.ParallelizeUntil(r.ctx, loadWorkers, n, func(i int) { r.check(do(i)) })
}

func (r *rig) sleep(length time.Duration) {
	select {
	case <-r.ctx.Done():
	case <-time.After(length):
	}
}

func (r *rig) report(node int, ready bool) error {
	if ready {
		return r.patchConditions(node, conditions(r.rules, r.ready))
	}
	return r.patchConditions(node, conditions(r.rules, opposite(r.ready)))
}

func opposite(status corev1.ConditionStatus) corev1.ConditionStatus {
	if status == corev1.ConditionTrue {
		return corev1.ConditionFalse
	}
	return corev1.ConditionTrue
}

// newRule returns a rule that requires the status of this run.
func (r *rig) newRule(i int) *v1alpha1.NodeReadinessRule {
	rule := newRule(i)
	rule.Spec.Conditions[0].RequiredStatus = r.ready
	return rule
}

func (r *rig) createRules() {
	for i := range r.rules {
		r.check(r.cluster.Client.Create(r.ctx, r.newRule(i)))
		r.sleep(r.ruleGap)
	}
}

// removeRules has the manager, if one runs, clean up after its rules, and stops it.
func (r *rig) removeRules() {
	if r.manager != nil {
		r.check(r.cluster.Client.DeleteAllOf(r.ctx, &v1alpha1.NodeReadinessRule{}))
		r.awaitMetric("node_readiness_rules_total", 0)
		r.stopManager()
	}
}

func (r *rig) patchConditions(node int, list []corev1.NodeCondition) error {
	_, err := r.client.CoreV1().Nodes().PatchStatus(r.ctx, nodeName(node),
		mustJSON(map[string]map[string][]corev1.NodeCondition{"status": {"conditions": list}}))
	return err
}

// startManager replaces the running manager, if there is one.
func (r *rig) startManager(args ...string) {
	r.stopManager()
	if r.profiles != "" || r.readsHeap {
		port, err := testcluster.FreePort()
		r.check(err)
		r.pprof = fmt.Sprint("127.0.0.1:", port)
		args = append(args, "--pprof-bind-address", r.pprof)
	}
	program := filepath.Join(r.bin, "manager")
	if r.asInPod {
		program = r.asPod(program)
	}
	manager, err := r.cluster.StartManager(r.ctx, program, append(args, strings.Fields(r.managerArgs)...)...)
	if r.check(err) {
		r.manager = manager
	}
}

func (r *rig) stopManager() {
	if r.manager != nil {
		r.notePeak()
		r.noteLiveHeap()
		r.manager.Stop()
		r.manager = nil
	}
}

// awaitMetric waits until the series of one of the manager's metrics add up to a value.
func (r *rig) awaitMetric(family string, want float64) {
	for ; r.ctx.Err() == nil; r.sleep(time.Second) {
		metrics, err := r.manager.Metrics(r.ctx)
		r.check(err)
		if sum, _ := metrics.Sum(family, nil); sum == want {
			return
		}
	}
}

// requests is the API server's own count, whatever the answer was.
type requests testcluster.Metrics

func (r *rig) requests() requests {
	metrics, err := r.cluster.APIServerMetrics(r.ctx)
	r.check(err)
	return requests(metrics)
}

func (q requests) count(labels map[string]string, verbs ...string) (total float64) {
	for _, verb := range verbs {
		labels["verb"] = verb
		total += q.sum("apiserver_request_total", labels)
	}
	return total
}

func (q requests) sum(family string, labels map[string]string) float64 {
	sum, _ := testcluster.Metrics(q).Sum(family, labels)
	return sum
}

var writeVerbs = []string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}

func (q requests) nodeWrites() float64 {
	return q.count(map[string]string{"resource": "nodes", "subresource": ""}, writeVerbs...)
}

// podWrites leaves out the scheduler's bindings and the kubelets' status, which are subresources.
func (q requests) podWrites() float64 {
	return q.count(map[string]string{"resource": "pods", "subresource": ""}, writeVerbs...)
}

func (q requests) taskWrites() float64 {
	return q.count(map[string]string{"resource": v1alpha1.TaskResource}, writeVerbs...)
}

// controllerWrites is all writes but leases and the nodes' own status.
func (q requests) controllerWrites() float64 {
	return q.count(map[string]string{}, writeVerbs...) -
		q.count(map[string]string{"resource": "leases"}, writeVerbs...) -
		q.count(map[string]string{"resource": "nodes", "subresource": "status"}, writeVerbs...)
}

// awaitQuiet waits until events and status have been written.
func (r *rig) awaitQuiet() {
	for last := -1.0; r.ctx.Err() == nil; r.sleep(2500 * time.Millisecond) {
		now := r.requests().controllerWrites()
		if now == last {
			return
		}
		last = now
	}
}

// awaitEnforced waits until a new rule has all its facts, and has decided every node.
func (r *rig) awaitEnforced(rule *v1alpha1.NodeReadinessRule) {
	for r.ctx.Err() == nil && !meta.IsStatusConditionTrue(rule.Status.Conditions, v1alpha1.ConditionReady) {
		r.sleep(time.Second)
		r.check(r.cluster.Client.Get(r.ctx, client.ObjectKeyFromObject(rule), rule))
	}
}

func (r *rig) timed(what string, do func()) time.Duration {
	start := time.Now()
	do()
	took := time.Since(start)
	progress("%s: %s", what, short(took))
	return took
}

func mustJSON[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", value, err))
	}
	return encoded
}
