package testpod

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// nodeState exists while a node has a run, a pod or a reservation. Only update changes it.
type nodeState struct {
	name string
	// uid and runs are from the last stored plan. The uid is empty before the first, and once the node is gone.
	uid  types.UID
	runs []gate.TestRun
	pods map[types.NamespacedName]pod
	// reservation is the place that the node has been given, until the watch shows its pod.
	reservation *reservation
	// setBackAt is when the run to start last lost its turn, and refusal says why, if the API server did.
	setBackAt time.Time
	refusal   *gate.TestRefusal
}

// pod is a watched pod, with what the runner has done about it.
type pod struct {
	*check.TestPod
	// written is the last write that succeeded, at writtenAt.
	written   gate.TestAction
	writtenAt time.Time
	// foreign says that we may not delete it. Anyone can label a pod like ours, and such a pod takes no place.
	foreign bool
}

func (p pod) key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// active pods take a place. One that is being deleted is among them, as its containers may still run.
func (p pod) active() bool { return !p.Ended && !p.foreign }

func podOf(run *gate.TestRun) types.NamespacedName {
	return types.NamespacedName{Namespace: run.Spec.Namespace, Name: run.Pod}
}

func checkOf(run *gate.TestRun) checkID { return checkID{run.Rule.UID, run.Check} }

// toStart returns the one run that the plan wants started, or nil.
func (n *nodeState) toStart() *gate.TestRun {
	if i := slices.IndexFunc(n.runs, func(run gate.TestRun) bool { return run.Action == gate.TestStart }); i >= 0 {
		return &n.runs[i]
	}
	return nil
}

// free says that the node may get the pod of a run: it runs one test at a time.
func (n *nodeState) free(run *gate.TestRun) bool {
	for key, pod := range n.pods {
		if pod.active() || key == podOf(run) {
			return false
		}
	}
	return n.reservation == nil
}

// update changes a node, and keeps the queues in step with it. The lock must be held.
func (r *Runner) update(name string, change func(*nodeState)) {
	n := r.nodes[name]
	if n == nil {
		n = &nodeState{name: name, pods: map[types.NamespacedName]pod{}}
		r.nodes[name] = n
	}
	r.index(n, false)
	change(n)
	if run := n.toStart(); run == nil || n.refusal != nil && n.refusal.Pod != run.Pod {
		n.setBackAt, n.refusal = time.Time{}, nil
	}
	r.index(n, true)
	if len(n.runs) == 0 && len(n.pods) == 0 && n.reservation == nil {
		delete(r.nodes, name)
		r.reviewWatch()
	}
}

// index puts a node into the queues that it has a part in, or takes it out.
func (r *Runner) index(n *nodeState, present bool) {
	for key, pod := range n.pods {
		if pod.active() {
			setMember(r.queueOf(checkID{pod.Rule, pod.Check}).taken, key, struct{}{}, present)
		}
	}
	if n.reservation != nil {
		setMember(r.queueOf(n.reservation.check).taken, n.reservation.pod, struct{}{}, present)
	}
	for i := range n.runs {
		run := &n.runs[i]
		if run.Problem != nil {
			setMember(r.queueOf(checkOf(run)).problems, n.name, run.Problem, present)
		}
	}
	if run := n.toStart(); run != nil && n.free(run) {
		setMember(r.queueOf(checkOf(run)).waiting, n.name, n, present)
	}
}

func setMember[K comparable, V any](set map[K]V, key K, value V, present bool) {
	if present {
		set[key] = value
	} else {
		delete(set, key)
	}
}
