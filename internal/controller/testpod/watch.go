package testpod

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const (
	pageSize    = 250
	listTimeout = time.Minute
	// With a role that may not list pods, no test has run. But an API server that has just started denies
	// everything, so a denial is believed only once it has been repeated.
	maxDenials, denialPause = 3, 30 * time.Second
)

var errNotWatching = errors.New("test pods are not being watched")

// watchWhileNeeded watches our pods while a rule has a test, and afterwards until the last one is gone. The
// watch covers all namespaces: a rule that went while no manager ran no longer says where its pods are.
func (r *Runner) watchWhileNeeded(ctx context.Context) {
	denials := 0
	for r.await(ctx, func() bool { return !r.searched.Load() || r.needsWatch() }) {
		r.searched.Store(true)
		found, denied := r.findLeftovers(ctx)
		if found {
			denied = r.watch(ctx)
		}
		if !denied {
			denials = 0
		} else if denials++; denials < maxDenials {
			time.AfterFunc(denialPause, r.SearchAgain)
		}
	}
}

// SearchAgain follows a break in the watch of rules. A restore of etcd may have brought pods back, and with no
// rule that has a test, nothing would see them.
func (r *Runner) SearchAgain() {
	r.searched.Store(false)
	r.reviewWatch()
}

// findLeftovers says whether there may be pods to watch. Unless that is plain, it costs one list.
func (r *Runner) findLeftovers(ctx context.Context) (found, denied bool) {
	for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, slowestRetry) {
		if r.holds(r.needsWatch) {
			return true, false
		}
		listing, cancel := context.WithTimeout(ctx, listTimeout)
		pods, err := r.Client.CoreV1().Pods("").List(listing,
			metav1.ListOptions{LabelSelector: v1alpha1.TestRuleLabel, Limit: pageSize})
		cancel()
		if err == nil {
			return len(pods.Items) > 0 || pods.Continue != "", false
		}
		if apierrors.IsForbidden(err) {
			return false, true
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return false, false
}

// watch runs one watch, until it is not needed and has synced or been denied.
func (r *Runner) watch(ctx context.Context) (denied bool) {
	pods := watchcache.New(watchcache.Config[*corev1.Pod, check.TestPod]{
		Source: &watchcache.Source{
			Client: r.Client.CoreV1().RESTClient(), Resource: "pods", Labels: v1alpha1.TestRuleLabel,
		},
		PageSize: pageSize, Reduce: check.ReadTestPod, OnChange: r.podChanged, OnHealth: r.setHealth,
	})
	watching, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { pods.Run(watching) })
	r.await(ctx, func() bool {
		denied = watchcache.Classify(r.health) == watchcache.Forbidden
		return !r.needsWatch() && (r.health == nil || denied)
	})
	stop()
	running.Wait()
	r.setHealth(errNotWatching)
	// A pod that came at the last moment would never be seen to go. The next watch lists it again.
	for _, key := range pods.Keys() {
		r.podChanged(key, pods.Get(key), nil)
	}
	if len(pods.Keys()) > 0 && ctx.Err() == nil {
		return r.watch(ctx)
	}
	return denied
}

func (r *Runner) needsWatch() bool {
	return len(r.nodes) > 0 || slices.ContainsFunc(r.rules, func(rule *gate.Rule) bool {
		return rule.Enforcing() && rule.HasTests()
	})
}

// holds evaluates a condition under the lock.
func (r *Runner) holds(condition func() bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return condition()
}

// await waits until a condition holds, and returns false if the context ends first.
func (r *Runner) await(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil && !r.holds(condition) {
		select {
		case <-ctx.Done():
		case <-r.changed:
		}
	}
	return ctx.Err() == nil
}

func (r *Runner) reviewWatch() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *Runner) setHealth(health error) {
	r.mu.Lock()
	r.health = health
	r.reviewQueues()
	r.reviewWatch()
	r.mu.Unlock()
	r.OnProblems()
}

func (r *Runner) watchProblems() []gate.Problem {
	health := r.health
	if errors.Is(health, errNotWatching) {
		health = watchcache.ErrNotSynced
	}
	return check.WatchProblems(corev1.SchemeGroupVersion.WithResource("pods"), health)
}

func (r *Runner) podChanged(_ string, before, after *check.TestPod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if before != nil && (after == nil || after.Node != before.Node) {
		r.update(before.Node, func(n *nodeState) { delete(n.pods, pod{TestPod: before}.key()) })
		r.work.Add(task{node: before.Node})
	}
	if after == nil {
		return
	}
	r.update(after.Node, func(n *nodeState) {
		next := pod{TestPod: after}
		if known, exists := n.pods[next.key()]; exists && known.UID == after.UID {
			next.written, next.writtenAt, next.foreign = known.written, known.writtenAt, known.foreign
		}
		n.pods[next.key()] = next
	})
	r.work.Add(task{node: after.Node})
}
