package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Verb completes "the request to ... the node".
func Verb(action v1alpha1.TaskAction) string { return strings.ToLower(string(action)) }

// Withdraw removes the requests that choose returns for a node as it is now, and returns those that it has removed.
func (c *Client) Withdraw(
	ctx context.Context, name string, choose func(*corev1.Node) []v1alpha1.TaskAction,
) (withdrawn []v1alpha1.TaskAction, _ error) {
	err := retry.RetryOnConflict(Conflicts, func() error {
		node, err := c.Node(ctx, name)
		if err != nil {
			return err
		}
		for _, action := range choose(node) {
			if node, err = c.CoreV1().Nodes().PatchStatus(ctx, name, marks.Withdrawal(node, action)); err != nil {
				return fmt.Errorf("could not cancel the request to %s node %s: %w", Verb(action), name, err)
			}
			withdrawn = append(withdrawn, action)
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return withdrawn, err
}

// InspectRequests returns the rights that the manager lacks to have a rule's nodes rebooted or replaced, or nil.
func (c *Client) InspectRequests(ctx context.Context, survey *Survey, rule *gate.Rule) (*gate.Problem, error) {
	if !rule.MakesRequests() {
		return nil, nil
	}
	rights := []authorizationv1.ResourceAttributes{{Verb: "patch", Resource: "nodes", Subresource: "status"}}
	hasClaim := func(d Decided) bool { return task.ClaimOf(d.Node) != nil && rule.Selects(d.Node) }
	if rule.Replaces() && slices.ContainsFunc(survey.Nodes, hasClaim) {
		rights = append(rights, authorizationv1.ResourceAttributes{
			Verb: "delete", Group: task.NodeClaims.Group, Resource: task.NodeClaims.Resource,
		})
	}
	lack, err := c.managerLacks(ctx, "", rights)
	if err != nil {
		return nil, fmt.Errorf("check the controller's permission to have nodes rebooted or replaced: %w", err)
	}
	if lack == "" {
		return nil, nil
	}
	return &gate.Problem{
		Cause: lack, Fix: "add the Kustomize component config/components/replace, or set the chart value replace.enabled",
	}, nil
}
