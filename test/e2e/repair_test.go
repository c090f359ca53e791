//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// neighboursVariable names the folder with the programs that `make e2e-repair` builds.
const neighboursVariable = "NEIGHBOURS"

func neighbour(name string) string { return filepath.Join(os.Getenv(neighboursVariable), name) }

func recipeFile(name string) string { return testcluster.RepoPath("examples/recipes", name) }

// TestRepair runs the recipes for repair. It runs alone, and leaves the other programs' objects in the cluster.
func TestRepair(t *testing.T) {
	if os.Getenv(neighboursVariable) == "" {
		t.Skip("`make e2e-repair` runs this test")
	}
	e := env{&harness.Env{Cluster: cluster, T: t}}
	t.Cleanup(func() {
		if t.Failed() {
			// An error is part of the output.
			objects, _ := execute("", "kubectl", "get", "nodes,pods,nrtask", "-A", "-o", "wide")
			rules, _ := execute("", "kubectl", "get", "nrr", "-o", "jsonpath={.items[*].status}")
			t.Log("\n"+objects, rules)
		}
	})
	e.installRebootAgent("e2e", "kured")
	// The controller would remove the labels that this case sets.
	t.Run("agent", func(t *testing.T) { testRebootAgent(env{e.For(t)}) })

	e.kubectl("apply", "-f", dist("crds.yaml"), "-f", dist("install.yaml"))
	for _, component := range []string{"node-tests", "replace"} {
		e.kubectl("apply", "-k", testcluster.RepoPath("config/components", component))
	}
	e.kubectl("apply", "-f", recipeFile("disk-smoke-test/template.yaml"))
	e.installDetector("medik8s", "kured")
	e.awaitController(namespace, 2)
	for name, run := range map[string]func(env){
		"medik8s": testMedik8s, "kured": testKured, "cluster-api": testClusterAPI,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(env{e.For(t)})
		})
	}
}

// recipeFor returns a file of the recipes, with a pool of the tests in place of the example's.
func (e env) recipeFor(pool, name string) string {
	e.T.Helper()
	return strings.ReplaceAll(e.read(recipeFile(name)), "example.com/pool: workers", "pool: "+pool)
}

// enforceRepair creates the rule of the pool's recipe. It changes only the dry run, the wait before a step, and the
// names of the pool and the taint.
func (e env) enforceRepair(pool string) *harness.Rule {
	e.T.Helper()
	rule := &harness.Rule{}
	e.Must(yaml.UnmarshalStrict([]byte(e.recipeFor(pool, "repair-"+pool+"/rule.yaml")), rule))
	rule.Name = pool
	rule.Spec.DryRun = false
	rule.Spec.Taint.Key = v1alpha1.TaintPrefix + pool
	rule.Spec.Repair.After = &metav1.Duration{Duration: 3 * time.Second}
	e.Create(rule)
	return rule
}

// awaitStep waits until the rule has had exactly one task with this action, and that is in the phase.
func (e env) awaitStep(rule *harness.Rule, action v1alpha1.TaskAction, phase v1alpha1.TaskPhase) v1alpha1.NodeReadinessTask {
	e.T.Helper()
	var tasks []v1alpha1.NodeReadinessTask
	e.Eventually("the task to "+string(action)+" is "+string(phase), func() error {
		tasks = e.TasksOf(rule, action)
		return harness.Want(len(tasks) == 1 && tasks[0].Status.Phase == phase, "the tasks are %+v", tasks)
	})
	return tasks[0]
}

// awaitReturn waits until a node that was rebooted on request has passed its test, and takes work.
func (g *guest) awaitReturn(rule *harness.Rule) {
	g.T.Helper()
	g.Within(ample, "the node is released", g.IsTainted(g.name, rule, false))
	reboot := g.awaitStep(rule, v1alpha1.TaskActionReboot, v1alpha1.TaskSucceeded)
	node, tests := g.Node(g.name), g.tasks()
	last := tests[len(tests)-1]
	g.Must(harness.Want(last.Status.Phase == v1alpha1.TaskSucceeded && last.Spec.BootID == node.Status.NodeInfo.BootID &&
		last.Spec.BootID != reboot.Spec.BootID, "the node has no pass since its reboot: its last test is %+v", last))
	g.Must(harness.Want(node.Labels[v1alpha1.RebootRequestedLabel] == "", "the request is still there"))
	remove := g.workloadIn(g.name, g.name)
	g.awaitRunning(g.name)
	remove()
}
