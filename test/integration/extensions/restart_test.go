package extensions_test

import (
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	checks "github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	// restartLength is how long a kubelet is gone.
	restartLength = 5 * time.Second
	// withoutGrace is a wait that ends before the minute that a restart gets.
	withoutGrace = 50 * time.Second
)

// awaitAllUnmet waits until the status has these words in the reason of so many nodes.
func awaitAllUnmet(e *harness.Env, rule *harness.Rule, words string, size int) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, words+" about each node", func(s status) bool {
		lacksWords := func(n v1alpha1.NodeEvaluation) bool {
			return len(n.Unmet) == 0 || !strings.Contains(n.Unmet[0].Reason, words)
		}
		return len(s.NodeEvaluations) == size && !slices.ContainsFunc(s.NodeEvaluations, lacksWords)
	})
}

func noneTainted(e *harness.Env, pool string, rule *harness.Rule) func() error {
	return func() error {
		tainted := e.Tainted(pool, rule)
		return harness.Want(len(tainted) == 0, "rule %s has tainted %v", rule.Name, tainted)
	}
}

func TestReplacingAnAgentsPodEvictsNothingButACrashDoes(t *testing.T) {
	for name, tested := range map[string]check{
		"evict-one": daemonSetCheck("evict-one"),
		"evict-all": daemonSetsCheck("evict-all"),
		"evict-any": podsCheck("evict-any"),
	} {
		t.Run(name, func(t *testing.T) { testReplacedPod(shared(t), checkRule(name, tested)) })
	}
}

func testReplacedPod(e *harness.Env, rule *harness.Rule) {
	rule.Spec.Taint.Effect = corev1.TaintEffectNoExecute
	agent, nodes := critical(rule.Name, "default", rule.Name, anyTaint), e.CreatePool(rule.Name, 1)
	runOldDaemonSet(e, agent, nodes, yes)
	e.Create(rule)
	awaitPassing(e, rule, 1)

	finish, pod := e.RecordNodes(), testcluster.NewDaemonPod(agent, nodes[0])
	e.Must(e.Client.Delete(e.T.Context(), pod))
	awaitUnmet(e, rule, nodes[0], "", false)
	e.Must(e.Client.Delete(e.T.Context(), pod, client.GracePeriodSeconds(0)))
	e.Consistently("a node without the pod is not tainted", 2*lull, noneTainted(e, rule.Name, rule))
	runPod(e, pod, no)
	awaitUnmet(e, rule, nodes[0], "not Ready", false)
	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, yes))
	awaitPassing(e, rule, 1)
	wantMostTainted(e, finish(), rule, 0)

	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, no))
	e.Within(withoutGrace, "the crash holds the node", e.IsTainted(nodes[0], rule, true))
}

func TestVanishedResourceSlicesTaintNoNodeButALostDeviceDoes(t *testing.T) {
	e := shared(t)
	const driver, size = "vanish.example.com", 10
	rule := checkRule("vanish", sliceCheck(driver, 2))
	nodes := e.CreatePool(rule.Name, size)
	publish := func() {
		for _, node := range nodes {
			e.Create(slice(e.Node(node), driver, 1, 2))
		}
	}
	publish()
	e.Create(rule)
	awaitPassing(e, rule, size)

	finish := e.RecordNodes()
	e.Must(e.Client.DeleteAllOf(t.Context(), &resourcev1.ResourceSlice{}, client.MatchingFields{"spec.driver": driver}))
	e.Consistently("no node is tainted", restartLength, noneTainted(e, rule.Name, rule))
	awaitAllUnmet(e, rule, "0 of 2 devices", size)
	publish()
	awaitPassing(e, rule, size)
	wantMostTainted(e, finish(), rule, 0)

	e.Create(slice(e.Node(nodes[0]), driver, 2, 1))
	e.Within(withoutGrace, "the lost device holds the node", e.IsTainted(nodes[0], rule, true))
}

// lateWriter delays all that it passes on.
type lateWriter struct {
	http.ResponseWriter
	delay time.Duration
}

func (w lateWriter) Write(data []byte) (int, error) {
	time.Sleep(w.delay)
	return w.ResponseWriter.Write(data)
}

func (w lateWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestPodsThatAreSeenToGoBeforeTheirDaemonSetTaintNoNode(t *testing.T) {
	e := own(t)
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if path.Base(r.URL.Path) == "daemonsets" && r.URL.Query().Has("watch") {
			w = lateWriter{w, 300 * time.Millisecond}
		}
		apiServer.ServeHTTP(w, r)
	})
	const pool, size = "gone", 10
	one, all := checkRule("one", daemonSetCheck(pool)), checkRule("all", daemonSetsCheck(pool))
	rules, agent := []*harness.Rule{one, all}, critical(pool, "default", pool, anyTaint)
	runOldDaemonSet(e, agent, e.CreatePool(pool, size), yes)
	for _, rule := range rules {
		rule.Spec.NodeSelector.MatchLabels["pool"] = pool
		e.Create(rule)
	}
	for _, rule := range rules {
		awaitPassing(e, rule, size)
	}

	finish := e.RecordNodes()
	e.Must(e.Client.Delete(t.Context(), agent))
	e.Must(e.Client.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace("default"), client.GracePeriodSeconds(0)))
	awaitAllUnmet(e, one, "DaemonSet default/gone does not exist", size)
	awaitAllUnmet(e, all, "there is no DaemonSet", size)
	versions := finish()
	for _, rule := range rules {
		wantMostTainted(e, versions, rule, 0)
	}
}

func TestAnUnknownConditionHoldsButDoesNotQuarantine(t *testing.T) {
	e := shared(t)
	rule := quarantineRule("blink", 1)
	node := serve(e, rule, 1)[0]
	e.SetAgent(node, corev1.ConditionUnknown)
	awaitUnmet(e, rule, node, "is Unknown", true)
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)
	awaitPassing(e, rule, 1)

	// A failure that follows such a gap does count.
	e.SetAgent(node, corev1.ConditionUnknown)
	e.SetAgent(node, no)
	e.SetAgent(node, yes)
	awaitOnlyQuarantine(e, rule, node)
}

// kubelets report for a pool whose pods are all healthy.
type kubelets struct {
	*harness.Env
	nodes []string
}

func (k kubelets) beat() {
	for _, node := range k.nodes {
		k.Must(k.SetConditions(k.T.Context(), node, testcluster.Condition(string(corev1.NodeReady), yes)))
	}
}

// unreadyPods returns the pods on nodes that are not Ready.
func (k kubelets) unreadyPods() []corev1.Pod {
	pods, err := k.Clientset.CoreV1().Pods("default").List(k.T.Context(), metav1.ListOptions{})
	k.Must(err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "" || checks.PodReady(&pod)
	})
}

func (k kubelets) reportPods() {
	for _, pod := range k.unreadyPods() {
		k.Must(k.SetPodStatus(k.T.Context(), &pod, corev1.PodStatus{
			Phase: corev1.PodRunning,
			Conditions: []corev1.PodCondition{
				{Type: corev1.ContainersReady, Status: yes}, {Type: corev1.PodReady, Status: yes},
			},
		}))
	}
}

// inService is a check that Kubernetes takes every node for healthy.
func (k kubelets) inService() (err error) {
	for _, name := range k.nodes {
		taints := k.Node(name).Spec.Taints
		ofKubernetes := func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "node.kubernetes.io/") }
		err = errors.Join(err, harness.Want(!slices.ContainsFunc(taints, ofKubernetes), "%s has %v", name, taints))
	}
	return err
}

// runUntilAllPass keeps reporting, as the node lifecycle controller waits only for seconds.
func (k kubelets) runUntilAllPass(rule *harness.Rule) {
	k.T.Helper()
	k.Eventually("all nodes pass", func() error {
		k.beat()
		k.reportPods()
		s := k.Rule(rule.Name).Status
		if s.Nodes != nil && s.Nodes.Quarantined > 0 {
			k.T.Fatalf("%d healthy nodes are quarantined: %+v", s.Nodes.Quarantined, s.NodeEvaluations)
		}
		unmet := slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool { return len(n.Unmet) > 0 })
		return errors.Join(k.inService(), noneTainted(k.Env, rule.Name, rule)(),
			harness.Want(len(s.NodeEvaluations) == len(k.nodes) && !unmet, "the status has %+v", s.NodeEvaluations))
	})
}

func TestALostHeartbeatQuarantinesNoNode(t *testing.T) {
	t.Parallel()
	if _, err := testcluster.Asset("kube-controller-manager"); err != nil {
		t.Skip("only conda-forge's Kubernetes has kube-controller-manager")
	}
	const name, size = "heartbeat", 5
	e := harness.New(t, testcluster.Options{Scheduler: true, ControllerManager: true, NodeGracePeriod: 4 * time.Second})
	e.RunManager()
	rule := quarantineRule(name, 1)
	rule.Spec.Conditions, rule.Spec.Checks = nil, []check{daemonSetCheck(name)}
	k := kubelets{e, e.CreatePool(name, size)}
	e.Create(testcluster.NewDaemonSet("default", name, anyTaint), rule)
	k.runUntilAllPass(rule)

	e.Eventually("Kubernetes marks the pods as not Ready", func() error {
		unready := len(k.unreadyPods())
		return harness.Want(unready == size, "%d are", unready)
	})
	e.AwaitTainted(name, rule, k.nodes...)

	// A kubelet reports its node before its pods. Meanwhile the node looks healthy, and its agent does not.
	e.Eventually("the nodes are back", func() error {
		k.beat()
		return k.inService()
	})
	e.Consistently("the nodes wait for their pods", lull, func() error {
		k.beat()
		return harness.Want(len(e.Tainted(name, rule)) == size, "one was released")
	})
	k.runUntilAllPass(rule)
}
