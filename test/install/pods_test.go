package install

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestPods follows the pods through admission, the scheduler and the controller manager. None of them runs.
func TestPods(t *testing.T) {
	t.Parallel()
	if _, err := testcluster.Asset("kube-controller-manager"); err != nil {
		t.Skip("only conda-forge's Kubernetes has kube-controller-manager")
	}
	e := harness.Bare(t, testcluster.Options{Scheduler: true, ControllerManager: true, APIServerArgs: []string{
		"--admission-control-config-file", testcluster.RepoPath("test/install/testdata/gke-admission.yaml"),
	}})
	addNode(e, "one", "64Gi")
	addNode(e, "two", "64Gi")
	t.Run("a replica on a dead node is replaced on a live one", func(t *testing.T) { replacesReplica(t, e.For(t)) })
	t.Run("the chart's pods are admitted as on GKE", func(t *testing.T) { admitsChartPods(t, e.For(t)) })
	t.Run("each ServiceMonitor has a token", func(t *testing.T) { monitorsHaveTokens(t, e.For(t)) })
}

func addNode(e *harness.Env, name, memory string) {
	node := testcluster.NewNode(name, map[string]string{corev1.LabelOSStable: "linux", corev1.LabelHostname: name})
	node.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse(memory)
	e.Create(node)
}

// awaitPods waits until the pods of a namespace that are not being deleted are on nodes that pass the check.
func awaitPods(e *harness.Env, namespace string, check func(nodes []string) bool) {
	e.T.Helper()
	e.Eventually("the pods in "+namespace+" are where they should be", func() error {
		var pods corev1.PodList
		e.Must(e.Client.List(e.T.Context(), &pods, client.InNamespace(namespace)))
		var nodes []string
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil {
				nodes = append(nodes, pod.Spec.NodeName)
			}
		}
		slices.Sort(nodes)
		return harness.Want(check(nodes), "they are on %q", nodes)
	})
}

func replacesReplica(t *testing.T, e *harness.Env) {
	on := func(want ...string) func([]string) bool {
		return func(nodes []string) bool { return slices.Equal(nodes, want) }
	}
	all := kustomize(t, "config/default")
	deployment := all.deployment(t)
	for _, toleration := range deployment.Spec.Template.Spec.Tolerations {
		if toleration.TolerationSeconds != nil {
			*toleration.TolerationSeconds = 1
		}
	}
	e.Must(e.EnsureNamespace(t.Context(), testcluster.Namespace))
	e.Create(all.find(t, "ServiceAccount", ""), all.find(t, "ResourceQuota", ""), &deployment)
	awaitPods(e, testcluster.Namespace, on("one", "two"))

	// By its resources alone, the scheduler would take the dead node over this one.
	addNode(e, "small", "128Mi")
	e.Must(e.SetConditions(t.Context(), "one", testcluster.Condition(string(corev1.NodeReady), corev1.ConditionUnknown)))
	awaitPods(e, testcluster.Namespace, on("small", "two"))
	var pods corev1.PodList
	e.Must(e.Client.List(t.Context(), &pods, client.MatchingFields{"spec.nodeName": "one"}))
	if len(pods.Items) != 1 {
		t.Errorf("%d pods have been put on the dead node, want only the first", len(pods.Items))
	}
}

func admitsChartPods(t *testing.T, e *harness.Env) {
	plain := testcluster.NewPod("default", "plain", "", nil)
	plain.Spec.PriorityClassName = "system-cluster-critical"
	e.Eventually("a pod without a quota is refused", func() error {
		err := e.Client.Create(t.Context(), plain.DeepCopy(), client.DryRunAll)
		return harness.Want(strings.Contains(fmt.Sprint(err), "insufficient quota"), "its creation gave %v", err)
	})
	// The hooks run before the rest exists, so each half gets a namespace of its own.
	for namespace, pods := range map[string]int{"hooks": 1, "release": 2} {
		e.Must(e.EnsureNamespace(t.Context(), namespace))
		all := render(t, "--namespace", namespace, "--api-versions=apps/v1/Deployment")
		for _, object := range all {
			if isHook(object) == (namespace == "hooks") {
				e.Create(object)
			}
		}
		awaitPods(e, namespace, func(nodes []string) bool { return len(nodes) == pods })
	}
}

func isHook(object *unstructured.Unstructured) bool {
	return object.GetAnnotations()["helm.sh/hook"] != ""
}
