package check

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

// TaskListener is the part of the manager that runs tasks. It shares the store's watches with the gate.
type TaskListener interface {
	// TaskChanged follows each change, once the ledger has it. Before or after is nil if the task did not or does
	// not exist.
	TaskChanged(before, after *task.Task)
	// WorkArrived follows each pod that comes to a node, however soon it goes again.
	WorkArrived(pod *work.Pod)
}

// RunTasks has the store follow tasks whatever the rules need, as they outlive their rules. It must come before Track.
func (s *Store) RunTasks(listener TaskListener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taskListener = listener
	s.bindAll()
}

func (s *Store) runsTasks() bool { return s.taskListener != nil }

// Ledger returns the tasks as they were last seen. It is nil if the store has never needed them.
func (s *Store) Ledger() *task.Ledger { return s.ledger }

// TaskProblem says why the ledger cannot be trusted, or is nil.
func (s *Store) TaskProblem() *gate.Problem { return taskProblem(indexOf(s, taskQuery{})) }

// WroteTask takes in a task that the API server returned for a write, ahead of the watch.
func (s *Store) WroteTask(t *task.Task) {
	if tasks := indexOf(s, taskQuery{}); tasks != nil {
		tasks.runner.(*watchcache.Cache[*task.Task, task.Packed]).Announce(t)
	}
}

func taskProblem(tasks *index[task.Packed]) *gate.Problem {
	problem := tasks.problem()
	if problem != nil && problem.Reason == v1alpha1.ReasonAPINotServed {
		problem.Fix = "apply this release's crds.yaml"
	}
	return problem
}

// taskQuery fills the store's ledger, and so keeps nothing under keys.
type taskQuery struct{}

var taskDecoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
}()

func (taskQuery) request(s *Store) request {
	onNode := s.onNode("spec.node")
	if slices.ContainsFunc(s.rules, (*gate.Rule).HasPairs) {
		onNode = nil // The tasks of a node's partners bear on it too.
	}
	source := func(having fields.Set) *watchcache.Source {
		return &watchcache.Source{
			Client: s.client.ReadinessAPI(), Resource: v1alpha1.TaskResource, Decoder: taskDecoder, Fields: having.String(),
		}
	}
	return request{
		resource: v1alpha1.GroupVersion.WithResource(v1alpha1.TaskResource),
		optional: true,
		source:   taskSource{source(nil), source(onNode)},
	}
}

// taskSource lists only some tasks where it can. Kubernetes 1.30 selects by no field of a custom resource.
type taskSource struct {
	*watchcache.Source
	some *watchcache.Source
}

func (s taskSource) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list, err := s.some.ListWithContext(ctx, options)
	if apierrors.IsBadRequest(err) && s.some.Fields != "" {
		return s.Source.ListWithContext(ctx, options)
	}
	return list, err
}

func (q taskQuery) open(s *Store) *index[task.Packed] {
	listener, ledger := s.taskListener, task.NewLedger()
	s.ledger = ledger
	return newIndex(s, q, indexer[*task.Task, task.Packed]{
		reduce: task.Pack,
		keys:   func(*task.Packed) []string { return nil },
		replaced: func(before, after *task.Packed) {
			ledger.Replace(before, after)
			if listener != nil {
				listener.TaskChanged(before.Unpack(), after.Unpack())
			}
		},
		changed: func(_ *index[task.Packed], t *task.Packed) {
			for _, node := range t.Nodes() {
				s.nodeChanged(node)
			}
		},
	})
}

// bindTasks asks for what the manager needs beside the checks. The store's lock is held.
func (s *Store) bindTasks() {
	if s.runsTasks() {
		need(&binder{store: s, rule: &gate.Rule{}, tracked: true}, taskQuery{})
	}
	for _, rule := range s.rules {
		b := &binder{store: s, rule: rule, tracked: true}
		if rule.MakesRequests() && s.runsTasks() {
			need(b, taskQuery{})
		}
		if rule.MakesRequests() && rule.RequestsWaitFor() != v1alpha1.WaitForNothing && (s.runsTasks() || s.node != "") {
			need(b, workQuery{})
		}
	}
}
