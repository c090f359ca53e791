package replace

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
)

// lookAgain is how long a node waits that the live look has spared, as no watch tells when its pods go. It also
// follows our own writes: if a restore of etcd undoes one before the watch has brought it, nothing seems to change.
const lookAgain = 30 * time.Second

// reconcileNode makes the node's request, or takes it back.
func (c *Controller) reconcileNode(ctx context.Context, name string) (reconcile.Result, error) {
	candidate := c.candidates.get(name)
	if candidate == nil {
		delete(c.vetoed, name)
		return reconcile.Result{}, nil
	}
	var asker *gate.Rule
	stands := false
	for _, a := range candidate.asks {
		budget := c.Budgets.Budget(a.rule)
		if budget == nil {
			return reconcile.Result{RequeueAfter: slowestRetry}, nil // The rule has changed, so the node is decided again.
		}
		listed := lists(budget, candidate.uid)
		switch {
		case a.answer != gate.ReplacementWanted:
		case listed, !budget.Spent() && asker == nil && !stands:
			asker = a.rule
		case budget.Spent():
			c.spent[a.rule.Name] = true
		}
		stands = stands || listed
	}
	switch {
	case candidate.requested && !stands && asker == nil:
		return retryAfter(lookAgain, c.withdraw(ctx, name, candidate.uid))
	case asker == nil, candidate.requested && stands && !candidate.hasClaim:
		return reconcile.Result{}, nil
	}
	return c.request(ctx, asker, name, candidate)
}

// request goes by what is read live. Each of its steps may be repeated, and the budget comes first.
func (c *Controller) request(
	ctx context.Context, rule *gate.Rule, name string, candidate *candidate,
) (reconcile.Result, error) {
	if allowed, err := c.mayReplace(ctx, candidate); err != nil || !allowed {
		return retryAfter(rights.Retry, err)
	}
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && (node.UID != candidate.uid || node.DeletionTimestamp != nil):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("get node %s: %w", name, err)
	}
	verdict, err := c.confirm(ctx, rule, node)
	if err != nil || verdict == nil {
		return retryAfter(lookAgain, err)
	}
	if charged, err := c.charge(ctx, rule, name, node.UID); !charged {
		return retryAfter(firstRetry, err)
	}
	if !requested(node) {
		if err := c.setCondition(ctx, node, verdict); err != nil {
			return reconcile.Result{}, err
		}
	}
	return retryAfter(lookAgain, c.deleteClaim(ctx, node))
}

// confirm decides again from what the API server has now, as a watch may have gone silent, and the record can be
// written by the node. It returns no verdict if the node is to be spared.
func (c *Controller) confirm(ctx context.Context, rule *gate.Rule, node *corev1.Node) (*gate.Verdict, error) {
	pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
	if err != nil {
		return nil, fmt.Errorf("list the pods of node %s: %w", node.Name, err)
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; isWorkload(pod, rule) {
			c.reportVeto(node, rule, pod)
			return nil, nil
		}
	}
	rules := []*gate.Rule{rule}
	facts := gate.Facts{Observer: check.Read(ctx, c.Client, rules, node.Name)}
	verdict := gate.VerdictOf(gate.Decide(node, rules, facts, time.Now()).Verdicts, rule.UID)
	if verdict == nil || verdict.Replacement != gate.ReplacementWanted {
		return nil, nil
	}
	return verdict, nil
}

// isWorkload says that a pod can only have come to the node while it was open.
func isWorkload(pod *corev1.Pod, rule *gate.Rule) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	controller := metav1.GetControllerOfNoCopy(pod)
	daemon := controller != nil && controller.Kind == "DaemonSet"
	return !mirror && !daemon && !check.Tolerates(pod.Spec.Tolerations, rule.NodeTaint())
}

func (c *Controller) reportVeto(node *corev1.Node, rule *gate.Rule, pod *corev1.Pod) {
	if !c.vetoed[node.Name] {
		c.event(node, v1alpha1.ReasonReplacementVetoed, fmt.Sprintf(
			"Rule '%s' does not replace this node: pod %s/%s is on it, and does not tolerate the taint '%s'",
			rule.Name, pod.Namespace, pod.Name, rule.Taint))
	}
	c.vetoed[node.Name] = true
}

// retryAfter leaves the time after an error to the back-off.
func retryAfter(wait time.Duration, err error) (reconcile.Result, error) {
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}
