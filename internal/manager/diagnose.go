package manager

import (
	"context"
	"fmt"
	"path"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

var (
	nodesResource = schema.GroupResource{Resource: "nodes"}
	rulesResource = schema.GroupResource{Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.Resource}
)

// diagnose returns a function that says what is wrong with a watch and what to do.
// The manager keeps trying, as each of these can be fixed while it runs.
func (p *parts) diagnose(resource schema.GroupResource) func(error) {
	return func(health error) {
		var advice string
		switch watchcache.Classify(health) {
		case watchcache.Healthy:
			p.log.Info("Watching " + resource.Resource)
			return
		case watchcache.NotSynced:
			p.log.Info("Listing "+resource.Resource+" again", "cause", health.Error())
			return
		case watchcache.NotServed:
			p.log.Info("Waiting for the CRD " + v1alpha1.CRDName +
				", which is not installed: apply crds.yaml, or run `kubectl apply -k config/crd`")
			return
		case watchcache.Forbidden:
			advice = missingPermission(resource, "list, watch", "")
		case watchcache.NoRoom:
			advice = "There is no memory left for " + resource.Resource + ": raise the container's memory limit"
		case watchcache.Unauthorized:
			advice = "The cluster at " + p.config.Host +
				" does not accept the credentials: check the kubeconfig or the service account's token"
		case watchcache.Unreachable:
			advice = "Cannot reach the cluster at " + p.config.Host +
				": check that it is up, and the address and CA in the kubeconfig"
		default:
			advice = "The API server refuses to serve " + resource.Resource + " for now: check its health"
		}
		p.log.Error(health, advice+". Trying again.")
	}
}

func missingPermission(resource schema.GroupResource, verbs, namespace string) string {
	role := "the ClusterRole nrr-manager-role"
	if namespace != "" {
		role = "the Role nrr-leader-election-role in namespace " + namespace
	}
	return fmt.Sprintf("Missing permissions: add {apiGroups: [%q], resources: [%s], verbs: [%s]} to %s, "+
		"and bind it to the controller's service account",
		resource.Group, resource.Resource, verbs, role)
}

// checkPermissions names each missing permission to write, before the first node needs it.
func (p *parts) checkPermissions(ctx context.Context) {
	needs := []authorizationv1.ResourceAttributes{
		{Resource: nodesResource.Resource, Verb: "get"},
		{Resource: nodesResource.Resource, Verb: "patch"},
		{Group: rulesResource.Group, Resource: rulesResource.Resource, Verb: "patch"},
		{Group: rulesResource.Group, Resource: rulesResource.Resource, Subresource: "status", Verb: "update"},
	}
	if p.lease.Elects() {
		for _, verb := range []string{"get", "create", "update"} {
			needs = append(needs, authorizationv1.ResourceAttributes{
				Group: "coordination.k8s.io", Resource: "leases", Name: v1alpha1.LeaseName,
				Namespace: p.lease.Namespace, Verb: verb,
			})
		}
	}
	for _, need := range needs {
		review, err := p.requests.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{
				Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &need},
			}, metav1.CreateOptions{})
		if err != nil {
			p.log.V(1).Info("Cannot check the controller's permissions", "cause", err.Error())
			return
		}
		if !review.Status.Allowed {
			resource := schema.GroupResource{Group: need.Group, Resource: path.Join(need.Resource, need.Subresource)}
			p.log.Error(nil, missingPermission(resource, need.Verb, need.Namespace))
		}
	}
}
