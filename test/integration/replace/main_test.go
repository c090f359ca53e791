// Package replace_test checks the deadline action Replace: which nodes it gives up on, and which never.
package replace_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	yes = corev1.ConditionTrue
	// lull is how long a test looks on to show that something does not happen.
	lull = 2 * time.Second
)

func TestMain(m *testing.M) { harness.Main(m) }

var setUp sync.Once

func shared(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.Shared(t)
	setUp.Do(func() {
		installClaims(e)
		grantRights(e)
	})
	return e
}

func installClaims(e *harness.Env) { e.Must(e.ApplyFiles(e.T.Context(), "testdata/nodeclaims.yaml")) }

func grantRights(e *harness.Env) {
	e.Must(e.ApplyFiles(e.T.Context(), testcluster.RepoPath("config/components/replace/role.yaml")))
}

// replacing returns a rule on the pool of its own name, under which a held node is soon overdue.
func replacing(name string) *harness.Rule {
	rule := harness.NewRule(name, name)
	rule.Spec.Deadline = &v1alpha1.Deadline{
		After: metav1.Duration{Duration: time.Second}, Action: v1alpha1.DeadlineActionReplace,
	}
	return rule
}

func newNode(name string, rule *harness.Rule) *corev1.Node {
	return harness.NewNode(name, rule.Name, harness.TaintOf(rule))
}

// claim creates a NodeClaim, and makes it the owner of a node that is still to be created.
func claim(e *harness.Env, node *corev1.Node) *unstructured.Unstructured {
	claim := &unstructured.Unstructured{}
	claim.SetAPIVersion("karpenter.sh/v1")
	claim.SetKind("NodeClaim")
	claim.SetName(node.Name)
	e.Eventually("NodeClaims are served", func() error { return e.Client.Create(e.T.Context(), claim) })
	node.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: claim.GetAPIVersion(), Kind: claim.GetKind(), Name: claim.GetName(), UID: claim.GetUID()},
	}
	return claim
}

func request(node *corev1.Node) *corev1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == v1alpha1.NodeConditionReplacementRequested && c.Status == yes
	})
	if i < 0 {
		return nil
	}
	return &node.Status.Conditions[i]
}

// requests is a check that so many nodes of a rule's pool have the condition.
func requests(e *harness.Env, rule *harness.Rule, want int) func() error {
	return func() error {
		var names []string
		for _, node := range e.Pool(rule.Name) {
			if request(&node) != nil {
				names = append(names, node.Name)
			}
		}
		return harness.Want(len(names) == want, "%v have a request, want %d nodes", names, want)
	}
}

func awaitOverdue(e *harness.Env, rule *harness.Rule, want int32) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, "overdue nodes", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return s.Nodes != nil && s.Nodes.Overdue == want
	})
}

func awaitUsed(e *harness.Env, rule *harness.Rule, used int32, standing int) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, "its budget", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return s.Replacements != nil && s.Replacements.Used == used && len(s.Replacements.Requests) == standing
	})
}
