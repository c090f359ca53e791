// Package nodewrite sends a plan to the API server. It is the only code that writes
// Nodes, for the controller and the kubectl plugin alike.
package nodewrite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// ErrUndone says that the API server took the patch, but stored something else.
var ErrUndone = errors.New("a mutating admission webhook or policy undid the change: exempt the controller from it")

type patch struct {
	Metadata metadata `json:"metadata"`
	Spec     *spec    `json:"spec,omitempty"`
}

type metadata struct {
	ResourceVersion string             `json:"resourceVersion"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
}

type spec struct {
	Taints []corev1.Taint `json:"taints"`
}

// Patch writes the plan that was made for this version of the node, and returns the
// node as stored. The taints and the record go in one request, so neither exists without
// the other. A patch replaces the whole list of taints, so it carries the resource
// version: if anyone has written since, it fails with a conflict, and the caller must
// decide again.
func Patch(ctx context.Context, nodes corev1client.NodeInterface, node *corev1.Node, plan *gate.Plan) (*corev1.Node, error) {
	body := patch{Metadata: metadata{node.ResourceVersion, plan.Annotations, plan.Labels}}
	if plan.TaintsChanged {
		body.Spec = &spec{plan.Taints}
	}
	data, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encode the patch of node %s: %w", node.Name, err)
	}
	stored, err := nodes.Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: v1alpha1.ControllerName})
	if err == nil && !Took(plan, stored) {
		err = ErrUndone
	}
	if err != nil {
		return nil, fmt.Errorf("patch node %s: %w", node.Name, err)
	}
	return stored, nil
}

// Took says whether a node has all that a plan writes.
func Took(plan *gate.Plan, stored *corev1.Node) bool {
	for _, verdict := range plan.Verdicts {
		if verdict.Writes && verdict.Tainted != verdict.Rule.Taint.In(stored.Spec.Taints) {
			return false
		}
	}
	return has(stored.Annotations, plan.Annotations) && has(stored.Labels, plan.Labels)
}

func has(values map[string]string, changes map[string]*string) bool {
	for key, want := range changes {
		if value, exists := values[key]; exists != (want != nil) || exists && value != *want {
			return false
		}
	}
	return true
}
