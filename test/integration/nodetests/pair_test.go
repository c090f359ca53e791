package nodetests_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func pairRule(name string) *harness.Rule {
	rule := harness.NewTestRule(name)
	testOf(rule).Pair = &v1alpha1.Pair{SameLabels: v1alpha1.LabelKeys{"zone"}}
	return rule
}

func variable(pod *corev1.Pod, name string) corev1.EnvVar {
	variables := pod.Spec.Containers[0].Env
	return variables[slices.IndexFunc(variables, func(v corev1.EnvVar) bool { return v.Name == name })]
}

// nextRun returns the nodes of a run that is about to start, if there is one.
func nextRun(e *harness.Env, rule *harness.Rule) []string {
	for _, t := range e.TasksOf(rule, v1alpha1.TaskActionTest) {
		if t.Status.Phase == v1alpha1.TaskPending {
			return []string{t.Spec.Node, t.Spec.Partner}
		}
	}
	return nil
}

// startPair starts both pods of the rule's next run, and returns them by rank.
func startPair(e *harness.Env, rule *harness.Rule) [2]*corev1.Pod {
	e.T.Helper()
	e.Eventually("a run is about to start", func() error {
		return harness.Want(nextRun(e, rule) != nil, "the rule has %+v", e.Rule(rule.Name).Status.NodeEvaluations)
	})
	return startRanks(e, nextRun(e, rule)...)
}

func startRanks(e *harness.Env, nodes ...string) (pods [2]*corev1.Pod) {
	e.T.Helper()
	for rank, node := range nodes {
		pods[rank] = e.AwaitTestPod(node)
		e.Must(e.SetPodStatus(e.T.Context(), pods[rank], corev1.PodStatus{PodIP: fmt.Sprint("192.0.2.", rank+1)}))
		e.Must(e.StartPod(e.T.Context(), pods[rank]))
	}
	e.AwaitTask(pods[0].Name, v1alpha1.TaskRunning)
	return pods
}

func endPair(e *harness.Env, pods [2]*corev1.Pod, exitCode int32, phase v1alpha1.TaskPhase) {
	e.T.Helper()
	for _, pod := range pods {
		e.Must(e.EndPod(e.T.Context(), pod, exitCode, ""))
	}
	e.AwaitTask(pods[0].Name, phase)
}

func TestOnlyTheNodeWithTheBadLinkIsBlamed(t *testing.T) {
	e, rule := shared(t), pairRule("link")
	nodes := joinMany(e, rule, 3, nil)
	bad := nodes[0]
	e.Eventually("there is a verdict", func() error {
		if run := nextRun(e, rule); slices.Contains(run, bad) {
			endPair(e, startRanks(e, run...), 1, v1alpha1.TaskFailed)
		} else if run != nil {
			endPair(e, startRanks(e, run...), 0, v1alpha1.TaskSucceeded)
		}
		entry := entryOf(e, bad, rule)
		return harness.Want(entry.Result == record.TestResultFailed, "the bad node has %+v", entry)
	})
	awaitUnmet(e, rule, bad, "have passed with other nodes, and not with this one")
	e.AwaitTainted(rule.Name, rule, bad)
}

func TestRanksFindEachOtherAndEitherMayWriteTheNumber(t *testing.T) {
	e, rule := shared(t), pairRule("ranks")
	measuring(v1alpha1.Measurement{Name: "gbps", Min: "10"})(rule)
	joinMany(e, rule, 2, nil)
	pods := startPair(e, rule)
	got := fmt.Sprint(variable(pods[0], "RANK").Value, variable(pods[1], "RANK").Value, variable(pods[1], "WORLD_SIZE").Value,
		variable(pods[0], "MASTER_ADDR").ValueFrom.FieldRef.FieldPath, variable(pods[1], "MASTER_ADDR").Value,
		variable(pods[0], "PEER_NODE").Value)
	want := "012status.podIP192.0.2.1" + pods[1].Spec.NodeName
	e.Must(harness.Want(got == want, "the pods have %q, want %q", got, want))
	e.Must(e.EndPod(t.Context(), pods[0], 0, ""))
	e.Must(e.EndPod(t.Context(), pods[1], 0, "gbps=9"))
	wantResult(e, pods[0], v1alpha1.TaskFailed, "gbps 9, want at least 10")
	awaitUnmet(e, rule, pods[0].Spec.NodeName, "gbps 9")

	pods = startPair(e, rule)
	e.Must(e.EndPod(t.Context(), pods[0], 0, "gbps=11"))
	e.Must(e.EndPod(t.Context(), pods[1], 0, ""))
	e.AwaitTainted(rule.Name, rule)
	e.AwaitGone(pods[1])
}

func TestAPartnerInServiceIsNeverHeldAndMakesWayForWork(t *testing.T) {
	e, rule := shared(t), pairRule("borrowed")
	serving, elsewhere := harness.NewNode("borrowed-serving", rule.Name), harness.NewNode("borrowed-elsewhere", rule.Name)
	elsewhere.Labels["zone"] = "b"
	e.CreateInService(serving, elsewhere)
	node := join(e, rule)
	pods := startRanks(e, node, serving.Name)
	e.Must(harness.Want(pods[0].Spec.PriorityClassName == "" && *pods[1].Spec.Priority < -10, "the partner's pod would not make way"))
	endPair(e, pods, 1, v1alpha1.TaskFailed)

	pods = startPair(e, rule)
	job := startJob(e, "borrowed-job", serving.Name, nil)
	for _, pod := range pods {
		confirmDeletion(e, pod)
	}
	awaitUnmet(e, rule, node, "it has no partner")
	e.AwaitTainted(rule.Name, rule, node)

	e.Must(e.EndPod(t.Context(), job, 0, ""))
	endPair(e, startPair(e, rule), 0, v1alpha1.TaskSucceeded)
	e.AwaitReleased(node, rule)
	e.Eventually("the pass is the partner's too", func() error {
		return harness.Want(entryOf(e, serving.Name, rule).Result == record.TestResultPassed, "it is untested")
	})
}

func TestANodeWithNoPartnerIsSkippedIfTheRuleSaysSo(t *testing.T) {
	e, rule := shared(t), pairRule("alone")
	testOf(rule).Timeout = span(time.Second)
	node := join(e, rule)
	awaitUnmet(e, rule, node, "it has no partner")
	e.Consistently("the node waits", 2*time.Second, e.IsTainted(node, rule, true))
	e.Update(rule, func() { testOf(rule).Pair.IfAlone = v1alpha1.IfAloneSkip })
	e.AwaitReleased(node, rule)
	e.AwaitEvent(node, v1alpha1.ReasonTestSkipped)
	e.Must(harness.Want(entryOf(e, node, rule).Result == record.TestResultSkipped, "it is not marked as untested"))
}

func TestAPartnerThatIsStuckCountsAsNone(t *testing.T) {
	e, rule := shared(t), pairRule("stuck")
	nodes := joinMany(e, rule, 2, nil)
	pods := startPair(e, rule)
	stuck := e.Node(nodes[1])
	e.Update(stuck, func() { stuck.Spec.Unschedulable = true })
	for _, pod := range pods {
		e.Must(e.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	}
	e.Update(rule, func() {
		testOf(rule).Timeout = span(time.Second)
		testOf(rule).Pair.IfAlone = v1alpha1.IfAloneSkip
	})
	e.AwaitTainted(rule.Name, rule, stuck.Name)
}
