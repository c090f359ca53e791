package replace

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

var nodeClaims = schema.GroupResource{Group: "karpenter.sh", Resource: "nodeclaims"}

func requested(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == v1alpha1.NodeConditionReplacementRequested && c.Status == corev1.ConditionTrue
	})
}

// claimOf returns the Karpenter NodeClaim that owns a node, or nil.
func claimOf(node *corev1.Node) *metav1.OwnerReference {
	for i, owner := range node.OwnerReferences {
		if owner.Kind == "NodeClaim" && schema.FromAPIVersionAndKind(owner.APIVersion, "").Group == nodeClaims.Group {
			return &node.OwnerReferences[i]
		}
	}
	return nil
}

// setCondition is locked on the version that was confirmed, so a bypass or a release since then stops it.
func (c *Controller) setCondition(ctx context.Context, node *corev1.Node, v *gate.Verdict) error {
	now := metav1.Now()
	message := fmt.Sprintf("Rule '%s' asks for this node to be replaced: %s", v.Rule.Name, v.Why())
	condition, err := json.Marshal(corev1.NodeCondition{
		Type: v1alpha1.NodeConditionReplacementRequested, Status: corev1.ConditionTrue,
		Reason: v1alpha1.ReasonDeadlineExceeded, Message: text.Plain(message, events.MessageLimit),
		LastHeartbeatTime: now, LastTransitionTime: now,
	})
	if err == nil {
		err = c.patchCondition(ctx, node, condition)
	}
	if err != nil {
		return fmt.Errorf("request a replacement for node %s: %w", node.Name, err)
	}
	log.FromContext(ctx).Info(v1alpha1.ReasonReplacementRequested, "node", node.Name, "message", message)
	c.Metrics.Replaced(v.Rule.Name)
	c.event(node, v1alpha1.ReasonReplacementRequested, message)
	return nil
}

// withdraw removes the condition.
func (c *Controller) withdraw(ctx context.Context, name string, uid types.UID) error {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err == nil && (node.UID != uid || !requested(node) || node.DeletionTimestamp != nil) {
		return nil
	}
	if err == nil {
		removal := fmt.Appendf(nil, `{"type":%q,"$patch":"delete"}`, v1alpha1.NodeConditionReplacementRequested)
		err = c.patchCondition(ctx, node, removal)
	}
	switch {
	case err == nil:
		c.event(node, v1alpha1.ReasonReplacementWithdrawn,
			"The request to replace this node is cancelled: no rule asks for it any more")
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("cancel the request to replace node %s: %w", name, err)
	}
	return nil
}

func (c *Controller) patchCondition(ctx context.Context, node *corev1.Node, condition []byte) error {
	const form = `{"metadata":{"resourceVersion":%q},"status":{"conditions":[%s]}}`
	_, err := c.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType,
		fmt.Appendf(nil, form, node.ResourceVersion, condition),
		metav1.PatchOptions{FieldManager: v1alpha1.ControllerName}, "status")
	return err
}

// deleteClaim has Karpenter drain and end the machine, if it has one for the node.
func (c *Controller) deleteClaim(ctx context.Context, node *corev1.Node) error {
	claim := claimOf(node)
	if claim == nil {
		return nil
	}
	resource := nodeClaims.WithVersion(schema.FromAPIVersionAndKind(claim.APIVersion, "").Version)
	err := c.Metadata.Resource(resource).Delete(ctx, claim.Name, *metav1.NewPreconditionDeleteOptions(string(claim.UID)))
	// A conflict is another NodeClaim of that name.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete NodeClaim %s of node %s: %w", claim.Name, node.Name, err)
	}
	return nil
}

func (c *Controller) event(node *corev1.Node, reason, message string) {
	c.Events.Record(events.Event{
		About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Warning: reason != v1alpha1.ReasonReplacementWithdrawn, Reason: reason, Action: "Replace", Message: message,
		Time: time.Now(),
	})
}
