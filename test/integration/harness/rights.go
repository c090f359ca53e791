package harness

import (
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// ForbidListingPods takes the right to read pods out of the manager's shipped role, and waits until that is in force.
// InstallRBAC gives it back.
func (e *Env) ForbidListingPods() {
	e.T.Helper()
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nrr-manager-role"}}
	e.Update(role, func() {
		role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.Resources, "pods")
		})
	})
	e.AwaitDenied(authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"})
}

// AwaitDenied waits until the manager's account lacks a right.
func (e *Env) AwaitDenied(right authorizationv1.ResourceAttributes) {
	e.T.Helper()
	e.Eventually("the manager may not "+right.Verb+" "+right.Resource, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + testcluster.Namespace + ":" + testcluster.ServiceAccount,
			ResourceAttributes: &right,
		}}
		e.Create(review)
		return Want(!review.Status.Allowed, "it may")
	})
}
