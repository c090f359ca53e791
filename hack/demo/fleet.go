package main

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

//go:embed training.yaml
var trainingRule string

// crashing is cured by a reboot, and straggler is not.
const crashing, straggler = "train-3", "train-7"

// fleet is the story of a pool that is tested and repaired.
func (s *stage) fleet() {
	s.findStraggler()
	s.askForReboots()

	s.chapter(crashing + " passes its test and returns. " + straggler + " fails again, and is replaced.")
	s.say("  > after a reboot, tests wait 30 s for the kubelet to settle")
	s.endTest(crashing, 612)
	s.awaitNode(crashing, "to be released", func(node *corev1.Node) bool { return len(node.Spec.Taints) == 0 })
	s.say("  %s has no taint, and takes pods again", crashing)
	s.endTest(straggler, 501)
	s.endTest(straggler, 497)
	s.awaitRequest(straggler, v1alpha1.TaskActionReplace, true)
	s.showEvent(straggler, v1alpha1.ReasonReplacementRequested, "training")
	s.say("  > an autoscaler deletes %s, and train-8 joins", straggler)
	s.do(func() error {
		return s.cluster.Client.Delete(s.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: straggler}})
	})
	s.joinTraining("train-8")
	s.endTest("train-8", 613)
	s.showEvent("train-8", v1alpha1.ReasonTaintRemoved, "training")

	s.chapter("Nobody was woken. In the morning, the record has it all.")
	s.plugin("history", "--rule", "training")
}

func (s *stage) findStraggler() {
	s.chapter("Seven nodes join, and their tests all exit with 0. One is slow.")
	s.create(testcluster.NewPodTemplate("gpu-burn"))
	s.say("  > apply\n")
	s.quote(trainingRule)
	s.say("")
	s.do(func() error { return s.cluster.Apply(s.ctx, []byte(trainingRule)) })
	s.awaitHeld("training", 0)
	tflops := []int{611, 604, 615, 609, 618, 607, 498}
	for i := range tflops {
		s.joinTraining(fmt.Sprint("train-", i+1))
	}
	for i, number := range tflops {
		s.endTest(fmt.Sprint("train-", i+1), number)
	}
	s.say("  > one failure may be a flake, so the test runs again")
	s.endTest(straggler, 503)
	s.awaitRequest(straggler, v1alpha1.TaskActionReboot, true)
	s.plugin("results", "training")
}

func (s *stage) askForReboots() {
	s.chapter("A node in service fails too. The rule asks for both to be rebooted.")
	s.report(crashing, driverReady, corev1.ConditionFalse)
	s.awaitRequest(crashing, v1alpha1.TaskActionReboot, true)
	for _, node := range []string{straggler, crashing} {
		s.showEvent(node, v1alpha1.ReasonRebootRequested, "training")
	}
	for _, node := range []string{crashing, straggler} {
		s.say("  > a remediator reboots %s", node)
		s.do(func() error {
			_, err := s.cluster.Clientset.CoreV1().Nodes().PatchStatus(s.ctx, node,
				[]byte(`{"status":{"nodeInfo":{"bootID":"second"}}}`))
			return err
		})
		s.awaitRequest(node, v1alpha1.TaskActionReboot, false)
		s.report(node, driverReady, corev1.ConditionTrue)
	}
}

func (s *stage) joinTraining(name string) {
	node := testcluster.NewNode(name, map[string]string{"pool": "training", corev1.LabelInstanceTypeStable: "gpu-8x"})
	node.Status.NodeInfo.BootID = "first"
	node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(driverReady, corev1.ConditionTrue))
	s.create(node)
}

// awaitRequest waits until a request is on a node, or until all of it is gone.
func (s *stage) awaitRequest(name string, action v1alpha1.TaskAction, stands bool) {
	s.awaitNode(name, fmt.Sprint("to gain or lose the request ", action), func(node *corev1.Node) bool {
		return slices.Contains(marks.Requests(node), action) == stands
	})
}

func (s *stage) awaitNode(name, what string, done func(*corev1.Node) bool) {
	s.await("node "+name+" "+what, func(ctx context.Context) (bool, error) {
		var node corev1.Node
		err := s.cluster.Client.Get(ctx, client.ObjectKey{Name: name}, &node)
		return done(&node), err
	})
}
