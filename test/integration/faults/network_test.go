package faults_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// network is the manager's way to the API server.
type network struct {
	mu      sync.Mutex
	fault   harness.Interceptor
	watches []context.CancelFunc
	// deaf keeps watches open, and drops what they send.
	deaf atomic.Bool
}

func (n *network) serve(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	n.mu.Lock()
	fault := n.fault
	if isWatch(r) {
		n.watches, w = append(n.watches, cancel), deafWriter{w, &n.deaf}
	}
	n.mu.Unlock()
	if r = r.WithContext(ctx); fault != nil {
		fault(w, r, apiServer)
	} else {
		apiServer.ServeHTTP(w, r)
	}
}

// set applies a fault, or none, to all later requests.
func (n *network) set(fault harness.Interceptor) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.fault = fault
}

func (n *network) cutWatches() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, cancel := range n.watches {
		cancel()
	}
	n.watches = nil
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

// missChanges changes a pool in every way between begin and end, and then requires it to be right.
func missChanges(e *harness.Env, pool string, begin, end func()) {
	e.T.Helper()
	rule, nodes := holdPool(e, pool, 5)
	forced, late := harness.NewRule(pool+"-forced", pool), harness.NewRule(pool+"-late", pool)
	e.Create(forced)
	e.AwaitTainted(pool, forced, nodes...)

	begin()
	e.SetAgent(nodes[0], yes)
	e.Relabel(nodes[1], "elsewhere")
	e.DeleteAndWait(e.Node(nodes[2]))
	replace(e, harness.NewNode(nodes[3], pool))
	forceOff(e, forced)
	e.Create(late)
	end()

	for _, rule := range []*harness.Rule{rule, late} {
		e.AwaitTainted(pool, rule, nodes[3:]...)
		awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 3, Held: 2})
	}
	e.AwaitTainted(pool, forced)
	e.AwaitReleased(nodes[1], rule)
}

func TestAPIServerRestarts(t *testing.T) {
	e := own(t)
	e.RunManager()
	missChanges(e, "restart", func() {
		e.APIServer().Kill()
		e.AwaitLog("Cannot reach the cluster")
		e.Must(e.StartAPIServer(t.Context()))
	}, func() {})
}

func TestNetworkFaults(t *testing.T) {
	e, n := own(t), &network{}
	e.RunManagerBehind(n.serve)
	stall := func() {
		n.set(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			if isWatch(r) {
				<-r.Context().Done()
			}
			panic(http.ErrAbortHandler)
		})
		n.cutWatches()
	}
	t.Run("watches are cut", func(t *testing.T) {
		missChanges(e.For(t), "cut", stall, func() { n.set(nil); n.cutWatches() })
	})
	t.Run("watches are too old to resume", func(t *testing.T) {
		var relisted sync.Map
		missChanges(e.For(t), "expired", stall, func() {
			n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if _, ok := relisted.Load(r.URL.Path); isWatch(r) && !ok {
					endWatch(w, metav1.StatusReasonExpired, http.StatusGone)
					return
				}
				relisted.Store(r.URL.Path, true)
				apiServer.ServeHTTP(w, r)
			})
			n.cutWatches()
		})
	})
	t.Run("half of all requests get 429", func(t *testing.T) {
		var requests atomic.Int64
		missChanges(e.For(t), "busy", func() {
			n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if requests.Add(1)%2 == 0 {
					apiServer.ServeHTTP(w, r)
					return
				}
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(http.StatusTooManyRequests)
			})
			n.cutWatches()
		}, func() {})
	})
	t.Run("answers to writes are lost", func(t *testing.T) {
		e := e.For(t)
		rule := harness.NewRule("lost", "lost")
		rule.Spec.MaxHeld = new(intstr.FromInt32(3))
		e.CreatePool("lost", 12)
		finish := e.RecordNodes()
		n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if isNodePatch(r) {
				apiServer.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			apiServer.ServeHTTP(w, r)
		})
		e.Create(rule)
		awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 12, Held: 3})
		e.Must(harness.Want(harness.MostTainted(finish(), rule) == 3, "maxHeld was passed"))
		for _, node := range e.Tainted("lost", rule) {
			e.AwaitEvent(node, "TaintAdded")
		}
	})
}

// pauseNextPatch holds back the manager's next write to a node, which cause brings
// about, while meanwhile runs.
func (n *network) pauseNextPatch(e *harness.Env, cause, meanwhile func()) {
	var paused atomic.Bool
	ctx, resume := context.WithCancel(e.T.Context())
	defer resume()
	n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if isNodePatch(r) && !paused.Swap(true) {
			<-ctx.Done()
		}
		apiServer.ServeHTTP(w, r)
	})
	cause()
	e.Eventually("a write is on its way", func() error { return harness.Want(paused.Load(), "none has come") })
	meanwhile()
}

func TestNodeChangesInMidWrite(t *testing.T) {
	e, n := own(t), &network{}
	e.RunManagerBehind(n.serve)
	t.Run("a break that the watch has not brought yet restarts releaseAfter", func(t *testing.T) {
		e, rule := e.For(t), harness.NewRule("settling", "settling")
		rule.Spec.ReleaseAfter = span(time.Second)
		e.Create(rule, harness.NewNode(rule.Name, rule.Name))
		e.AwaitHeld(rule.Name, rule)
		var resumed time.Time
		n.pauseNextPatch(e, func() { e.SetAgent(rule.Name, yes) }, func() {
			n.deaf.Store(true)
			e.SetAgent(rule.Name, no)
			resumed = time.Now()
			e.SetAgent(rule.Name, yes)
		})
		e.AwaitReleased(rule.Name, rule)
		e.Must(harness.Want(time.Since(resumed) >= time.Second,
			"the node was released %s after a break", time.Since(resumed)))
		n.deaf.Store(false)
		n.cutWatches()
	})

	rule := harness.NewRule("racing", "racing")
	rule.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	nodes := e.CreatePool("racing", 3)
	e.Create(rule)
	e.AwaitTainted("racing", rule, nodes...)
	finish := e.RecordNodes()
	for i, meanwhile := range []func(node string){
		func(node string) { e.SetAgent(node, no) },
		func(node string) { replace(e, harness.NewNode(node, "racing", harness.TaintOf(rule))) },
		func(node string) { e.DeleteAndWait(e.Node(node)) },
	} {
		n.pauseNextPatch(e, func() { e.SetAgent(nodes[i], yes) }, func() { meanwhile(nodes[i]) })
		if i == 1 {
			e.AwaitEvent(nodes[i], "TaintAdopted")
		}
	}
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 2, Held: 2})
	for _, node := range finish() {
		e.Must(harness.Want(harness.HasTaint(node, harness.TaintOf(rule)) || !slices.Contains(nodes, node.Name),
			"a release that was out of date reached %s", node.Name))
	}
	e.Must(harness.Want(len(e.Events(nodes[2], "RemoveTaintError")) == 0, "a deleted node was reported as a failure"))
}
