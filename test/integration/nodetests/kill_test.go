package nodetests_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// kubelets run every test pod for a moment, and note what they see. Nodes whose name ends in 3 fail.
type kubelets struct {
	mu      sync.Mutex
	created map[string]int
	active  sets.Set[types.UID]
	peak    int
	// succeeded has the resource version at which each node's pod did.
	succeeded map[string]string
}

func startKubelets(e *harness.Env) *kubelets {
	k := &kubelets{created: map[string]int{}, active: sets.New[types.UID](), succeeded: map[string]string{}}
	ctx := e.T.Context()
	watcher, err := e.Clientset.CoreV1().Pods(testcluster.TestNamespace).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	e.Must(err)
	go func() {
		started := sets.New[types.UID]()
		for event := range watcher.ResultChan() {
			pod, isPod := event.Object.(*corev1.Pod)
			if !isPod {
				return
			}
			k.note(event.Type, pod)
			if pod.Spec.NodeName != "" && !started.Has(pod.UID) {
				started.Insert(pod.UID)
				go runBriefly(ctx, e, pod)
			}
		}
	}()
	return k
}

// runBriefly drops errors: a pod that does not end shows as a node that stays held.
func runBriefly(ctx context.Context, e *harness.Env, pod *corev1.Pod) {
	_ = e.StartPod(ctx, pod)
	time.Sleep(300 * time.Millisecond)
	var exitCode int32
	if strings.HasSuffix(pod.Spec.NodeName, "3") {
		exitCode = 1
	}
	_ = e.EndPod(ctx, pod, exitCode, "")
}

func (k *kubelets) note(event watch.EventType, pod *corev1.Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	node := pod.OwnerReferences[0].Name
	switch {
	case event == watch.Added:
		k.created[node]++
		k.peak = max(k.peak, k.active.Insert(pod.UID).Len())
	case event == watch.Deleted, pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded:
		k.active.Delete(pod.UID)
	}
	if pod.Status.Phase == corev1.PodSucceeded && k.succeeded[node] == "" {
		k.succeeded[node] = pod.ResourceVersion
	}
}

func (k *kubelets) pods() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.created)
}

const poolSize, maxConcurrent = 24, 3

func joinPool(e *harness.Env) *harness.Rule {
	rule := harness.NewTestRule("pool")
	testOf(rule).MaxConcurrent = new(int32(maxConcurrent))
	e.Create(testcluster.NewPodTemplate(rule.Name), rule)
	for i := range poolSize {
		e.Create(harness.NewNode(fmt.Sprint("pool-", i), rule.Name, harness.TaintOf(rule)))
	}
	return rule
}

// checkPool waits for the end, and then checks all that happened on the way. Nodes and pods share one etcd, so
// their resource versions are in one order.
func checkPool(e *harness.Env, rule *harness.Rule, k *kubelets, recorded func() []*corev1.Node) {
	e.T.Helper()
	e.AwaitTainted(rule.Name, rule, "pool-3", "pool-13", "pool-23")
	e.Eventually("only the pods of failures are left", func() error {
		var left []string
		for _, pod := range e.TestPods("") {
			left = append(left, fmt.Sprint(pod.Spec.NodeName, " ", pod.Status.Phase, " ", pod.DeletionTimestamp))
		}
		return harness.Want(len(left) == 3 && k.pods() == poolSize, "there are %q", left)
	})
	versions := recorded()
	k.mu.Lock()
	defer k.mu.Unlock()
	for node, pods := range k.created {
		e.Must(harness.Want(pods == 1, "%s had %d pods", node, pods))
	}
	e.Must(harness.Want(k.peak <= maxConcurrent, "%d pods ran at once", k.peak))
	for _, node := range versions {
		success := k.succeeded[node.Name]
		after := success != "" && fmt.Sprintf("%20s", success) < fmt.Sprintf("%20s", node.ResourceVersion)
		e.Must(harness.Want(after || harness.HasTaint(node, harness.TaintOf(rule)), "%s was open untested", node.Name))
	}
}

func TestKillsDoubleNoRun(t *testing.T) {
	e := own(t)
	k, recorded := startKubelets(e), e.RecordNodes()
	rule, random := joinPool(e), rand.New(rand.NewPCG(1, 0))
	for k.pods() < poolSize-maxConcurrent {
		manager, enough := e.RunManager(), min(k.pods()+1+random.IntN(5), poolSize)
		e.Eventually("more tests start", func() error { return harness.Want(k.pods() >= enough, "%d have", k.pods()) })
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		manager.Kill()
	}
	e.RunManager()
	checkPool(e, rule, k, recorded)
}

func TestLostAnswersAndNewLeadersDoubleNoRun(t *testing.T) {
	e := own(t)
	k, recorded := startKubelets(e), e.RecordNodes()
	rule := joinPool(e)
	var writes atomic.Int64
	loseAnswers := func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		ours := strings.Contains(r.URL.Path, "/pods") || strings.Contains(r.URL.Path, "/nodes/") ||
			strings.Contains(r.URL.Path, v1alpha1.TaskResource)
		if r.Method == http.MethodGet || !ours {
			apiServer.ServeHTTP(w, r)
			return
		}
		switch writes.Add(1) % 5 {
		case 1, 2:
			apiServer.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "the answer was lost", http.StatusBadGateway)
		case 3:
			http.Error(w, "the request was lost", http.StatusBadGateway)
		default:
			apiServer.ServeHTTP(w, r)
		}
	}
	leader := e.RunManagerBehind(loseAnswers, harness.Elect()...)
	e.Eventually("tests start", func() error { return harness.Want(k.pods() > 0, "none has") })
	e.RunManagerBehind(loseAnswers, harness.Elect()...)
	e.Eventually("a third have started", func() error { return harness.Want(k.pods() > poolSize/3, "%d have", k.pods()) })
	leader.Kill()
	checkPool(e, rule, k, recorded)
}

func TestNoPodIsLeftByWhatWentWhileTheManagerWasDown(t *testing.T) {
	e := own(t)
	var deletesFail atomic.Bool
	var watches atomic.Int64
	intercept := func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodDelete && deletesFail.Load() {
			http.Error(w, "not now", http.StatusServiceUnavailable)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/pods") && r.URL.Query().Has("watch") {
			watches.Add(1)
			defer watches.Add(-1)
		}
		apiServer.ServeHTTP(w, r)
	}
	manager := e.RunManagerBehind(intercept)
	midway, forced := harness.NewTestRule("midway"), harness.NewTestRule("forced")
	for _, rule := range []*harness.Rule{midway, forced} {
		e.EndTest(join(e, rule), 1, "")
		awaitUnmet(e, rule, rule.Name, "failed")
	}
	e.Create(harness.NewNode("gone", forced.Name))
	run(e, "gone")

	// One rule is off its node, record and all, while its pod is still there.
	deletesFail.Store(true)
	e.Must(e.Client.Delete(t.Context(), midway))
	e.AwaitReleased(midway.Name, midway)
	e.Consistently("the rule waits for its pod", lull, func() error { return e.Client.Get(t.Context(), client.ObjectKeyFromObject(midway), midway) })
	manager.Kill()
	e.DeleteAndWait(e.Node("gone"))
	e.Must(e.Client.Delete(t.Context(), forced))
	e.Must(e.Client.Patch(t.Context(), forced, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	e.Must(harness.Want(len(e.TestPods("")) == 3, "the pods went too early"))

	deletesFail.Store(false)
	e.RunManagerBehind(intercept)
	e.Eventually("the pods are gone, and the watch has ended", func() error {
		pods := e.TestPods("")
		return harness.Want(len(pods) == 0 && watches.Load() == 0, "%d pods and %d watches", len(pods), watches.Load())
	})
}

func TestHangingPodRequestsDelayNoTaint(t *testing.T) {
	e := own(t)
	var hanging atomic.Int64
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") {
			hanging.Add(1)
			defer hanging.Add(-1)
			<-t.Context().Done()
			return
		}
		apiServer.ServeHTTP(w, r)
	}, "--node-concurrent-reconciles=1")
	rule := joinPool(e)
	e.Eventually("creates hang", func() error { return harness.Want(hanging.Load() == maxConcurrent, "not all") })
	e.Create(harness.NewNode("late", rule.Name))
	e.AwaitHeld("late", rule)
	e.Must(harness.Want(hanging.Load() == maxConcurrent, "the taint came only after a create had timed out"))
}

func TestNoPodOutlivesItsRule(t *testing.T) {
	e := own(t)
	manager, rule := e.RunManager(), harness.NewTestRule("pool")
	e.Create(testcluster.NewPodTemplate(rule.Name), rule)
	for i := range 50 {
		e.Create(harness.NewNode(fmt.Sprint("pool-", i), rule.Name))
	}
	e.Eventually("all tests have pods", func() error { return harness.Want(len(e.TestPods("")) == 50, "not yet") })
	e.DeleteAndWait(rule)
	manager.Kill()
	for _, pod := range e.TestPods("") {
		e.Must(harness.Want(pod.DeletionTimestamp != nil, "pod %s is left", pod.Name))
	}
	for _, task := range e.TasksOf(rule, v1alpha1.TaskActionTest) {
		e.Must(harness.Want(task.Status.Phase == v1alpha1.TaskCanceled, "task %s is %s", task.Name, task.Status.Phase))
	}
}

func TestASuccessThatTheWatchMissesIsNoTimeout(t *testing.T) {
	e := own(t)
	var stall sync.RWMutex
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/pods") {
			w = stalling{w, &stall}
		}
		apiServer.ServeHTTP(w, r)
	})
	rule := harness.NewTestRule("stall")
	node := join(e, rule)
	pod := run(e, node)
	stall.Lock()
	finish(e, pod, "", time.Second, corev1.ContainerStateTerminated{})
	e.Update(rule, func() { testOf(rule).Timeout = span(time.Second) })
	e.Consistently("the test does not fail", 3*lull, func() error {
		return harness.Want(entryOf(e, node, rule).Failure == "", "it has")
	})
	stall.Unlock()
	e.AwaitTask(pod.Name, v1alpha1.TaskSucceeded)
	e.AwaitReleased(node, rule)
}

// stalling holds a response back while its lock is taken.
type stalling struct {
	http.ResponseWriter
	lock *sync.RWMutex
}

func (s stalling) Write(data []byte) (int, error) {
	s.lock.RLock()
	defer s.lock.RUnlock()
	return s.ResponseWriter.Write(data)
}

func (s stalling) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func TestFinishedTasksGoAfterTheRetention(t *testing.T) {
	e := own(t)
	e.RunManager("--task-retention=1s")
	rule := harness.NewTestRule("retention")
	passAtOnce(e, join(e, rule), rule)
	e.Create(harness.NewNode("failing", rule.Name))
	failure := e.EndTest("failing", 1, "")
	e.Eventually("only the failure that holds a node is left", func() error {
		tasks := e.TasksOf(rule, v1alpha1.TaskActionTest)
		return harness.Want(len(tasks) == 1 && tasks[0].Name == failure.Name, "there are %d", len(tasks))
	})
}
