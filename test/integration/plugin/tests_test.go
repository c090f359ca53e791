package plugin_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/plan"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestCommandsKnowTests(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{Scheduler: true})
	e.Must(e.InstallEvaluations(t.Context(), testcluster.RepoPath(testcluster.EvaluationCRDFile)))
	e.RunManager(harness.Elect("--enable-node-readiness-evaluation")...)
	o := admin(e)
	t.Run("plan", func(t *testing.T) { planTests(o.in(t)) })
	t.Run("explain", func(t *testing.T) { explainTests(o.in(t)) })
	t.Run("results", func(t *testing.T) { testResults(o.in(t)) })
	t.Run("doctor", func(t *testing.T) { doctorTests(o.in(t)) })
	t.Run("retests", func(t *testing.T) { testRetests(o.in(t)) })
	t.Run("pairs", func(t *testing.T) { testPairs(o.in(t)) })
	t.Run("repair", func(t *testing.T) { testRepair(o.in(t)) })
}

func planTests(o operator) {
	taint := corev1.Taint{Key: v1alpha1.TaintPrefix + "disk-smoke-test", Effect: corev1.TaintEffectNoSchedule}
	labels := map[string]string{"example.com/pool": "storage", "karpenter.sh/nodepool": "storage"}
	waiting := testcluster.NewNode("waiting", labels, taint)
	o.CreateInService(testcluster.NewNode("serving", labels), waiting)
	recipe := "plan -f " + testcluster.RepoPath("examples/recipes/disk-smoke-test")
	o.run(0, recipe+"/rule.yaml").says("PodTemplate node-tests/disk-smoke-test does not exist",
		"may not list podtemplates, watch podtemplates, create pods, delete pods in namespace node-tests")

	o.Must(o.AllowTests(o.T.Context()))
	o.Eventually("the Role is in force", func() error {
		warnings := decode[plan.Report](o.run(0, recipe+" -o json")).Rules[0].Warnings
		return harness.Want(len(warnings) == 0, "it warns: %q", warnings)
	})
	o.run(0, recipe).says("Tests each node that joins, and 1 node now: waiting")
	o.reading("planner", "nodes", "nodereadinessrules").run(0, recipe).omits("could not start").
		warns("could not check the controller's permission", "could not try the pod of check disk")
	o.DeleteAndWait(waiting)
}

func explainTests(o operator) {
	rule := harness.NewTestRule("burn")
	rule.Spec.Checks[0].Test.MaxConcurrent, rule.Spec.Checks[0].Test.Retries = new(int32(1)), new(int32(1))
	o.Create(testcluster.NewPodTemplate(rule.Name), rule, harness.NewNode("burn-1", rule.Name))
	pod := o.AwaitTestPod("burn-1")
	o.run(0, "explain node burn-1").says("attempt 1 of 2 is starting", "kubectl describe pod -n node-tests "+pod.Name)
	o.Create(harness.NewNode("burn-2", rule.Name))
	o.AwaitHeld("burn-2", rule)
	o.run(0, "explain node burn-2").says("attempt 1 of 2 is queued", "maxConcurrent")
	o.Must(o.StartPod(o.T.Context(), pod))
	o.awaitSaying(0, "explain node burn-1", "is running").says("kubectl logs -n node-tests " + pod.Name)

	o.Must(o.EndPod(o.T.Context(), pod, 0, ""))
	o.AwaitReleased("burn-1", rule)
	o.run(0, "explain node burn-1").says("passed on attempt 1 of 2")
	o.EndTest("burn-2", 1, "")
	pod = o.EndTest("burn-2", 7, "ok\n\x1b[2JGPU 5: FAULTY\n")
	o.awaitSaying(0, "explain node burn-2", "failed on attempt 2 of 2").omits("\x1b").
		says("exited with 7: ok [2JGPU 5: FAULTY", "kubectl logs -n node-tests "+pod.Name,
			"kubectl readiness recheck burn-2 --rule burn")
	equal(o.T, "the test in JSON", &explain.Test{
		State: gate.TestFailed, Attempt: 2, Attempts: 2, Output: "ok\n [2JGPU 5: FAULTY",
		Pod: "node-tests/" + pod.Name, Logs: "kubectl logs -n node-tests " + pod.Name + " --all-containers",
	}, decode[explain.NodeReport](o.run(0, "explain node burn-2 -o json")).Rules[0].Requirements[0].Test)
	o.DeleteAndWait(rule)
}

// doctorTests has no node that is being tested: the faults must show before one joins.
func doctorTests(o operator) {
	rule, template := harness.NewTestRule("sick"), testcluster.NewPodTemplate("sick")
	node := harness.NewNode("sick", rule.Name, corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule})
	node.Labels["karpenter.sh/nodepool"] = "gpu"
	o.CreateInService(node)
	spec := &template.Template.Spec
	spec.HostPID, spec.NodeSelector = true, map[string]string{"pool": "another"}
	spec.Containers[0].Resources.Limits = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}
	o.Create(template, rule)
	o.run(2, "doctor").says("a test of rule sick cannot start", "violates PodSecurity", "matches none of the rule's nodes",
		"does not tolerate the taint dedicated:NoSchedule", "requests 8 nvidia.com/gpu, which Karpenter counts")

	o.Update(template, func() {
		template.Template = testcluster.NewPodTemplate("").Template
		template.Template.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
	})
	o.run(0, "doctor").says("tests: the controller has permission")
	o.Update(rule, func() { rule.Spec.Checks[0].Test.Namespace = "default" })
	o.run(2, "doctor").says("in namespace default", "chart value nodeTests.namespaces")
	o.DeleteAndWait(rule)
}
