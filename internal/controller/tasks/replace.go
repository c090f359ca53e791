package tasks

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

var replacement = request{
	requested: v1alpha1.ReasonReplacementRequested, withdrawn: v1alpha1.ReasonReplacementWithdrawn, done: "replaced",
	awaits: "Karpenter, Cluster API or medik8s to remove the node",
	follow: (*run).deleteClaim,
	end: func(_ *task.Task, node *corev1.Node, _ *task.RequestNeed) (v1alpha1.TaskPhase, v1alpha1.TaskReason, string) {
		if node == nil {
			return v1alpha1.TaskSucceeded, "", "the node was removed"
		}
		return "", "", ""
	},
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
