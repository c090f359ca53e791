package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// PolicyState is how far the cluster is from tainting nodes as they register.
type PolicyState int

// The states.
const (
	PolicyNotServed PolicyState = iota
	PolicyMissing
	PolicyInForce
)

// RegistrationPolicy looks for a bound MutatingAdmissionPolicy that applies the rules to nodes. It goes by what a
// policy does, as its name depends on how it was installed.
func (c *Client) RegistrationPolicy(ctx context.Context) (PolicyState, error) {
	for _, version := range []string{"v1", "v1beta1"} { // Their fields are the same.
		api := "/apis/" + admissionv1.GroupName + "/" + version
		policies, err := listAt[admissionv1.MutatingAdmissionPolicy](ctx, c, api, "mutatingadmissionpolicies")
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return PolicyMissing, err
		}
		bindings, err := listAt[admissionv1.MutatingAdmissionPolicyBinding](ctx, c, api, "mutatingadmissionpolicybindings")
		for _, policy := range policies {
			binds := func(b admissionv1.MutatingAdmissionPolicyBinding) bool { return b.Spec.PolicyName == policy.Name }
			if appliesRulesToNodes(&policy.Spec) && slices.ContainsFunc(bindings, binds) {
				return PolicyInForce, nil
			}
		}
		return PolicyMissing, err
	}
	return PolicyNotServed, nil
}

func appliesRulesToNodes(spec *admissionv1.MutatingAdmissionPolicySpec) bool {
	if spec.ParamKind == nil || spec.ParamKind.Kind != v1alpha1.Kind || spec.MatchConstraints == nil {
		return false
	}
	return slices.ContainsFunc(spec.MatchConstraints.ResourceRules, func(r admissionv1.NamedRuleWithOperations) bool {
		return slices.Contains(r.Resources, "nodes")
	})
}

// NodePool is what Karpenter's NodePool says of the nodes that it starts.
type NodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     struct {
				Taints        []corev1.Taint `json:"taints"`
				StartupTaints []corev1.Taint `json:"startupTaints"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// NodePools lists Karpenter's NodePools. A cluster without Karpenter has none.
func (c *Client) NodePools(ctx context.Context) ([]NodePool, error) {
	pools, err := listAt[NodePool](ctx, c, "/apis/karpenter.sh/v1", "nodepools")
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return pools, err
}

// listAt lists a resource that the cluster may not serve.
func listAt[T any](ctx context.Context, c *Client, api, resource string) ([]T, error) {
	var list struct {
		Items []T `json:"items"`
	}
	result := c.RuleAPI.Get().AbsPath(api, resource).Do(ctx)
	err := result.Error()
	if err == nil {
		data, _ := result.Raw() // Its error is the one above.
		err = json.Unmarshal(data, &list)
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource, err)
	}
	return list.Items, nil
}
