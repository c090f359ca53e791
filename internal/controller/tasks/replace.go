package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// lookAgain is how long a node waits that the live look has spared. It also follows our own writes: if a restore of
// etcd undoes one before the watch has brought it, nothing seems to change.
const lookAgain = 30 * time.Second

// replace moves a replacement on: Pending until the request is made, and Running until the node is gone.
func (r *run) replace(ctx context.Context, t *task.Task) error {
	if !r.node.Asks(t.Spec.RuleUID, t.Spec.NodeUID) {
		return r.endReplacement(ctx, t)
	}
	need := r.node.Replacement(t.Spec.RuleUID)
	stands := r.node.Requested && task.Paid(r.Budgets.Budget(need.Rule), r.node.UID)
	why := r.hindrance(need)
	switch {
	case stands && (t.Status.Phase == v1alpha1.TaskRunning || !r.node.HasClaim):
		return r.setStatus(ctx, t, awaitRemediator(t))
	case why == "":
		return r.request(ctx, t, need)
	case stands || t.Status.Phase == v1alpha1.TaskRunning:
		return r.setStatus(ctx, t, task.Wait(t, v1alpha1.TaskVetoed, why))
	}
	return r.setStatus(ctx, t, task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskVetoed, why, time.Now()))
}

// hindrance says what has come in the way of a request since the planner looked.
func (r *run) hindrance(need *task.ReplaceNeed) string {
	if need.Answer != gate.ReplacementWanted {
		return "the node may not be at fault"
	}
	if due := r.node.NotBefore(need, r.Gate.WatchingSince()); time.Now().Before(due) {
		r.wakeAt(due, true)
		return "the node has its time to pass again"
	}
	return task.Objection(r.node, r.Gate.Facts().Work(r.name, need.Rule))
}

func awaitRemediator(t *task.Task) task.Status {
	status := task.Run(t, time.Now())
	status.WaitingFor = "Karpenter, Cluster API or medik8s to remove the node"
	return status
}

func (r *run) endReplacement(ctx context.Context, t *task.Task) error {
	node, err := r.liveNode(ctx)
	if err != nil {
		return err
	}
	gone := node == nil || node.UID != t.Spec.NodeUID || node.DeletionTimestamp != nil
	status := task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskNotNeeded, "the rule no longer asks for it", time.Now())
	if neverAsked := t.Status.Phase == v1alpha1.TaskPending && t.Status.Reason == v1alpha1.TaskVetoed; gone && !neverAsked {
		status = task.Finish(t, v1alpha1.TaskSucceeded, "", "the node was removed", time.Now())
	}
	return r.setStatus(ctx, t, status)
}

// request goes by what is read live. Each of its steps may be repeated, and the budget comes first.
func (r *run) request(ctx context.Context, t *task.Task, need *task.ReplaceNeed) error {
	r.wakeAt(time.Now().Add(lookAgain), true)
	node, why, err := r.confirm(ctx, need.Rule)
	if err != nil {
		return err
	}
	if why != "" {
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
	case !task.Requested(node):
		err = r.setCondition(ctx, node, need)
	}
	if err == nil {
		err = r.deleteClaim(ctx, node)
	}
	if err != nil {
		return err
	}
	return r.setStatus(ctx, t, awaitRemediator(t))
}

// confirm decides again from what the API server has now, as a watch may have gone silent, and the record can be
// written by the node. It says why if the node is to be spared.
func (r *run) confirm(ctx context.Context, rule *gate.Rule) (node *corev1.Node, why string, err error) {
	if why, err = r.missingRight(ctx); why != "" || err != nil {
		return nil, why, err
	}
	node, err = r.liveNode(ctx)
	if err != nil || node == nil || node.UID != r.node.UID {
		return nil, "the node is gone", err
	}
	rules := []*gate.Rule{rule}
	facts := check.Read(ctx, r.Client, rules, node.Name)
	if problem := facts.WorkProblem(); problem != nil {
		return nil, "", errors.New(problem.Cause)
	}
	plan := gate.Decide(node, rules, gate.Facts{Observer: facts}, time.Now())
	live := task.NeedsOf(node, &plan, nil, time.Now())
	need := live.Replacement(rule.UID)
	if need == nil || live.BootID != r.node.BootID || !need.Confirms(r.node.Replacement(rule.UID)) {
		return nil, "read again, the node does not surely fail", nil
	}
	return node, task.Objection(live, facts.Work(node.Name, rule)), nil
}

// setCondition is locked on the version that was confirmed, so a bypass or a release since then stops it.
func (r *run) setCondition(ctx context.Context, node *corev1.Node, need *task.ReplaceNeed) error {
	now := metav1.Now()
	message := fmt.Sprintf("Rule '%s' asks for this node to be replaced: %s", need.Rule.Name, need.Why)
	condition, err := json.Marshal(corev1.NodeCondition{
		Type: v1alpha1.NodeConditionReplacementRequested, Status: corev1.ConditionTrue,
		Reason: v1alpha1.ReasonDeadlineExceeded, Message: text.Plain(message, events.MessageLimit),
		LastHeartbeatTime: now, LastTransitionTime: now,
	})
	if err == nil {
		err = r.patchCondition(ctx, node, condition)
	}
	if err != nil {
		return fmt.Errorf("request a replacement for node %s: %w", node.Name, err)
	}
	r.Metrics.Replaced(need.Rule.Name)
	r.event(node.Name, node.UID, v1alpha1.ReasonReplacementRequested, "Replace", message)
	return nil
}

// withdraw removes a request that the planner has found no rule behind.
func (r *run) withdraw(ctx context.Context) error {
	r.mu.Lock()
	unbacked := slices.Contains(r.unbacked, r.name)
	r.mu.Unlock()
	if !unbacked {
		return nil
	}
	r.wakeAt(time.Now().Add(lookAgain), true)
	node, err := r.liveNode(ctx)
	if err != nil || node == nil || !task.Requested(node) || node.DeletionTimestamp != nil {
		return err
	}
	removal := fmt.Appendf(nil, `{"type":%q,"$patch":"delete"}`, v1alpha1.NodeConditionReplacementRequested)
	if err := r.patchCondition(ctx, node, removal); err != nil {
		return fmt.Errorf("cancel the request to replace node %s: %w", r.name, err)
	}
	r.event(node.Name, node.UID, v1alpha1.ReasonReplacementWithdrawn, "Replace",
		"The request to replace this node is cancelled: no rule asks for it any more")
	return nil
}

func (r *run) patchCondition(ctx context.Context, node *corev1.Node, condition []byte) error {
	const form = `{"metadata":{"resourceVersion":%q},"status":{"conditions":[%s]}}`
	_, err := r.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType,
		fmt.Appendf(nil, form, node.ResourceVersion, condition),
		metav1.PatchOptions{FieldManager: v1alpha1.ControllerName}, "status")
	return err
}

// deleteClaim has Karpenter drain and end the machine, if it has one for the node.
func (r *run) deleteClaim(ctx context.Context, node *corev1.Node) error {
	claim := task.ClaimOf(node)
	if claim == nil {
		return nil
	}
	resource := task.NodeClaims.WithVersion(schema.FromAPIVersionAndKind(claim.APIVersion, "").Version)
	err := r.Metadata.Resource(resource).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
	// A conflict is another NodeClaim of that name.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete NodeClaim %s of node %s: %w", claim.Name, node.Name, err)
	}
	return nil
}
