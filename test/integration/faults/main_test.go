// Package faults_test breaks the manager and all around it, and checks that every node ends right.
package faults_test

import (
	"flag"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

type status = v1alpha1.NodeReadinessRuleStatus

const yes, no = corev1.ConditionTrue, corev1.ConditionFalse

var (
	seed = flag.Uint64("seed", 1, "Seed of the random changes.")
	slow = flag.Bool("slow", false, "Also run the tests that wait for minutes.")
)

func TestMain(m *testing.M) { harness.Main(m) }

func own(t *testing.T) *harness.Env {
	t.Parallel()
	return harness.New(t, testcluster.Options{})
}

func dice() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func span(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

// holdPool creates nodes and a rule, both named after the pool, and waits until it holds them all.
func holdPool(e *harness.Env, pool string, size int) (*harness.Rule, []string) {
	e.T.Helper()
	rule, nodes := harness.Unlimited(harness.NewRule(pool, pool)), e.CreatePool(pool, size)
	e.Create(rule)
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: int32(size), Held: int32(size)})
	return rule, nodes
}

func awaitCounts(e *harness.Env, rule *harness.Rule, want v1alpha1.NodeCounts) status {
	e.T.Helper()
	want.Released = want.Matched - want.Held
	return e.AwaitStatus(rule.Name, "its counts", func(s status) bool {
		return s.Nodes != nil && *s.Nodes == want
	}).Status
}

// forceOff deletes a rule without waiting for the manager.
func forceOff(e *harness.Env, rule *harness.Rule) {
	e.T.Helper()
	e.Must(e.Client.Delete(e.T.Context(), rule))
	patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	e.Must(client.IgnoreNotFound(e.Client.Patch(e.T.Context(), rule, patch)))
}

// replace creates a node again under its name.
func replace(e *harness.Env, node *corev1.Node) {
	e.T.Helper()
	e.DeleteAndWait(e.Node(node.Name))
	e.Create(node)
}

func isNodePatch(r *http.Request) bool {
	return r.Method == http.MethodPatch && strings.HasPrefix(r.URL.Path, "/api/v1/nodes/")
}

// steps gives each version of a node with the one before it.
func steps(versions []*corev1.Node) iter.Seq2[*corev1.Node, *corev1.Node] {
	return func(yield func(before, after *corev1.Node) bool) {
		last := map[types.UID]*corev1.Node{}
		for _, node := range versions {
			if before := last[node.UID]; before != nil && !yield(before, node) {
				return
			}
			last[node.UID] = node
		}
	}
}
