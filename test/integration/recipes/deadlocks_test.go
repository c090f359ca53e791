//go:build e2e

package recipes

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// deadlock leaves out one thing that the recipes ask for. It shows that the thing is needed, and that the model of
// the stack can fail.
type deadlock struct {
	name    string
	recipes []string
	// lockedOut keeps the tolerations that it comes with. If lacks is set, it has the recipe's without that key.
	lockedOut *component
	lacks     string
}

var deadlocks = []deadlock{
	{"Istio without the patch for CoreDNS", []string{"istio-ambient"}, coreDNS, ""},
	{"Istio without its values", []string{"istio-ambient"}, istiod, ""},
	{"Falco without the patch for CoreDNS", []string{"falco"}, coreDNS, ""},
	{"Falco without its values", []string{"falco"}, falco, ""},
	{"Cilium without its values", []string{"cilium"}, ciliumOperator, ""},
	{"Cilium without its own taint in its values", []string{"cilium"}, ciliumOperator, ciliumTaint},
	{"GPUs without the operator's values", []string{"nvidia-gpu-operator"}, gpuOperator, ""},
	{"GPUs without the discovery master's values", []string{"nvidia-gpu-operator"}, discoveryMaster, ""},
	{"GPUs without the discovery worker's values", []string{"nvidia-gpu-operator"}, discoveryWorker, ""},
	{"GPUs without the DaemonSets' values", []string{"nvidia-gpu-operator"}, gpuDriver, ""},
	{"GPUs without the patch for CoreDNS", []string{"nvidia-gpu-operator"}, coreDNS, ""},
	{"DRA without the patch for CoreDNS", []string{"nvidia-dra"}, coreDNS, ""},
	{"DRA without its values", []string{"nvidia-dra"}, draPlugin, ""},
	{
		"GPUs without the burn-in's taint in the operator's values", []string{"nvidia-gpu-operator", "gpu-burn-in"},
		gpuOperator, "readiness.k8s.io/gpu-burn-in",
	},
	{
		"GPUs without the burn-in's taint in the patch for CoreDNS", []string{"nvidia-gpu-operator", "gpu-burn-in"},
		coreDNS, "readiness.k8s.io/gpu-burn-in",
	},
}

func (d deadlock) adjust(c *component, tolerations []corev1.Toleration) []corev1.Toleration {
	switch {
	case c != d.lockedOut:
		return tolerations
	case d.lacks == "":
		return c.tolerations
	}
	return slices.DeleteFunc(tolerations, func(t corev1.Toleration) bool { return t.Key == d.lacks })
}

func (d deadlock) test(s *site) {
	s.adjust = d.adjust
	node := s.install().join("new")
	s.await(d.lockedOut.name+" has been refused a place", func() error { return s.isRefused(d.lockedOut) })
	s.await("all else has gone as far as it can", func() error {
		stalled := func(c *component) bool {
			return c != d.lockedOut && len(s.podsOf(c)) > 0 && s.canBeReady(c, s.Node(node)) && !s.isUp(c, node)
		}
		return harness.Want(!slices.ContainsFunc(s.components, stalled), "not up: %v", s.notUp(node))
	})
	s.stays("the node is held", s.isHeld(true, node))
	s.Must(s.isRefused(d.lockedOut))

	// The recipe's tolerations are all that was missing.
	s.adjust = nil
	s.Must(s.Client.Update(s.T.Context(), s.workload(d.lockedOut, s.tolerations(d.lockedOut))))
	s.awaitApps(node)
}

// isRefused is a check that the scheduler or the DaemonSet controller has looked at a component, and placed no pod.
func (s *site) isRefused(c *component) error {
	if c.deployment {
		pods := s.podsOf(c)
		unschedulable := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
		return harness.Want(len(pods) == 1 && slices.ContainsFunc(pods[0].Status.Conditions, unschedulable),
			"it has the pods %v", pods)
	}
	daemonSet := &appsv1.DaemonSet{}
	key := client.ObjectKey{Namespace: s.local(c.namespace), Name: c.name}
	if err := s.Client.Get(s.T.Context(), key, daemonSet); err != nil {
		return err
	}
	status := daemonSet.Status
	return harness.Want(status.ObservedGeneration > 0 && status.DesiredNumberScheduled == 0, "its status is %+v", status)
}
