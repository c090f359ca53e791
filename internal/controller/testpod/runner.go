// Package testpod creates and deletes the pods of test checks. It decides nothing about readiness: each stored
// plan says what is to become of the node's test pods, and the runner makes it so, within maxConcurrent. It has
// workers of its own, so no taint waits for it.
package testpod

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
)

const (
	// workers are few, as they share the manager's limit on requests with the writes of taints.
	workers                  = 3
	firstRetry, slowestRetry = 100 * time.Millisecond, 10 * time.Second
)

// Config is what the runner works with.
type Config struct {
	Client  kubernetes.Interface
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Lease   *lease.Lease
	Sweeps  *sweep.Tracker
	Log     logr.Logger
	// Wake has a node decided again, after its Refusal has changed.
	Wake func(node string)
	// OnProblems follows a change of what Problems returns.
	OnProblems func()
}

// Runner is a node observer, and a runnable of the manager that runs only on the leader.
type Runner struct {
	Config
	work workqueue.TypedRateLimitingInterface[task]
	// changed tells the owner of the watch to look at whether it is needed.
	changed chan struct{}
	// searched says that pods which no rule names have been looked for.
	searched atomic.Bool

	// mu is never held across a request or a callback.
	mu     sync.Mutex
	rules  []*gate.Rule
	nodes  map[string]*nodeState
	queues map[checkID]*queue
	// health is that of the watch of pods. No pod is created without it, as places could not be counted.
	health error
}

// task is either a node, whose pods are to be brought in line, or a check, whose free places are to be given out.
type task struct {
	node  string
	check checkID
}

// New returns a runner that takes in plans at once, and acts on them once it is started.
func New(config Config) *Runner {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstRetry, slowestRetry)
	r := &Runner{
		Config: config, work: workqueue.NewTypedRateLimitingQueue(backoff), changed: make(chan struct{}, 1),
		nodes: map[string]*nodeState{}, queues: map[checkID]*queue{}, health: errNotWatching,
	}
	r.Sweeps.OnDone(func(*gate.Rule) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reviewQueues()
	})
	return r
}

// Start runs until the context ends, and the writes in flight have landed.
func (r *Runner) Start(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { r.watchWhileNeeded(ctx) })
	for range workers {
		running.Go(func() {
			for r.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	r.Close()
	running.Wait()
	return nil
}

// Close frees a runner, whether or not it was started.
func (r *Runner) Close() { r.work.ShutDown() }

func (r *Runner) next(ctx context.Context) bool {
	item, closed := r.work.Get()
	if closed || ctx.Err() != nil {
		return false
	}
	defer r.work.Done(item)
	if item.node == "" {
		r.dispatch(item.check)
		return true
	}
	if err := r.reconcile(ctx, item.node); err != nil {
		r.Log.Error(err, "Cannot create or delete a test's pod. Trying again.", "node", item.node)
		r.work.AddRateLimited(item)
		return true
	}
	r.work.Forget(item)
	return true
}

// Track says which rules exist.
func (r *Runner) Track(rules []*gate.Rule) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rules = rules
	r.reviewQueues()
	r.reviewWatch()
}

// NodeDecided takes in a plan that is stored.
func (r *Runner) NodeDecided(node *corev1.Node, plan *gate.Plan) {
	r.report(node, plan.TestChanges)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(plan.TestRuns) == 0 && r.nodes[node.Name] == nil {
		return
	}
	r.update(node.Name, func(n *nodeState) {
		runs := slices.Clone(plan.TestRuns)
		for _, run := range n.runs {
			if n.uid == node.UID && deferred(plan, run.Rule.UID) {
				runs = append(runs, run)
			}
		}
		n.uid, n.runs = node.UID, runs
	})
	r.work.Add(task{node: node.Name})
}

func deferred(plan *gate.Plan, rule types.UID) bool {
	return slices.ContainsFunc(plan.Verdicts, func(v gate.Verdict) bool { return v.Deferred && v.Rule.UID == rule })
}

// NodeGone has the node's pods deleted. The garbage collector would too, but a place waits for each.
func (r *Runner) NodeGone(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodes[name] != nil {
		r.update(name, func(n *nodeState) { n.uid, n.runs = "", nil })
		r.work.Add(task{node: name})
	}
}

// Refusal says why the node's last pod could not be created, or is nil.
func (r *Runner) Refusal(node string) *gate.TestRefusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.nodes[node]; n != nil {
		return n.refusal
	}
	return nil
}

// Problems lists why the pods of a rule's tests do not get to run.
func (r *Runner) Problems(rule *gate.Rule) []gate.Problem {
	if !rule.Enforcing() || !rule.HasTests() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	problems := r.watchProblems()
	for _, check := range rule.Spec.Checks {
		if q := r.queues[checkID{rule.UID, check.Name}]; q != nil && q.reported != (gate.Problem{}) {
			problems = append(problems, q.reported)
		}
	}
	return problems
}

func (r *Runner) report(node *corev1.Node, changes []gate.TestChange) {
	for _, change := range changes {
		r.Metrics.TestEnded(change)
		r.Log.Info(change.Reason, "node", node.Name, "message", change.Message)
		r.Events.Record(events.Event{
			About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
			Warning: change.Reason != v1alpha1.ReasonTestPassed, Reason: change.Reason, Action: "RunTest",
			Message: change.Message, Time: time.Now(),
		})
	}
}
