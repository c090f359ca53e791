//go:build e2e

package recipes

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// This file is a model of each stack: its pods, what they wait for, and what they write. It spells out every name
// itself, so that a slip in a recipe cannot agree with it.

// component is a DaemonSet or a Deployment of a stack. Its pods have the label app=name.
type component struct {
	namespace, name string
	deployment      bool
	labels          map[string]string
	// hostNetwork lets it start on a node that has no pod network yet.
	hostNetwork bool

	// tolerations are those that it comes with. A recipe replaces them in values, or adds to them in a JSON patch.
	tolerations []corev1.Toleration
	values      setting
	patch       string

	// needs must have a Ready pod on any node before this one is Ready, and needsOnNode on the same node.
	needs, needsOnNode []*component
	// forGPUs selects the nodes on which feature discovery has found a GPU.
	forGPUs bool
	// createdBy creates this DaemonSet, once there is such a node.
	createdBy *component
	// writes is what its pod does for its node. It may run more than once.
	writes func(s *site, node string)
}

const (
	ciliumTaint = "node.cilium.io/agent-not-ready"
	gpuLabel    = "feature.node.kubernetes.io/pci-10de.present"
	gpuValues   = "nvidia-gpu-operator/values.yaml"
)

func tolerating(keys ...string) (tolerations []corev1.Toleration) {
	for _, key := range keys {
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return tolerations
}

var (
	anyTaint     = tolerating("")
	controlPlane = tolerating("node-role.kubernetes.io/control-plane")
	critical     = map[string]string{"example.com/node-critical": "true"}

	coreDNS = &component{
		namespace: "kube-system", name: "coredns", deployment: true, patch: "coredns/patch.yaml",
		tolerations: tolerating("CriticalAddonsOnly", "node-role.kubernetes.io/control-plane"),
	}

	ciliumOperator = &component{
		namespace: "kube-system", name: "cilium-operator", deployment: true, hostNetwork: true,
		tolerations: tolerating("node-role.kubernetes.io/control-plane", corev1.TaintNodeNotReady, ciliumTaint),
		values:      setting{"cilium/values.yaml", "operator.tolerations"},
	}
	cilium = &component{
		namespace: "kube-system", name: "cilium", hostNetwork: true, tolerations: anyTaint,
		needs: []*component{ciliumOperator}, writes: startNetwork,
	}

	istiod = &component{
		namespace: "istio-system", name: "istiod", deployment: true,
		values: setting{"istio-ambient/values.yaml", "tolerations"},
	}
	istioCNI = &component{namespace: "istio-system", name: "istio-cni-node", tolerations: anyTaint}
	ztunnel  = &component{
		namespace: "istio-system", name: "ztunnel", tolerations: anyTaint, needs: []*component{istiod, coreDNS},
	}

	falco = &component{
		namespace: "falco", name: "falco", tolerations: controlPlane,
		values: setting{"falco/values.yaml", "tolerations"}, needs: []*component{coreDNS},
	}
	ebsNode  = &component{namespace: "kube-system", name: "ebs-csi-node", tolerations: anyTaint, writes: registerEBS}
	detector = &component{
		namespace: "kube-system", name: "node-problem-detector", tolerations: anyTaint,
		writes: func(s *site, node string) { s.reportDisk(node, corev1.ConditionFalse) },
	}

	discoveryMaster = &component{
		namespace: "gpu-operator", name: "discovery-master", deployment: true, tolerations: controlPlane,
		values: setting{gpuValues, "node-feature-discovery.master.tolerations"},
	}
	discoveryWorker = &component{
		namespace: "gpu-operator", name: "discovery-worker", tolerations: controlPlane,
		values: setting{gpuValues, "node-feature-discovery.worker.tolerations"},
		needs:  []*component{discoveryMaster}, writes: labelGPU,
	}
	gpuOperator = &component{
		namespace: "gpu-operator", name: "gpu-operator", deployment: true, tolerations: controlPlane,
		values: setting{gpuValues, "operator.tolerations"},
	}
	gpuDriver    = needing(coreDNS, operand("nvidia-driver", nil)) // It downloads packages.
	validator    = operand("nvidia-operator-validator", nil, gpuDriver)
	devicePlugin = devicePluginFor("nvidia.com/gpu")
	draPlugin    = &component{
		namespace: "nvidia-dra-driver-gpu", name: "kubelet-plugin", forGPUs: true,
		values:      setting{"nvidia-dra/values.yaml", "kubeletPlugin.tolerations"},
		needsOnNode: []*component{gpuDriver}, writes: publishGPU,
	}
	// gpuBase is all that it takes to get the GPU driver onto a node.
	gpuBase = []*component{coreDNS, discoveryMaster, discoveryWorker, gpuOperator, gpuDriver}

	networkAgent = &component{namespace: "kube-system", name: "network-agent", tolerations: anyTaint, labels: critical}
	deviceDriver = &component{namespace: "kube-system", name: "device-driver", tolerations: anyTaint}
	scanner      = &component{namespace: "security", name: "scanner", tolerations: anyTaint, labels: critical}

	// testPod stands for the pods that the controller creates for a test. While it is down, they do not end.
	testPod = &component{name: "test"}
)

// operand returns one of the DaemonSets that the GPU operator creates.
func operand(name string, writes func(*site, string), needsOnNode ...*component) *component {
	return &component{
		namespace: "gpu-operator", name: name, forGPUs: true, createdBy: gpuOperator,
		tolerations: tolerating("nvidia.com/gpu"), values: setting{gpuValues, "daemonsets.tolerations"},
		needsOnNode: needsOnNode, writes: writes,
	}
}

func needing(other, c *component) *component {
	c.needs = append(c.needs, other)
	return c
}

func devicePluginFor(resource string) *component {
	return operand("nvidia-device-plugin", func(s *site, node string) {
		s.patchStatus(node, fmt.Sprintf(`{"capacity": {%q: "8"}, "allocatable": {%[1]q: "8"}}`, resource))
	}, gpuDriver)
}

func startNetwork(s *site, name string) {
	s.Must(s.SetConditions(s.T.Context(), name, testcluster.Condition("Ready", corev1.ConditionTrue)))
	node := s.Node(name)
	s.Update(node, func() { node.Spec.Taints = withoutTaint(node.Spec.Taints, ciliumTaint) })
}

func labelGPU(s *site, node string) {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, gpuLabel)
	_, err := s.Clientset.CoreV1().Nodes().Patch(s.T.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
	s.Must(err)
}

// registerEBS writes an entry that nothing removes, not even a reboot.
func registerEBS(s *site, node string) {
	driver := storagev1.CSINodeDriver{Name: "ebs.csi.aws.com", NodeID: "i-0123456789abcdef0"}
	s.Must(client.IgnoreAlreadyExists(s.Client.Create(s.T.Context(), &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}},
	})))
}

func publishGPU(s *site, node string) {
	s.Must(client.IgnoreAlreadyExists(s.Client.Create(s.T.Context(), &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-gpu.nvidia.com"},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: "gpu.nvidia.com", NodeName: &node, Devices: []resourcev1.Device{{Name: "gpu-0"}},
			Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1},
		},
	})))
}

func (s *site) reportDisk(node string, readOnly corev1.ConditionStatus) {
	s.Must(s.SetConditions(s.T.Context(), node, testcluster.Condition("ReadonlyFilesystem", readOnly),
		testcluster.Condition("KernelDeadlock", corev1.ConditionFalse)))
}

func (s *site) patchStatus(node, status string) {
	_, err := s.Clientset.CoreV1().Nodes().PatchStatus(s.T.Context(), node, []byte(`{"status": `+status+`}`))
	s.Must(err)
}
