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
		ours := strings.Contains(r.URL.Path, "/pods") || strings.Contains(r.URL.Path, "/nodes/")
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
	run(e, "gone", forced)

	// One rule is off its node, record and all, while its pod is still there.
	deletesFail.Store(true)
	e.DeleteAndWait(midway)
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
