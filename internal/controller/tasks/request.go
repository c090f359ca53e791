package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// lookAgain is how long a node waits that the live look has spared. It also follows our own writes: if a restore of
// etcd undoes one before the watch has brought it, nothing seems to change.
const lookAgain = 30 * time.Second

// request is an action that a remediator carries out. Its task is Pending until the request is on the node, and Running
// until that is met.
type request struct {
	// requested and withdrawn are the reasons of its events. done completes "asks for this node to be ...".
	requested, withdrawn, done string
	// awaits is what a task that is Running waits for.
	awaits string
	// labels, if set, returns those that go on the node with the condition.
	labels func(*corev1.Node) map[string]string
	// follow, if set, is the rest of the request. It may be repeated.
	follow func(*run, context.Context, *corev1.Node) error
	// end returns how a task has ended that no rule stands behind any more, or no phase if it came to nothing. The node
	// is nil if it is gone.
	end func(t *task.Task, node *corev1.Node, need *task.RequestNeed) (v1alpha1.TaskPhase, v1alpha1.TaskReason, string)
}

var requests = map[v1alpha1.TaskAction]request{v1alpha1.TaskActionReboot: reboot, v1alpha1.TaskActionReplace: replacement}

// request moves a reboot or a replacement one step on.
func (r *run) request(ctx context.Context, t *task.Task) error {
	q, need := requests[t.Spec.Action], r.node.RequestOf(t)
	if need == nil {
		return q.finish(ctx, r, t)
	}
	stands, running := r.node.Stands(need, r.Budgets.Budget(need.Rule)), t.Status.Phase == v1alpha1.TaskRunning
	why := r.hindrance(need)
	switch {
	case stands && (running || q.follow == nil || !r.node.HasClaim):
		return r.setStatus(ctx, t, q.awaitRemediator(t))
	case why == "":
		return q.make(ctx, r, t, need)
	case running && !stands:
		var err error
		if stands, err = r.mayStand(ctx, need); err != nil {
			return err
		}
	}
	if stands {
		return r.setStatus(ctx, t, task.Wait(t, v1alpha1.TaskVetoed, why))
	}
	// The planner keeps a place and a share of the budget for each task, and other nodes may be able to use them.
	return r.setStatus(ctx, t, task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskVetoed, why, time.Now()))
}

// mayStand tells a request that has been taken off its node, or that the budget no longer lists, from one that the
// watches have not brought yet. It is also true if they are about to end the task in another way.
func (r *run) mayStand(ctx context.Context, need *task.RequestNeed) (bool, error) {
	r.wakeAt(time.Now().Add(lookAgain), true)
	node, err := r.liveNode(ctx, r.name)
	if err != nil {
		return false, err
	}
	budget := r.Budgets.Budget(need.Rule)
	gone := node == nil || node.UID != r.node.UID || node.DeletionTimestamp != nil
	if budget == nil || gone || node.Status.NodeInfo.BootID != r.node.BootID {
		return true, nil
	}
	return marks.Requested(node, need.Action) && need.PaidFor(node.UID, budget), nil
}

// hindrance says what has come in the way of a request since the planner looked.
func (r *run) hindrance(need *task.RequestNeed) string {
	if need.Answer != gate.RequestWanted {
		return "the node may not be at fault"
	}
	if due := r.node.NotBefore(need, r.Gate.WatchingSince()); time.Now().Before(due) {
		r.wakeAt(due, true)
		return "the node has its time to pass again"
	}
	if r.fleet(need.Rule).Paused() {
		r.wakeAt(time.Now().Add(lookAgain), true)
		return "many of the rule's nodes are failing"
	}
	return task.Objection(r.node, need, r.Gate.Facts().Work(r.name, need.Rule))
}

func (q request) awaitRemediator(t *task.Task) task.Status {
	status := task.Run(t, time.Now())
	status.WaitingFor = q.awaits
	return status
}

func (q request) finish(ctx context.Context, r *run, t *task.Task) error {
	node, err := r.liveNode(ctx, r.name)
	if err != nil {
		return err
	}
	if node != nil && (node.UID != t.Spec.NodeUID || node.DeletionTimestamp != nil) {
		node = nil
	}
	phase, reason, result := q.end(t, node, r.node.Request(t.Spec.RuleUID))
	neverAsked := t.Status.Phase == v1alpha1.TaskPending && t.Status.Reason == v1alpha1.TaskVetoed
	if phase == "" || neverAsked {
		phase, reason, result = v1alpha1.TaskCanceled, v1alpha1.TaskNotNeeded, "the rule no longer asks for it"
	}
	return r.setStatus(ctx, t, task.Finish(t, phase, reason, result, time.Now()))
}

// make goes by what is read live. Each of its steps may be repeated, and the budget comes first.
func (q request) make(ctx context.Context, r *run, t *task.Task, need *task.RequestNeed) error {
	r.wakeAt(time.Now().Add(lookAgain), true)
	node, why, err := r.confirm(ctx, need)
	if err != nil {
		return err
	}
	// A step of a repair takes a place, so it looks again only once.
	givesUp := t.Spec.Step > 0 && t.Status.Phase == v1alpha1.TaskPending && time.Since(t.CreationTimestamp.Time) > lookAgain
	if why != "" && givesUp {
		return r.setStatus(ctx, t, task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskVetoed, why, time.Now()))
	} else if why != "" {
		return r.setStatus(ctx, t, task.Wait(t, v1alpha1.TaskVetoed, why))
	}
	// Two workers may charge at once. The write is locked, so the second sees the first's charge or fails.
	err = r.Budgets.UpdateBudget(ctx, need.Rule, func(budget *task.Budget) {
		why = task.Charge(budget, r.node, need, r.ledger(), time.Now())
	})
	switch {
	case err != nil:
		return err
	case why != "":
		return r.setStatus(ctx, t, task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskVetoed, why, time.Now()))
	case !marks.Requested(node, need.Action):
		err = q.mark(ctx, r, node, need)
	}
	if err == nil && q.follow != nil {
		err = q.follow(r, ctx, node)
	}
	if err != nil {
		return err
	}
	return r.setStatus(ctx, t, q.awaitRemediator(t))
}

// confirm decides again from what the API server has now, as a watch may have gone silent, and the record can be
// written by the node. It says why if the node is to be spared.
func (r *run) confirm(ctx context.Context, known *task.RequestNeed) (node *corev1.Node, why string, err error) {
	if why, err = r.missingRight(ctx, known.Action); why != "" || err != nil {
		return nil, why, err
	}
	node, err = r.liveNode(ctx, r.name)
	if err != nil || node == nil || node.UID != r.node.UID {
		return nil, "the node is gone", err
	}
	rule := known.Rule
	rules := []*gate.Rule{rule}
	facts := check.Read(ctx, r.Client, rules, node.Name)
	if problem := facts.WorkProblem(rule); problem != nil {
		return nil, "", errors.New(problem.Cause)
	}
	plan := gate.Decide(node, rules, gate.Facts{Observer: facts}, time.Now())
	live := task.NeedsOf(node, &plan, nil, time.Now())
	need := live.Request(rule.UID)
	switch {
	case need == nil || live.BootID != r.node.BootID || !need.Confirms(known):
		return nil, "read again, the node does not surely fail", nil
	case live.HasOtherRequest(need):
		return nil, "the node has another request", nil
	}
	return node, task.Objection(live, need, facts.Work(node.Name, rule)), nil
}

// mark is locked on the version that was confirmed, so a bypass or a release since then stops it.
func (q request) mark(ctx context.Context, r *run, node *corev1.Node, need *task.RequestNeed) error {
	now, reason := metav1.Now(), v1alpha1.ReasonDeadlineExceeded
	if need.Rule.Spec.Repair != nil {
		reason = v1alpha1.ReasonRepair
	}
	message := fmt.Sprintf("Rule '%s' asks for this node to be %s: %s", need.Rule.Name, q.done, need.Why)
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			Conditions []corev1.NodeCondition `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion = node.ResourceVersion
	if q.labels != nil {
		patch.Metadata.Labels = q.labels(node)
	}
	patch.Status.Conditions = []corev1.NodeCondition{{
		Type: marks.RequestConditions[need.Action], Status: corev1.ConditionTrue, Reason: reason,
		Message: text.Plain(message, events.MessageLimit), LastHeartbeatTime: now, LastTransitionTime: now,
	}}
	body, err := json.Marshal(patch)
	if err == nil {
		err = r.patchStatus(ctx, body)
	}
	if err != nil {
		return fmt.Errorf("ask for node %s to be %s: %w", node.Name, q.done, err)
	}
	r.Metrics.Requested(need.Rule.Name, need.Action)
	r.event(node.Name, node.UID, q.requested, string(need.Action), message)
	return nil
}

// withdraw removes the requests that the planner has found no rule behind.
func (r *run) withdraw(ctx context.Context) error {
	r.mu.Lock()
	unbacked := r.unbacked[r.name]
	r.mu.Unlock()
	for _, action := range unbacked {
		r.wakeAt(time.Now().Add(lookAgain), true)
		node, err := r.liveNode(ctx, r.name)
		if err != nil || node == nil || node.DeletionTimestamp != nil {
			return err
		}
		if !slices.Contains(marks.Requests(node), action) {
			continue
		}
		verb := strings.ToLower(string(action))
		if err := r.patchStatus(ctx, marks.Withdrawal(node, action)); err != nil {
			return fmt.Errorf("cancel the request to %s node %s: %w", verb, r.name, err)
		}
		if marks.Requested(node, action) { // Otherwise it has been met.
			r.event(node.Name, node.UID, requests[action].withdrawn, string(action),
				"The request to "+verb+" this node is cancelled: no rule asks for it any more")
		}
	}
	return nil
}

func (r *run) patchStatus(ctx context.Context, patch []byte) error {
	_, err := r.Client.CoreV1().Nodes().Patch(ctx, r.name, types.StrategicMergePatchType, patch,
		metav1.PatchOptions{FieldManager: v1alpha1.ControllerName}, "status")
	return err
}
