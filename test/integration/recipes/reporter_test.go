package recipes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// This file writes what each stack would. It spells out every name itself, so that a
// slip in a rule cannot agree with it.

// agent is one of a stack's DaemonSets.
type agent struct {
	namespace, name string
	// values is where a recipe sets its tolerations. Without any, it tolerates every taint.
	values setting
}

var (
	cilium    = agent{"kube-system", "cilium", setting{}}
	istioCNI  = agent{"istio-system", "istio-cni-node", setting{}}
	ztunnel   = agent{"istio-system", "ztunnel", setting{}}
	ebsNode   = agent{"kube-system", "ebs-csi-node", setting{}}
	detector  = agent{"kube-system", "node-problem-detector", setting{}}
	falco     = agent{"falco", "falco", setting{"falco/values.yaml", "tolerations"}}
	discovery = agent{"gpu-operator", "node-feature-discovery-worker", setting{"nvidia-gpu-operator/values.yaml", "node-feature-discovery.worker.tolerations"}}
	validator = agent{"gpu-operator", "nvidia-operator-validator", setting{"nvidia-gpu-operator/values.yaml", "daemonsets.tolerations"}}
	draPlugin = agent{"nvidia-dra-driver-gpu", "kubelet-plugin", setting{"nvidia-dra/values.yaml", "kubeletPlugin.tolerations"}}

	networkAgent = agent{"kube-system", "network-agent", setting{}}
	deviceDriver = agent{"kube-system", "device-driver", setting{}}

	agents = []agent{
		cilium, istioCNI, ztunnel, ebsNode, detector, falco, discovery, validator, draPlugin, networkAgent, deviceDriver,
	}
	// sidecar is installed from its own manifest.
	sidecar = agent{namespace: "kube-system", name: "security-agent"}
)

func (a agent) install(e *harness.Env) {
	tolerations := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	if a.values.file != "" {
		tolerations = read[[]corev1.Toleration](e.T, a.values)
	}
	e.Must(e.EnsureNamespace(e.T.Context(), a.namespace))
	daemonSet := testcluster.NewDaemonSet(a.namespace, a.name, tolerations...)
	if a == cilium || a == detector {
		daemonSet.Labels = map[string]string{"example.com/node-critical": "true"}
	}
	e.Create(daemonSet)
}

// machine is a node that its agents come up on.
type machine struct {
	*harness.Env
	name string
}

// schedule has the real scheduler place an agent's pod, which proves its tolerations.
func (m machine) schedule(a agent) *corev1.Pod {
	daemonSet := &appsv1.DaemonSet{}
	m.Must(m.Client.Get(m.T.Context(), client.ObjectKey{Namespace: a.namespace, Name: a.name}, daemonSet))
	pod := testcluster.NewDaemonPod(daemonSet, m.name)
	pod.Spec = daemonSet.Spec.Template.Spec
	m.submit(pod)
	m.Eventually(pod.Name+" is scheduled", m.isScheduled(pod, true))
	return pod
}

func (m machine) submit(pod *corev1.Pod) {
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: m.name}
	m.Create(pod)
}

func (m machine) isScheduled(pod *corev1.Pod, want bool) func() error {
	return func() error {
		m.Must(m.Client.Get(m.T.Context(), client.ObjectKeyFromObject(pod), pod))
		return harness.Want((pod.Spec.NodeName != "") == want, "it is on node %q, with conditions %v", pod.Spec.NodeName, pod.Status.Conditions)
	}
}

func (m machine) start(a agent) {
	m.Must(m.SetPodReady(m.T.Context(), a.namespace, m.schedule(a).Name, corev1.ConditionTrue))
}

func (m machine) registerEBS() {
	m.Create(&storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: m.name},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "ebs.csi.aws.com", NodeID: "i-0123456789abcdef0"}}},
	})
}

func (m machine) advertiseGPU() {
	_, err := m.Clientset.CoreV1().Nodes().PatchStatus(m.T.Context(), m.name, []byte(`{"status":{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}}`))
	m.Must(err)
}

func (m machine) boot(id string) {
	patch := []byte(`{"status":{"nodeInfo":{"bootID":"` + id + `"}}}`)
	_, err := m.Clientset.CoreV1().Nodes().PatchStatus(m.T.Context(), m.name, patch)
	m.Must(err)
}

func (m machine) publishGPU() {
	m.Create(&resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: m.name + "-gpu.nvidia.com"},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: "gpu.nvidia.com", NodeName: &m.name, Devices: []resourcev1.Device{{Name: "gpu-0"}},
			Pool: resourcev1.ResourcePool{Name: m.name, Generation: 1, ResourceSliceCount: 1},
		},
	})
}

func (m machine) reportProblems(deadlock corev1.ConditionStatus) {
	m.Must(m.SetConditions(m.T.Context(), m.name,
		testcluster.Condition("KernelDeadlock", deadlock), testcluster.Condition("ReadonlyFilesystem", corev1.ConditionFalse)))
}

// runReporter runs the real reporter with its pod's variables and token, against an
// agent that is healthy once the returned flag is set.
func (m machine) runReporter(pod *corev1.Pod) *atomic.Bool {
	healthy := &atomic.Bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	m.T.Cleanup(server.Close)

	token, err := m.Clientset.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(m.T.Context(), pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name}},
	}, metav1.CreateOptions{})
	m.Must(err)
	config := rest.CopyConfig(m.Config)
	config.BearerToken = token.Status.Token
	kubeconfig, err := m.WriteKubeconfig(config)
	m.Must(err)
	port, err := testcluster.FreePort()
	m.Must(err)

	var env []string
	for _, container := range pod.Spec.Containers {
		for _, variable := range container.Env {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	process, err := m.Run(harness.Binary(m.T, "readiness-condition-reporter"), append(env, "KUBECONFIG="+kubeconfig, "NODE_NAME="+m.name,
		"CHECK_ENDPOINT="+server.URL, "CHECK_INTERVAL=100ms", fmt.Sprintf("METRICS_BIND_ADDRESS=127.0.0.1:%d", port)))
	m.Must(err)
	m.T.Cleanup(process.Kill)
	return healthy
}
