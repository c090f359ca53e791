// Package registration_test checks the admission policies for new nodes and for DaemonSets, in the
// API version that the control plane under test calls for.
package registration_test

import (
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// firstStableMinor is the first release of Kubernetes that serves the policy as v1.
const firstStableMinor = 36

func TestMain(m *testing.M) { harness.Main(m) }

var server struct {
	sync.Mutex
	minor int
}

// serverMinor asks a cluster, as a binary that is built from source may not know its version.
func serverMinor(t *testing.T) int {
	server.Lock()
	defer server.Unlock()
	if server.minor == 0 {
		e := harness.Bare(t, testcluster.Options{})
		defer e.Stop()
		version, err := e.Clientset.Discovery().ServerVersion()
		e.Must(err)
		server.minor, err = strconv.Atoi(version.Minor)
		e.Must(err)
	}
	return server.minor
}

// The folders of the policies in config/.
const (
	nodePolicy      = "components/taint-at-registration"
	daemonSetPolicy = "admission-policy"
)

// withPolicy starts a cluster with the CRD, and installs a policy as docs/registration.md says.
func withPolicy(t *testing.T, component string) *harness.Env {
	options := testcluster.Options{}
	if serverMinor(t) < firstStableMinor {
		component += "-v1beta1"
		options.APIServerArgs = []string{
			"--feature-gates=MutatingAdmissionPolicy=true",
			"--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		}
	}
	e := harness.New(t, options)
	kubectl, err := testcluster.Asset("kubectl")
	e.Must(err)
	output, err := exec.CommandContext(t.Context(), kubectl, "--kubeconfig", e.Kubeconfig, "--cache-dir", t.TempDir(),
		"apply", "-k", testcluster.RepoPath("config", component)).CombinedOutput()
	e.Must(harness.Want(err == nil, "kubectl apply: %v\n%s", err, output))
	t.Logf("Kubernetes 1.%d, with %s", serverMinor(t), component)
	return e
}

// dropSchema lets the cluster store any rule, as a laxer CRD would.
func dropSchema(e *harness.Env) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = v1alpha1.CRDName
	e.Update(crd, func() {
		version := &crd.Spec.Versions[0]
		version.SelectableFields = nil
		version.Schema.OpenAPIV3Schema = &apiextensionsv1.JSONSchemaProps{
			Type: "object", XPreserveUnknownFields: new(true),
		}
	})
	invalid := harness.NewRule("invalid", "none")
	invalid.Spec.Taint.Key = "?"
	e.Eventually("the schema is gone", func() error {
		return e.Client.Create(e.T.Context(), invalid.DeepCopy(), client.DryRunAll)
	})
}

// admit returns a node as the API server would store it.
func admit(e *harness.Env, node *corev1.Node) *corev1.Node {
	e.T.Helper()
	node = node.DeepCopy()
	e.Must(e.Client.Create(e.T.Context(), node, client.DryRunAll))
	return node
}

// store creates rules, and returns once the policy sees all changes to rules so far.
// It sees them in order, so one more rule tells.
func store(e *harness.Env, rules ...*harness.Rule) {
	e.T.Helper()
	for _, rule := range rules {
		e.Create(rule)
	}
	name := "last-" + rand.String(8)
	last := harness.NewRule(name, name)
	e.Create(last)
	e.Eventually("the policy sees the rules", func() error {
		node := harness.NewNode(name, name)
		if err := e.Client.Create(e.T.Context(), node, client.DryRunAll); err != nil {
			return err
		}
		return harness.Want(harness.HasTaint(node, harness.TaintOf(last)),
			"a new node gets taints %v", node.Spec.Taints)
	})
}

// wantTaints compares in any order, as the API server takes the rules in any order.
func wantTaints(e *harness.Env, node *corev1.Node, want ...corev1.Taint) {
	e.T.Helper()
	byText := cmpopts.SortSlices(func(a, b corev1.Taint) bool { return a.ToString() < b.ToString() })
	if diff := cmp.Diff(want, node.Spec.Taints, byText, cmpopts.EquateEmpty()); diff != "" {
		e.T.Errorf("taints of node %s with labels %v (-want +got):\n%s", node.Name, node.Labels, diff)
	}
}
