// Package nodewrite sends a plan to the API server. It is the only code that writes
// Nodes, for the controller and the kubectl plugin alike.
package nodewrite

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodeclient"
)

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

// Result is the answer to a patch.
type Result struct {
	Outcome Outcome
	// Stored is set for the outcomes Written and Altered. Err is set for all but Written.
	Stored *corev1.Node
	Err    error
}

// Patch writes the plan that was made for this version of the node. The taints and the record go in one request,
// so neither exists without the other. A patch replaces the whole list of taints, so it carries the resource
// version: if anyone has written since, the outcome is Conflict, and the caller must decide again.
//
// The options set how the request is paced and retried.
func Patch(ctx context.Context, core rest.Interface, node *corev1.Node, plan *gate.Plan, options ...Option) Result {
	annotations, _ := Split(node.Annotations, plan.Annotations)
	body := patch{Metadata: metadata{node.ResourceVersion, annotations, plan.Labels}}
	if plan.TaintsChanged {
		body.Spec = &spec{plan.Taints}
	}
	data, err := json.Marshal(body)
	if err != nil {
		return Result{Outcome: Refused, Err: fmt.Errorf("encode the patch of node %s: %w", node.Name, err)}
	}
	request := core.Patch(types.MergePatchType).Resource("nodes").Name(node.Name).Body(data).
		Param("fieldManager", v1alpha1.ControllerName)
	for _, option := range options {
		option(request)
	}
	stored, err := nodeclient.Do(ctx, request)
	if err == nil && Took(plan, stored) {
		return Result{Outcome: Written, Stored: stored}
	}
	err = cmp.Or(err, ErrAltered)
	return Result{Outcome: OutcomeOf(err), Stored: stored, Err: fmt.Errorf("patch node %s: %w", node.Name, err)}
}

// Option changes a request.
type Option func(*rest.Request)

// AtOnce sends a request now or not at all. The client's own waits, for its rate limit and after a 429, would
// send a plan that is seconds old.
func AtOnce(request *rest.Request) { request.Throttle(nil).MaxRetries(0) }

// Took says whether a node has all that a plan writes, but for annotations that have no room.
func Took(plan *gate.Plan, stored *corev1.Node) bool {
	for _, verdict := range plan.Verdicts {
		if verdict.Writes && verdict.Tainted != verdict.Rule.Taint.In(stored.Spec.Taints) {
			return false
		}
	}
	missing, _ := Split(stored.Annotations, plan.Annotations)
	return len(missing) == 0 && has(stored.Labels, plan.Labels)
}

func has(values map[string]string, changes map[string]*string) bool {
	for key, want := range changes {
		if value, exists := values[key]; exists != (want != nil) || exists && value != *want {
			return false
		}
	}
	return true
}
