package nodetests_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

var oneGPU = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}

func startJob(e *harness.Env, name, node string, limits corev1.ResourceList) *corev1.Pod {
	job := testcluster.NewPod("default", name, node, nil)
	job.Spec.Containers[0].Resources.Limits = limits
	e.Create(job)
	return job
}

func awaitEnforced(e *harness.Env, rule *harness.Rule) {
	e.T.Helper()
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}

func TestNoTestRunsBesideAJob(t *testing.T) {
	for name, makeDue := range map[string]func(*harness.Env, *harness.Rule){
		"after-recheck": func(e *harness.Env, rule *harness.Rule) {
			annotate(e, rule.Name, v1alpha1.RecheckAnnotation, rule.Name)
		},
		"after-reboot": func(e *harness.Env, rule *harness.Rule) { reboot(e, rule.Name, "second") },
		"after-dry-run": func(e *harness.Env, rule *harness.Rule) {
			e.Update(rule, func() { rule.Spec.DryRun = false })
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, rule := shared(t), harness.NewTestRule(name)
			rule.Spec.RearmOnReboot, rule.Spec.DryRun = true, name == "after-dry-run"
			node := join(e, rule)
			if !rule.Spec.DryRun {
				passAtOnce(e, node, rule)
			}
			job := startJob(e, name, node, nil)
			makeDue(e, rule)
			awaitUnmet(e, rule, node, "starts once the node's work has ended: pod default/"+name)
			wantNoPod(e, node)
			e.Must(e.EndPod(t.Context(), job, 0, ""))
			passAtOnce(e, node, rule)
		})
	}
}

func TestFreeDevicesWaitsOnlyForWorkThatUsesOne(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("devices")
	testOf(rule).WaitFor = v1alpha1.WaitForFreeDevices
	startJob(e, "devices-cpu", rule.Name, nil)
	node := join(e, rule)
	pod := run(e, node)

	job := startJob(e, "devices-gpu", node, oneGPU)
	confirmDeletion(e, pod)
	e.AwaitTask(pod.Name, v1alpha1.TaskCanceled)
	awaitUnmet(e, rule, node, "work has ended: pod default/devices-gpu")
	e.Must(e.Client.Delete(t.Context(), job, client.GracePeriodSeconds(0)))
	passAtOnce(e, node, rule)
}

func TestARecheckOfAPoolGoesWithinTheLimitAndIdleNodesFirst(t *testing.T) {
	for name, effect := range map[string]corev1.TaintEffect{
		"pool-blocked": corev1.TaintEffectNoSchedule, "pool-evicted": corev1.TaintEffectNoExecute,
	} {
		t.Run(name, func(t *testing.T) {
			e, rule := shared(t), harness.NewTestRule(name)
			rule.Spec.Taint.Effect = effect
			nodes := e.CreatePool(name, 10)
			busy, idle := nodes[:7], nodes[7:]
			for _, node := range busy {
				startJob(e, node, node, nil)
			}
			e.Create(testcluster.NewPodTemplate(name), rule)
			awaitEnforced(e, rule)
			recorded := e.RecordNodes()
			for _, node := range nodes {
				annotate(e, node, v1alpha1.RecheckAnnotation, name)
			}
			for untested := slices.Clone(idle); len(untested) > 0; {
				var next int
				e.Eventually("an idle node has its turn", func() error {
					next = slices.IndexFunc(untested, func(node string) bool { return len(e.TestPods(node)) > 0 })
					return harness.Want(next >= 0, "%v are tainted", e.Tainted(name, rule))
				})
				passAtOnce(e, untested[next], rule)
				untested = slices.Delete(untested, next, next+1)
			}
			e.Consistently("no busy node is tested", lull, func() error {
				return harness.Want(len(e.TasksOf(rule, v1alpha1.TaskActionTest)) == len(idle), "there are more tasks")
			})
			e.AwaitMetric("node_readiness_waiting_nodes", map[string]string{"rule": name}, 0)
			versions := recorded()
			e.Must(harness.Want(harness.MostTainted(versions, rule) == 1, "more than a tenth were tainted at once"))
			evicted := slices.ContainsFunc(versions, func(n *corev1.Node) bool {
				return slices.Contains(busy, n.Name) && harness.HasTaint(n, harness.TaintOf(rule))
			})
			e.Must(harness.Want(evicted == (effect == corev1.TaintEffectNoSchedule), "a busy node was tainted: %t", evicted))
		})
	}
}

func TestARecheckRunsOnACordonedNode(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("cordoned")
	node := join(e, rule)
	e.EndTest(node, 1, "")
	awaitUnmet(e, rule, node, "failed")
	stored := e.Node(node)
	e.Update(stored, func() { stored.Spec.Unschedulable = true })
	annotate(e, node, v1alpha1.RecheckAnnotation, rule.Name)
	passAtOnce(e, node, rule)
}

func TestPodsOnUnreachableNodesTakeNoPlace(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("unreachable")
	testOf(rule).MaxConcurrent = new(int32(2))
	e.Create(testcluster.NewPodTemplate(rule.Name), rule)
	var stuck []*corev1.Pod
	for i := range 2 {
		node := fmt.Sprint("unreachable-", i)
		e.Create(harness.NewNode(node, rule.Name))
		stuck = append(stuck, run(e, node))
		e.Must(e.SetConditions(t.Context(), node, testcluster.Condition("Ready", corev1.ConditionUnknown)))
	}
	e.Create(harness.NewNode("unreachable-not", rule.Name))
	passAtOnce(e, "unreachable-not", rule)

	e.Must(e.SetConditions(t.Context(), "unreachable-0", testcluster.Condition("Ready", yes)))
	finish(e, stuck[0], "", time.Second, corev1.ContainerStateTerminated{})
	e.AwaitReleased("unreachable-0", rule)
}

func TestATestThatWouldMakeKarpenterBuyMachinesIsNotStarted(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("karpenter")
	template, node := testcluster.NewPodTemplate(rule.Name), harness.NewNode(rule.Name, rule.Name)
	template.Template.Spec.Containers[0].Resources.Limits = oneGPU
	node.Labels["karpenter.sh/nodepool"] = "gpu"
	e.Create(template, rule, node)
	awaitProblem(e, rule, v1alpha1.ReasonTestPodRefused, "requests 1 nvidia.com/gpu, which Karpenter counts")
	wantNoPod(e, node.Name)

	e.Update(template, func() { template.Template.Spec.Containers[0].Resources.Limits = nil })
	passAtOnce(e, node.Name, rule)
}
