// Package extensions_test checks the manager against what the rule API promises beyond conditions.
package extensions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

type (
	status = v1alpha1.NodeReadinessRuleStatus
	check  = v1alpha1.Check
)

const (
	yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	// lull is how long a test looks on to show that something does not happen.
	lull = time.Second
)

var anyTaint = corev1.Toleration{Operator: corev1.TolerationOpExists}

func TestMain(m *testing.M) { harness.Main(m) }

func shared(t *testing.T) *harness.Env {
	t.Parallel()
	return harness.Shared(t)
}

func own(t *testing.T, apiServerArgs ...string) *harness.Env {
	t.Parallel()
	return harness.New(t, testcluster.Options{APIServerArgs: apiServerArgs})
}

// checkRule has only checks, and selects the pool of its own name.
func checkRule(name string, checks ...check) *harness.Rule {
	rule := harness.NewRule(name, name)
	rule.Spec.Conditions, rule.Spec.Checks = nil, checks
	return rule
}

func daemonSetCheck(name string) check {
	return check{Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: name}}
}

func podsCheck(app string) check {
	selector := v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"app": v1alpha1.LabelValue(app)}}
	return check{Name: "pods", Pods: &v1alpha1.PodsCheck{Namespace: "default", Selector: selector}}
}

func csiCheck() check {
	return check{Name: "disk", CSIDriver: &v1alpha1.CSIDriverCheck{Name: "csi.example.com"}}
}

func sliceCheck(driver string, devices int32) check {
	return check{Name: "devices", ResourceSlice: &v1alpha1.ResourceSliceCheck{Driver: driver, MinDevices: &devices}}
}

func span(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

// join creates a rule, and then a node of its name, which is therefore joining.
func join(e *harness.Env, rule *harness.Rule) *corev1.Node {
	node := harness.NewNode(rule.Name, rule.Name)
	e.Create(rule, node)
	return node
}

func runPod(e *harness.Env, pod *corev1.Pod, ready corev1.ConditionStatus) *corev1.Pod {
	e.Create(pod)
	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, ready))
	return pod
}

func appPod(name, node, app string) *corev1.Pod {
	return testcluster.NewPod("default", name, node, map[string]string{"app": app})
}

func ownedBy(node *corev1.Node, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, OwnerReferences: []metav1.OwnerReference{{
			APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID,
		}},
	}
}

func csiNode(node *corev1.Node, driver string) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: ownedBy(node, node.Name),
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driver, NodeID: "id"}}},
	}
}

func slice(node *corev1.Node, driver string, generation int64, devices int) *resourcev1.ResourceSlice {
	s := &resourcev1.ResourceSlice{ObjectMeta: ownedBy(node, ""), Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: &node.Name,
		Pool: resourcev1.ResourcePool{Name: node.Name, Generation: generation, ResourceSliceCount: 1},
	}}
	s.GenerateName = node.Name + "-"
	for i := range devices {
		s.Spec.Devices = append(s.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("device-", i)})
	}
	return s
}

func patchStatus(e *harness.Env, node, status string) {
	_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), node, []byte(`{"status":`+status+`}`))
	e.Must(err)
}

// awaitUnmet waits until the status has these words in a reason why a node does not
// pass, and then requires the taint to be there or not.
func awaitUnmet(e *harness.Env, rule *harness.Rule, node, words string, tainted bool) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, fmt.Sprintf("%q about %s, tainted: %t", words, node, tainted), func(s status) bool {
		return slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool {
			return n.NodeName == node && (n.TaintStatus == v1alpha1.TaintStatusPresent) == tainted &&
				slices.ContainsFunc(n.Unmet, func(u v1alpha1.Unmet) bool { return strings.Contains(u.Reason, words) })
		})
	})
	e.Must(e.IsTainted(node, rule, tainted)())
}

func awaitWords(e *harness.Env, name, reason, words string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("a %s event about %s says %q", reason, name, words), func() error {
		events := e.Events(name, reason)
		return harness.Want(slices.ContainsFunc(events, func(event corev1.Event) bool {
			return strings.Contains(event.Message, words)
		}), "it has %v", events)
	})
}

func awaitGauge(e *harness.Env, rule *harness.Rule, name string, want float64) {
	e.T.Helper()
	e.AwaitMetric("node_readiness_"+name, map[string]string{"rule": rule.Name}, want)
}

// notBefore fails if what was just seen came too early. A slow machine cannot fail it.
func notBefore(e *harness.Env, moment time.Time) {
	e.T.Helper()
	e.Must(harness.Want(!time.Now().Before(moment), "it came %s too early", time.Until(moment)))
}

func wantMarked(e *harness.Env, node string, rule *harness.Rule, want bool) {
	e.T.Helper()
	annotations := e.Node(node).Annotations
	_, marked := annotations[v1alpha1.CompletionMarkerPrefix+string(rule.UID)]
	e.Must(harness.Want(marked == want, "node %s has annotations %v, want a marker: %t", node, annotations, want))
}
