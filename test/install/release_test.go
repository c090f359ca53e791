package install

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// With no kubelet here, a command that ran a Job would time out: these run none.
func TestHelmReleaseWithoutRules(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, policyAPI(t))
	succeeds := func(args ...string) {
		t.Helper()
		mustHelm(t, e, args...)
	}
	fails := func(want []string, args ...string) {
		t.Helper()
		output, ok := helm(t, e.Kubeconfig, args...)
		for _, text := range want {
			if ok || !strings.Contains(output, text) {
				t.Fatalf("helm %v should fail with %q, but gave: %s", args, text, output)
			}
		}
	}
	const rules = `--set-json=nodeReadinessRules=[{"name": "a", "nodeSelector": {"matchLabels": {"pool": "a"}}, ` +
		`"enforcementMode": "continuous",` +
		`"taint": {"key": "readiness.k8s.io/a", "effect": "NoSchedule"}, ` +
		`"conditions": [{"type": "A", "requiredStatus": "True"}]}]`
	succeeds("install", "nrc", chart, "--dry-run", rules)
	succeeds("install", "nrc", chart)
	e.Must(e.Client.List(t.Context(), &v1alpha1.NodeReadinessEvaluationList{}))
	awaitOptInRights(e, "default", "nrc-node-readiness-controller", false)

	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = v1alpha1.CRDName
	const refusal = "): node-readiness-controller is already installed in this cluster."
	fails([]string{refusal, "managed-by=node-readiness-controller."}, "install", "second", chart)
	e.Update(crd, func() { crd.Labels["app.kubernetes.io/managed-by"] = "a-provider" })
	fails([]string{refusal, "managed-by=a-provider."}, "upgrade", "--install", "second", chart)
	succeeds("install", "second", chart, "--dry-run", rules)
	succeeds("template", "second", chart)
	succeeds("upgrade", "nrc", chart, "--dry-run", rules)
	// The API server accepts what the values give. The kinds of cert-manager and Prometheus are not served here.
	succeeds("upgrade", "nrc", chart, everyValue, moreValues, "--set-json=nodeReadinessRules=[]",
		"--set=certManager.enabled=false,metrics.serviceMonitor.enabled=false,nameOverride=",
		fmt.Sprintf("--set=mutatingAdmissionPolicy.enabled=%t,taintAtRegistration.enabled=%[1]t", servesPolicies(e)))
	awaitOptInRights(e, "kube-public", "account", true)
	class := &schedulingv1.PriorityClass{}
	e.Must(e.Client.Get(t.Context(), client.ObjectKey{Name: v1alpha1.RetestPriorityClass}, class))
	succeeds("uninstall", "nrc")
	e.AwaitGone(class)

	e.Update(crd, func() { crd.Labels = nil })
	fails([]string{refusal, "managed-by=(not set)."}, "install", "nrc", chart)
	succeeds("install", "nrc", chart, "--set=crds.preInstallCheck=false")
	succeeds("uninstall", "nrc")
	uid := crd.UID
	e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(crd), crd))
	if crd.UID != uid || crd.DeletionTimestamp != nil {
		t.Errorf("the CRD has been replaced or deleted: %+v", crd.ObjectMeta)
	}
}

// awaitOptInRights waits until an account has the rights of replace.enabled and nodeTests.namespaces
// in more-values.yaml, or has none of them.
func awaitOptInRights(e *harness.Env, namespace, account string, granted bool) {
	e.T.Helper()
	for request, want := range map[authorizationv1.ResourceAttributes]bool{
		{Verb: "patch", Resource: "nodes"}:                               true,
		{Verb: "patch", Resource: "nodes", Subresource: "status"}:        granted,
		{Verb: "delete", Group: "karpenter.sh", Resource: "nodeclaims"}:  granted,
		{Verb: "create", Resource: "pods", Namespace: "default"}:         granted,
		{Verb: "create", Resource: "pods", Namespace: "kube-node-lease"}: granted,
		{Verb: "create", Resource: "pods", Namespace: "kube-system"}:     false,
	} {
		e.Eventually("the account has the rights that it should", func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + namespace + ":" + account, ResourceAttributes: &request,
			}}
			e.Must(e.Client.Create(e.T.Context(), review))
			return harness.Want(review.Status.Allowed == want, "%+v is allowed: %t", request, !want)
		})
	}
}
