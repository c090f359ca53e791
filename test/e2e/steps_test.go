//go:build e2e && linux

package e2e

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	namespace     = testcluster.Namespace
	deployment    = "deployment/nrr-controller-manager"
	managerPods   = "component=node-readiness-controller"
	crd           = "crd/" + v1alpha1.CRDName
	evaluationCRD = "crd/" + v1alpha1.EvaluationCRDName
	taskCRD       = "crd/" + v1alpha1.TaskCRDName
)

// env adds the steps of a person at a terminal to the harness.
type env struct{ *harness.Env }

// spoilt is set by a test that failed, and may have left anything behind.
var spoilt bool

// begin returns the cluster, and makes the test fail if it leaves anything in it.
func begin(t *testing.T) env {
	if spoilt {
		t.Skip("an earlier test failed, and left the cluster in an unknown state")
	}
	e := env{&harness.Env{Cluster: cluster, T: t}}
	before := e.inventory()
	t.Cleanup(func() {
		if !t.Failed() {
			// The namespace controller and the garbage collector take their time.
			diff := cmp.Diff(before, e.inventory())
			end := time.Now().Add(harness.Patience)
			for ; diff != "" && time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
				diff = cmp.Diff(before, e.inventory())
			}
			if diff != "" {
				t.Errorf("left in the cluster (-before +after):\n%s", diff)
			}
		}
		if spoilt = t.Failed(); spoilt {
			for _, query := range []string{
				"get pods,jobs,leases,nodes -A -o wide", "get nrr,nrtask -o yaml",
				"get events -A --field-selector type=Warning,reason!=MissingClusterDNS",
				"logs -n nrr-system --tail 30 -l " + managerPods,
			} {
				// An error is part of the output.
				output, _ := execute("", append([]string{"kubectl"}, strings.Fields(query)...)...)
				t.Logf("kubectl %s\n%s", query, output)
			}
		}
	})
	return e
}

// inventory names the objects of every kind that an installation has, and the controller's marks on the node.
func (e env) inventory() []string {
	const kinds = "nodes,namespaces,crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations," +
		"mutatingadmissionpolicies,mutatingadmissionpolicybindings," +
		"roles,rolebindings,serviceaccounts,configmaps,secrets,services,leases,pods,jobs," +
		"deployments,daemonsets,poddisruptionbudgets,resourcequotas,priorityclasses,issuers,certificates"
	names := strings.Fields(e.kubectl("get", kinds, "-A", "-o",
		`jsonpath={range .items[*]}{.kind}/{.metadata.namespace}/{.metadata.name} {end}`))
	// Kubernetes makes these for itself, some a while after its start.
	names = slices.DeleteFunc(names, func(name string) bool {
		return strings.HasSuffix(name, "/kube-root-ca.crt") || strings.HasSuffix(name, "/default") ||
			strings.Contains(name, "apiserver") || strings.HasSuffix(name, "/"+nodeName)
	})
	// The test's context has ended by the time of its cleanup.
	node, err := e.Clientset.CoreV1().Nodes().Get(context.Background(), nodeName, metav1.GetOptions{})
	e.Must(err)
	for _, taint := range node.Spec.Taints {
		if taint.ToString() != startupTaint && strings.HasPrefix(taint.Key, v1alpha1.TaintPrefix) {
			names = append(names, "taint "+taint.ToString())
		}
	}
	for key := range node.Annotations {
		if strings.HasPrefix(key, v1alpha1.TaintPrefix) {
			names = append(names, "annotation "+key)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func (e env) run(command ...string) string {
	e.T.Helper()
	output, err := execute("", command...)
	e.Must(err)
	return output
}

func (e env) kubectl(args ...string) string {
	e.T.Helper()
	return e.run(append([]string{"kubectl"}, args...)...)
}

// refused runs a command that must fail, and say all of the given things.
func (e env) refused(command []string, want ...string) {
	e.T.Helper()
	output, err := execute("", command...)
	for _, text := range want {
		if err == nil || !strings.Contains(output, text) {
			e.T.Fatalf("%v should fail with %q, but gave %v:\n%s", command, text, err, output)
		}
	}
}

func (e env) read(path string) string {
	e.T.Helper()
	content, err := os.ReadFile(path)
	e.Must(err)
	return string(content)
}

func (e env) write(path, content string) string {
	e.T.Helper()
	e.Must(os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (e env) pods(selector string) []corev1.Pod {
	e.T.Helper()
	pods, err := e.Clientset.CoreV1().Pods("").List(e.T.Context(), metav1.ListOptions{LabelSelector: selector})
	e.Must(err)
	return pods.Items
}

func (e env) logOf(pod corev1.Pod) string {
	// A container that has not started has no log, and callers wait for what they need.
	log, _ := e.Clientset.CoreV1().Pods(pod.Namespace).
		GetLogs(pod.Name, &corev1.PodLogOptions{Container: "manager"}).DoRaw(e.T.Context())
	return string(log)
}

// awaitController verifies an installation as docs/install.md says to, and returns the leading pod.
func (e env) awaitController(namespace string, replicas int) (leader corev1.Pod) {
	e.T.Helper()
	e.Eventually("the controller runs", func() error {
		pods := e.pods(managerPods)
		for _, pod := range pods {
			ready := slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready })
			if !ready || pod.Namespace != namespace || pod.DeletionTimestamp != nil {
				return harness.Want(false, "pod %s/%s has status %+v", pod.Namespace, pod.Name, pod.Status)
			}
			e.Must(harness.Want(pod.Status.ContainerStatuses[0].RestartCount == 0, "pod %s has restarted: %+v",
				pod.Name, pod.Status.ContainerStatuses))
		}
		var lease coordinationv1.Lease
		if err := e.Client.Get(e.T.Context(), client.ObjectKey{Namespace: namespace, Name: v1alpha1.LeaseName},
			&lease); err != nil {
			return err
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
			log := e.logOf(pod)
			return holder != "" && (pod.Spec.HostNetwork || strings.HasPrefix(holder, pod.Name)) &&
				strings.Contains(log, "Starting EventSource") && strings.Contains(log, "Starting Controller")
		})
		if i >= 0 {
			leader = pods[i]
		}
		return harness.Want(len(pods) == replicas && i >= 0,
			"there are %d pods, and %q holds the lease; one has started its controllers: %t", len(pods), holder, i >= 0)
	})
	e.kubectl("wait", "--for=condition=Established", crd, evaluationCRD, taskCRD)
	return leader
}

// workload creates a pod for the first node, which is deleted by the function it returns.
func (e env) workload(name string, tolerations ...corev1.Toleration) (remove func()) {
	e.T.Helper()
	return e.workloadIn("e2e", name, tolerations...)
}

func (e env) workloadIn(pool, name string, tolerations ...corev1.Toleration) (remove func()) {
	e.T.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default", Labels: map[string]string{"workload": name}},
		Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64(0)), Tolerations: tolerations,
			NodeSelector: map[string]string{"pool": pool},
			Containers:   []corev1.Container{{Name: "work", Image: busybox}},
		},
	}
	e.Create(pod)
	return func() { e.DeleteAndWait(pod) }
}

func (e env) awaitKeptOff(name string) {
	e.T.Helper()
	e.Eventually("a taint keeps pod "+name+" Pending", func() error {
		status := e.pods("workload=" + name)[0].Status
		return harness.Want(status.Phase == corev1.PodPending && len(status.Conditions) == 1 &&
			strings.Contains(status.Conditions[0].Message, "untolerated taint"), "its status is %+v", status)
	})
}

func (e env) awaitRunning(name string) {
	e.T.Helper()
	e.Eventually("pod "+name+" runs", func() error {
		pods := e.pods("workload=" + name)
		return harness.Want(len(pods) == 1 && pods[0].Status.Phase == corev1.PodRunning &&
			pods[0].DeletionTimestamp == nil, "it is %+v", pods)
	})
}

func newRule(name string) *harness.Rule { return harness.NewRule(name, "e2e") }

// rejoin gives the node its start-up taint back, and a failing agent.
func (e env) rejoin() {
	e.T.Helper()
	e.SetAgent(nodeName, corev1.ConditionFalse)
	e.kubectl("taint", "node", nodeName, startupTaint, "--overwrite")
}

// awaitHolding waits until a rule counts the node as held, which an adopted taint does not show.
func (e env) awaitHolding(rule string) {
	e.T.Helper()
	e.AwaitStatus(rule, "one held node", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return s.Nodes != nil && s.Nodes.Held == 1
	})
}

// seeGating follows a workload from Pending to Running under a rule, until pass makes the node pass.
func (e env) seeGating(rule string, pass func()) {
	e.T.Helper()
	e.awaitHolding(rule)
	remove := e.workload("gated")
	e.awaitKeptOff("gated")
	pass()
	e.awaitRunning("gated")
	remove()
}

func (e env) agentPasses() { e.SetAgent(nodeName, corev1.ConditionTrue) }

// useAndDeleteRule is what every path must be able to do. The rule is deleted while it holds the node.
func (e env) useAndDeleteRule() {
	e.T.Helper()
	rule := newRule("gate")
	e.Eventually("the rule is admitted", func() error { return e.Client.Create(e.T.Context(), rule) })
	e.seeGating("gate", e.agentPasses)
	e.awaitEvaluation("Available")
	e.SetAgent(nodeName, corev1.ConditionFalse)
	e.AwaitHeld(nodeName, rule)
	e.DeleteAndWait(rule)
	e.Must(e.IsTainted(nodeName, rule, false)())
}

// plantOtherInstallation returns a check that the manager has the right to find it.
// Call it before the manager starts, which is when it first looks.
func (e env) plantOtherInstallation() (see func()) {
	e.T.Helper()
	holder := "other-" + e.T.Name()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: v1alpha1.LeaseName},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(3600)),
		},
	}
	e.Create(lease)
	return func() {
		e.T.Helper()
		e.Eventually("the other installation is reported", func() error {
			events := e.Events(v1alpha1.CRDName, v1alpha1.ReasonDuplicateInstall)
			return harness.Want(slices.ContainsFunc(events, func(event corev1.Event) bool {
				return strings.Contains(event.Message, holder+" ")
			}), "the events are %v", events)
		})
		e.DeleteAndWait(lease)
	}
}
