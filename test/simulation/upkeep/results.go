package upkeep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// What docs/measurements.md and docs/node-tests.md ask for before a node is blamed.
const fewestRuns, fewestPartners, mostInterruptions = 3, 2, 3

// checkPod: a pod on a node in service makes way for work.
func (p *Pool) checkPod(pod *corev1.Pod, horizon apiserver.Horizon) error {
	owner := metav1.GetControllerOf(pod)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: owner.Name, UID: owner.UID}}
	if !p.always(node, horizon.Begun, func(node *corev1.Node) bool { return !held(node) }) {
		return nil
	}
	p.Checked["pods of "+checkOf(pod)+" on nodes in service"]++
	if pod.Spec.PriorityClassName != v1alpha1.RetestPriorityClass || pod.Spec.ActiveDeadlineSeconds == nil {
		return errors.New("its node is not tainted, and it lacks the priority class of retests or a deadline")
	}
	return nil
}

// noteOrigin allows only for a watch that is behind. Otherwise a change that has just come ends the run long before it
// has a result.
func (p *Pool) noteOrigin(task *v1alpha1.NodeReadinessTask, horizon apiserver.Horizon) {
	o := origin{began: time.Now(), informed: time.Now()}
	if since := horizon.Since(apiserver.Nodes); since.Before(horizon.Decided) {
		o.informed = since
	}
	p.origins[task.UID] = o
}

// checkTask: a result is what the pods did, and none of them ran beside work.
func (p *Pool) checkTask(before, task *v1alpha1.NodeReadinessTask) error {
	if task.Spec.Test == nil && task.Spec.Check != "" {
		p.histories[task.Spec.NodeUID].blamedAt = time.Now()
	}
	if task.Spec.Test == nil || !task.Status.Phase.Finished() || before != nil && before.Status.Phase.Finished() {
		return nil
	}
	nodes := []types.UID{task.Spec.NodeUID}
	if partner := task.Spec.Test.Partner; partner != nil {
		nodes = append(nodes, partner.NodeUID)
	}
	var runs []*run
	for _, node := range nodes {
		r := p.runs[runKey{task.UID, node}]
		if r == nil {
			r = &run{}
		}
		runs = append(runs, r)
		p.histories[node].setbacks++
	}
	if task.Status.Phase == v1alpha1.TaskCanceled {
		if runs[0].overlap != "" {
			p.Checked["runs that met work, and had no result"]++
		}
		return nil
	}
	p.noteResult(task, nodes, runs)
	if task.Status.Reason == v1alpha1.TaskInterrupted {
		return p.checkInterruptions(nodes)
	}
	return p.checkRuns(task, runs)
}

func (p *Pool) checkRuns(task *v1alpha1.NodeReadinessTask, runs []*run) error {
	// After a restore, rank 1 may begin again once rank 0 has come to its end.
	cameLate := len(runs) == 2 && runs[0].outcome != "" && runs[1].outcome == lostPeer
	if cameLate && task.Status.Phase == v1alpha1.TaskFailed && p.restoredAt.After(runs[0].began) {
		return nil
	}
	for _, r := range runs {
		if err := errors.Join(p.checkOverlap(r), p.checkOutcome(task, r)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pool) checkInterruptions(nodes []types.UID) error {
	if !slices.ContainsFunc(nodes, func(node types.UID) bool { return p.histories[node].mishaps >= mostInterruptions }) {
		return errors.New("it failed for interruptions that its node has not had")
	}
	return nil
}

// checkOverlap allows for a restore, which may take back every trace of a job.
func (p *Pool) checkOverlap(r *run) error {
	if r.overlap == "" || !p.restoredAt.Before(r.overlapAt) {
		return nil
	}
	return fmt.Errorf("it has a result, but ran beside %s at %s", r.overlap, clock(r.overlapAt))
}

func (p *Pool) checkOutcome(task *v1alpha1.NodeReadinessTask, r *run) error {
	limits := p.test(task.Spec.Check).Measurements
	hasFloor := slices.ContainsFunc(limits, func(m v1alpha1.Measurement) bool { return m.Min != "" })
	right := r.outcome == passed || r.outcome == passedSlow && !hasFloor
	if task.Status.Phase == v1alpha1.TaskFailed {
		right = r.outcome == failed || r.outcome == passedSlow && len(limits) > 0
	}
	if !right {
		return fmt.Errorf("it is %s (%s), but the outcome of a pod was %q", task.Status.Phase, task.Status.Result, r.outcome)
	}
	if task.Status.Reason != "" {
		p.Checked["tests that failed as "+string(task.Status.Reason)]++
	}
	return nil
}

func (p *Pool) noteResult(task *v1alpha1.NodeReadinessTask, nodes []types.UID, runs []*run) {
	check, hasPassed := task.Spec.Check, task.Status.Phase == v1alpha1.TaskSucceeded
	for i, node := range nodes {
		h := p.histories[node]
		h.setbacks = 0
		h.results = append(h.results, result{
			origin: p.origins[task.UID], check: check, at: time.Now(), passed: hasPassed,
			partner:   p.histories[nodes[len(nodes)-1-i]],
			asPartner: turnOf(task, i).Attempt == 0,
			ownFault:  runs[i].ownFault || task.Status.Reason == v1alpha1.TaskInterrupted,
		})
		if !hasPassed {
			h.mayFail()
			h.inRepairSince = time.Time{}
		}
	}
	h := p.histories[task.Spec.NodeUID]
	switch {
	case check == Fabric:
	case hasPassed:
		p.unconfirmed = nil
	case task.Spec.Test.Untainted:
		h.allow([]string{check})
		h.changedAt = time.Now()
		if p.enforcedSince(task.CreationTimestamp.Time) && p.restoredAt.Before(task.CreationTimestamp.Time) {
			h.require([]string{check})
		}
		p.Checked["retests that failed"]++
	default:
		h.allow([]string{check})
	}
}

func turnOf(task *v1alpha1.NodeReadinessTask, rank int) v1alpha1.TestTurn {
	if rank == 0 {
		return task.Spec.Test.TestTurn
	}
	return task.Spec.Test.Partner.TestTurn
}

// failures returns those of a test that may still count against a node.
func (p *Pool) failures(h *history, test string) (failures []result) {
	last := h.last(test, func(result) bool { return true })
	if last.passed && p.restoredAt.Before(h.last(test, isFailure).at) {
		return nil
	}
	for _, r := range h.results {
		if r.check == test && !r.passed && !r.at.Before(h.settledAt) {
			failures = append(failures, r)
		}
	}
	return failures
}

// mayHaveFailed says that a node has had enough failed runs for a verdict.
func (p *Pool) mayHaveFailed(h *history, test string) bool {
	failures := p.failures(h, test)
	switch {
	case len(failures) == 0:
		return false
	case test == BurnIn:
		return int64(len(failures)) >= p.test(BurnIn).Attempts()
	}
	if slices.ContainsFunc(failures, func(r result) bool { return r.ownFault }) {
		return len(failures) >= fewestRuns
	}
	return seemsAtFault(failures)
}

// seemsAtFault says that a node with a good link has failed three runs, and that the partners of the last two, who
// differ, had each passed since the run before. Only three faults in a row do that, and nobody can tell them from one.
func seemsAtFault(failures []result) bool {
	witnesses := func(r result, since time.Time) bool {
		passed := r.partner.last(Fabric, func(theirs result) bool { return theirs.passed && !theirs.at.After(r.at) })
		return passed.at.After(since)
	}
	for _, second := range failures {
		if witnesses(second, failures[0].at) && slices.ContainsFunc(failures, func(third result) bool {
			return third.partner != second.partner && witnesses(third, second.at)
		}) {
			return true
		}
	}
	return false
}
