package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	networkReady = "example.com/NetworkReady"
	driverReady  = "example.com/DriverReady"
	batchNodes   = 50
)

var workers = []string{"worker-1", "worker-2", "gpu-1"}

func (s *stage) story() {
	showFleet := s.meanwhile((*stage).fleet)
	s.say("\nPART 1: Gate nodes")
	s.gate()
	s.say("\nPART 2: Meanwhile, a GPU pool is tested and repaired")
	showFleet()
	s.say("\nThat is all. `make playground` keeps such a cluster up for your own kubectl.")
}

func (s *stage) gate() {
	s.chapter("Three nodes join. They say Ready, but their network agent has not reported.")
	s.join()
	s.showWorkers()

	s.chapter("A pod arrives, and the scheduler has nowhere to put it.")
	web := testcluster.NewPod("default", "web", "", nil)
	web.Spec.NodeSelector = map[string]string{"pool": "workers"}
	s.create(web)
	s.awaitPod("web", func(pod *corev1.Pod) string {
		for _, c := range pod.Status.Conditions {
			if c.Reason == corev1.PodReasonUnschedulable {
				reason, _, _ := strings.Cut(c.Message, ". ")
				return fmt.Sprintf("pod web is %s: %s", pod.Status.Phase, reason)
			}
		}
		return ""
	})
	s.plugin("explain", "node", "worker-1")

	s.chapter("The agent on worker-1 reports in. The taint goes, and the pod is placed.")
	s.report("worker-1", networkReady, corev1.ConditionTrue)
	s.showEvent("worker-1", v1alpha1.ReasonTaintRemoved, "network")
	s.awaitPod("web", func(pod *corev1.Pod) string {
		if pod.Spec.NodeName == "" {
			return ""
		}
		return "pod web is scheduled on " + pod.Spec.NodeName
	})

	s.continuous()
	s.daemonSet()
	s.wrongRule()

	s.chapter("Deleting a rule removes its taints.")
	s.deleteRule("gpu")
	s.showWorkers()
}

// join registers the nodes as kubelets would, with the start-up taint.
func (s *stage) join() {
	s.apply("network.yaml")
	for _, name := range workers {
		node := testcluster.NewNode(name, map[string]string{"pool": "workers"},
			corev1.Taint{Key: v1alpha1.TaintPrefix + "network", Effect: corev1.TaintEffectNoSchedule})
		if name == "gpu-1" {
			node.Labels["accelerator"] = "gpu"
			node.Status.Conditions = append(node.Status.Conditions,
				testcluster.Condition(driverReady, corev1.ConditionTrue))
		}
		s.create(node)
	}
	s.awaitHeld("network", len(workers))
}

func (s *stage) continuous() {
	s.chapter("A continuous rule keeps watching: a driver breaks, and the taint is back.")
	s.report("worker-2", networkReady, corev1.ConditionTrue)
	s.report("gpu-1", networkReady, corev1.ConditionTrue)
	s.apply("gpu.yaml")
	s.awaitHeld("gpu", 0)
	s.report("gpu-1", driverReady, corev1.ConditionFalse)
	s.showEvent("gpu-1", v1alpha1.ReasonTaintAdded, "gpu")
}

func (s *stage) daemonSet() {
	s.chapter("A node waits for a DaemonSet's pod. No condition or sidecar is involved.")
	agent := testcluster.NewDaemonSet("kube-system", "storage-agent",
		corev1.Toleration{Operator: corev1.TolerationOpExists})
	s.create(agent)
	s.apply("daemonset.yaml")
	s.awaitHeld("storage", 0)
	s.create(testcluster.NewNode("storage-1", map[string]string{"pool": "storage"}))
	s.showEvent("storage-1", v1alpha1.ReasonTaintAdded, "storage")
	pod := testcluster.NewDaemonPod(agent, "storage-1")
	s.create(pod)
	s.do(func() error { return s.cluster.SetPodReady(s.ctx, pod.Namespace, pod.Name, corev1.ConditionTrue) })
	s.say("  > pod %s turns Ready", pod.Name)
	s.showEvent("storage-1", v1alpha1.ReasonTaintRemoved, "storage")
}

func (s *stage) wrongRule() {
	s.chapter("Someone applies a rule with a typo. By default it cannot taint the whole pool.")
	pool := map[string]string{"pool": "batch"}
	s.say("  > a pool of %d nodes is in service", batchNodes)
	var newest *corev1.Node
	for i := range batchNodes {
		newest = testcluster.NewNode(fmt.Sprintf("batch-%02d", i+1), pool)
		s.create(newest)
	}
	// Creation times are in whole seconds, and a node that is no older than the rule would be joining.
	s.await("the next second", func(context.Context) (bool, error) {
		return time.Since(newest.CreationTimestamp.Time) > time.Second, nil
	})
	s.apply("typo.yaml")
	s.awaitRule("typo", func(status v1alpha1.NodeReadinessRuleStatus) bool {
		limited := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionLimited)
		if limited {
			s.wrap("rule typo is Limited: " +
				meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionLimited).Message)
		}
		return limited
	})
	s.plugin("status", "typo")
	s.deleteRule("typo")
	s.say("  > delete the pool")
	s.do(func() error { return s.cluster.Client.DeleteAllOf(s.ctx, &corev1.Node{}, client.MatchingLabels(pool)) })
}

func (s *stage) playground() {
	s.chapter("Three simulated nodes are held until they report " + networkReady + ".")
	s.join()
	s.showWorkers()
	path := s.bin
	if kubectl, err := testcluster.Asset("kubectl"); err == nil {
		path += ":" + filepath.Dir(kubectl)
	}
	s.say(`
In another terminal:

  export KUBECONFIG=%s PATH=%s:$PATH
  kubectl get nrr
  kubectl readiness explain node worker-1
  kubectl patch node worker-1 --subresource status \
    -p '{"status":{"conditions":[{"type":"%s","status":"True"}]}}'

Or follow docs/tutorial.md.

Ctrl-C here ends the cluster.`, s.cluster.Kubeconfig, path, networkReady)
	if s.err == nil {
		s.simulateKubelets()
	}
}
