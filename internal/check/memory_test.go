package check

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Kubernetes supports no more than these.
const mostNodes, mostPods = 5000, 150_000

func BenchmarkMemoryOfWork(b *testing.B) {
	everywhere := []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	for name, tolerations := range map[string][]corev1.Toleration{"plain": nil, "tolerant": everywhere} {
		b.Run(name, func(b *testing.B) {
			encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
			pods := measureIndex(b, workQuery{}, mostPods, encoder, func(from, to int, meta metav1.ListMeta) runtime.Object {
				page := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: meta}
				for i := from; i < to; i++ {
					page.Items = append(page.Items, workPod(i, tolerations))
				}
				return page
			})
			if got := len(indexOf(pods, workQuery{}).get(longNodeName(0))); got != mostPods/mostNodes {
				b.Fatalf("a node has %d pods", got)
			}
		})
	}
}

func BenchmarkMemoryOfTasks(b *testing.B) {
	for phase, result := range map[v1alpha1.TaskPhase]string{
		v1alpha1.TaskSucceeded: "passed", v1alpha1.TaskFailed: strings.Repeat("x", record.FailureLimit),
	} {
		b.Run(string(phase), func(b *testing.B) {
			encoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, nil, nil, json.SerializerOptions{})
			kind := metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.TaskKind + "List"}
			tasks := measureIndex(b, taskQuery{}, task.MostFinished, encoder, func(from, to int, meta metav1.ListMeta) runtime.Object {
				page := &v1alpha1.NodeReadinessTaskList{TypeMeta: kind, ListMeta: meta}
				for i := from; i < to; i++ {
					page.Items = append(page.Items, finishedTask(i, phase, result))
				}
				return page
			})
			if got := len(tasks.Ledger().All()); got != task.MostFinished {
				b.Fatalf("the ledger has %d tasks", got)
			}
		})
	}
}

// measureIndex fills a query's index from a server that makes up each page. It reports the live heap that this
// takes, and what it takes at the last page of a second list, as after a broken watch.
func measureIndex[T any](
	b *testing.B, q query[T], count int, encoder runtime.Encoder, page func(from, to int, meta metav1.ListMeta) runtime.Object,
) (store *Store) {
	var atLastPage atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("continue")) // The first page has none.
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		to := min(from+limit, count)
		meta := metav1.ListMeta{ResourceVersion: "1", Continue: strconv.Itoa(to)}
		if to == count {
			meta.Continue = ""
			atLastPage.Store(liveHeap())
		}
		_ = encoder.Encode(page(from, to, meta), w) // The client drops a page that is too large.
	}))
	defer server.Close()
	client := oneServer{kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})}
	for b.Loop() {
		store = Read(b.Context(), client, nil, "")
		before := liveHeap()
		index := need(&binder{store: store, rule: &gate.Rule{}, tracked: true}, q)
		index.Fill(b.Context())
		kept := float64(liveHeap() - before)
		index.Fill(b.Context())
		if err := index.Health(); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(kept/float64(count), "B/object")
		b.ReportMetric(kept/(1<<20), "MiB")
		b.ReportMetric(float64(atLastPage.Load()-before)/(1<<20), "MiB-in-second-list")
	}
	return store
}

// oneServer has a server that ignores the path.
type oneServer struct{ kubernetes.Interface }

func (s oneServer) ReadinessAPI() rest.Interface { return s.CoreV1().RESTClient() }

func liveHeap() int64 {
	goruntime.GC()
	goruntime.GC() // It takes two collections to empty the pools.
	var stats goruntime.MemStats
	goruntime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func longNodeName(i int) string { return fmt.Sprintf("node-%05d.region-1.example.internal", i) }

// storedMeta is the same in every list.
func storedMeta(name string, i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, UID: types.UID(fmt.Sprintf("%036d", i)), ResourceVersion: strconv.Itoa(100_000_000 + i),
	}
}

// workPod is a Deployment's. Its namespace and name have 48 characters.
func workPod(i int, tolerations []corev1.Toleration) corev1.Pod {
	pod := corev1.Pod{
		ObjectMeta: storedMeta(fmt.Sprintf("checkout-service-6d8f7c9b54-%06d", i), i),
		Spec:       corev1.PodSpec{NodeName: longNodeName(i % mostNodes)},
	}
	pod.Namespace = "team-payments"
	pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "6d8f7c9b54"}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	// Admission adds these two to every pod.
	pod.Spec.Tolerations = append([]corev1.Toleration{
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists},
		{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists},
	}, tolerations...)
	return pod
}

// finishedTask is the only one of its node, and has a result of its own.
func finishedTask(i int, phase v1alpha1.TaskPhase, result string) task.Task {
	now := metav1.NowMicro()
	return task.Task{
		ObjectMeta: storedMeta(fmt.Sprintf("burn-in-%016x", i), i),
		Spec: v1alpha1.NodeReadinessTaskSpec{
			Rule: "gpu-burn-in", RuleUID: uuid.NewUUID(), Action: v1alpha1.TaskActionTest, Check: "burn-in",
			Node: longNodeName(i), NodeUID: uuid.NewUUID(), BootID: string(uuid.NewUUID()), MachineType: "p5.48xlarge",
			NodeLabels: map[string]string{corev1.LabelHostname: longNodeName(i)}, HeldSince: new(metav1.Now()),
			Test: &v1alpha1.TestRun{
				Namespace: "node-tests", PodTemplate: "gpu-burn", PodSpec: "6f1c0d528a0e",
				TestTurn: v1alpha1.TestTurn{DueAt: now, Attempt: 1},
			},
		},
		Status: task.Status{
			Phase: phase, Cause: "the node is joining", Result: fmt.Sprint(i, result), StartedAt: &now, FinishedAt: &now,
			Output: strings.Repeat("x", v1alpha1.MaxTaskOutput),
		},
	}
}
