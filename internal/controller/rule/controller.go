// Package rule is the only writer of rules. It owns their finalizer and their status,
// which it makes from the counts.
package rule

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
)

const firstRetry, slowestRetry = 200 * time.Millisecond, 5 * time.Second

// Controller keeps rules' finalizers and status.
type Controller struct {
	Rules   *rulecache.Cache
	Counts  *counts.Store
	Sweeps  *sweep.Tracker
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Lease   *lease.Lease
	// Problems lists why some of a rule's facts cannot be had.
	Problems func(*gate.Rule) []gate.Problem
	// Unfinished says that a deleted rule still has a task, a pod or a request.
	Unfinished func(*gate.Rule) bool
	// Proven says that a node has met a rule's requirements.
	Proven  func(*gate.Rule) bool
	Workers int
	// NodeLimit bounds the lists in a status.
	NodeLimit int

	mu     sync.Mutex
	states map[string]*state
}

// Register has the manager run the controller while it leads.
func (c *Controller) Register(mgr manager.Manager) error {
	runner, err := controller.New("nodereadiness-controller", mgr, controller.Options{
		Reconciler:              c,
		MaxConcurrentReconciles: c.Workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			firstRetry, slowestRetry),
	})
	if err != nil {
		return err
	}
	return runner.Watch(source{c})
}

type source struct{ *Controller }

func (source) String() string { return "rules and their counts" }

func (s source) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	enqueue := func(name string) { queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}) }
	s.Sweeps.OnDone(func(rule *gate.Rule) { enqueue(rule.Name) })
	s.Counts.OnChange(func(rule *gate.Rule) {
		if s.stateOf(rule).pacing.changed(time.Now()) {
			enqueue(rule.Name)
		}
	})
	s.Rules.OnObject(enqueue)
	return nil
}

// Reconcile updates one rule.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := c.Lease.Fence(ctx)
	defer cancel()
	stored := c.Rules.Get(request.Name)
	if stored == nil || gate.Finalized(&stored.NodeReadinessRule) {
		c.forget(request.Name)
		return reconcile.Result{}, nil
	}
	wait, err := c.update(ctx, stored)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// Someone else wrote the rule, and the watch will bring their version.
		return reconcile.Result{RequeueAfter: slowestRetry}, nil
	}
	return reconcile.Result{RequeueAfter: wait}, err
}

func (c *Controller) update(ctx context.Context, stored *rulecache.Stored) (time.Duration, error) {
	if !slices.Contains(stored.Finalizers, v1alpha1.Finalizer) {
		return 0, c.setFinalizers(ctx, stored, append(slices.Clone(stored.Finalizers), v1alpha1.Finalizer))
	}
	rule := c.Counts.Summary(stored.UID).Rule
	if rule == nil || !stored.Is(rule) || !c.Sweeps.Done(rule) {
		return 0, nil // The end of the sweep will call.
	}
	// Only counts that are read after the sweep has ended are complete.
	if rule.Deleting && c.Counts.Summary(stored.UID).Counts.Unfinished == 0 {
		if c.Unfinished(rule) {
			return firstRetry, nil
		}
		ours := func(finalizer string) bool { return finalizer == v1alpha1.Finalizer }
		return 0, c.setFinalizers(ctx, stored, slices.DeleteFunc(slices.Clone(stored.Finalizers), ours))
	}
	return c.updateStatus(ctx, stored, rule)
}

// setFinalizers sends nothing but the list, so that a spec stored under a laxer schema stays as it is.
func (c *Controller) setFinalizers(ctx context.Context, stored *rulecache.Stored, finalizers []string) error {
	list, err := json.Marshal(finalizers)
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"finalizers":%s}}`, stored.ResourceVersion, list)
		_, err = c.send(ctx, c.Rules.Client.Patch(types.MergePatchType).Name(stored.Name).Body(patch))
	}
	if err != nil {
		return fmt.Errorf("set the finalizers of rule %s: %w", stored.Name, err)
	}
	return nil
}

// send writes a rule. The older CRD drops our extra fields, which needs no warning.
func (c *Controller) send(ctx context.Context, request *rest.Request) (*v1alpha1.NodeReadinessRule, error) {
	result := &v1alpha1.NodeReadinessRule{}
	err := request.Resource(v1alpha1.Resource).Param("fieldManager", v1alpha1.ControllerName).
		Param("fieldValidation", "Ignore").Do(ctx).Into(result)
	if err != nil {
		return nil, err
	}
	c.Rules.Wrote(result)
	return result, nil
}

func (c *Controller) stateOf(rule *gate.Rule) *state {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states == nil {
		c.states = map[string]*state{}
	}
	if s := c.states[rule.Name]; s == nil || s.uid != rule.UID {
		c.states[rule.Name] = &state{uid: rule.UID}
	}
	return c.states[rule.Name]
}

func (c *Controller) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.states, name)
}
