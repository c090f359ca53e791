package faults_test

import (
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// slowestRetry is the longest pause between two attempts to write a node.
const slowestRetry = 4 * time.Second

func TestWritesKeepFailing(t *testing.T) {
	e, n := own(t), &network{}
	e.RunManagerBehind(n.serve)
	t.Run("throttled reads of one node restart no timer", func(t *testing.T) { throttleReads(e.For(t), n) })
	t.Run("back-off holds under maxHeld", func(t *testing.T) { refuseAllUnderCap(e.For(t), n) })
	t.Run("a taint without its record counts for maxHeld", func(t *testing.T) { stripRecords(e.For(t), n) })
}

func throttleReads(e *harness.Env, n *network) {
	throttled, timed := harness.NewRule("throttled", "throttled"), harness.NewRule("timed", "timed")
	// The reads come more often than this. If each began the timer again, it would never end.
	timed.Spec.ReleaseAfter = span(slowestRetry + 2*time.Second)
	var reads atomic.Int64
	n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch {
		case r.URL.Path != "/api/v1/nodes/throttled":
			apiServer.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			reads.Add(1)
			w.WriteHeader(http.StatusTooManyRequests)
		default: // The manager must read the node to learn what became of this write.
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	e.Create(throttled, timed, harness.NewNode(throttled.Name, throttled.Name), harness.NewNode(timed.Name, timed.Name))
	e.AwaitHeld(timed.Name, timed)
	e.Eventually("a read is throttled", func() error { return harness.Want(reads.Load() > 0, "none has come") })
	before := reads.Load()
	e.SetAgent(timed.Name, yes)
	e.AwaitReleased(timed.Name, timed)
	e.Eventually("the reads go on", func() error { return harness.Want(reads.Load() > before, "none has come") })
	n.set(nil)
	e.AwaitHeld(throttled.Name, throttled)
}

func refuseAllUnderCap(e *harness.Env, n *network) {
	rule := harness.NewRule("capped", "capped")
	rule.Spec.MaxHeld = new(intstr.FromString("10%"))
	e.CreatePool(rule.Name, 100)
	var mu sync.Mutex
	patches, most := map[string]int{}, 0
	n.set(onPatch(rule.Name, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		patches[r.URL.Path]++
		most = max(most, patches[r.URL.Path])
		w.WriteHeader(http.StatusForbidden)
	}))
	start := time.Now()
	e.Create(rule)
	e.AwaitStatus(rule.Name, "failing nodes", func(s status) bool { return s.Nodes != nil && s.Nodes.Failed > 0 })
	e.Consistently("each node backs off", 2*slowestRetry, func() error {
		mu.Lock()
		defer mu.Unlock()
		// The pause doubles from 100 ms, so seven attempts come before the first full one. One more is for a sweep.
		allowed := 8 + int(time.Since(start)/slowestRetry)
		return harness.Want(most <= allowed, "one node got %d patches in %s", most, time.Since(start))
	})
	n.set(nil)
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 100, Held: 10})
}

func stripRecords(e *harness.Env, n *network) {
	rule := harness.NewRule("unrecorded", "unrecorded")
	rule.Spec.MaxHeld = new(intstr.FromInt32(2))
	e.CreatePool(rule.Name, 6)
	n.set(onPatch(rule.Name, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		var patch map[string]map[string]json.RawMessage
		_ = json.NewDecoder(r.Body).Decode(&patch)
		delete(patch["metadata"], "annotations")
		body, _ := json.Marshal(patch)
		setBody(r, body)
		apiServer.ServeHTTP(w, r)
	}))
	finish := e.RecordNodes()
	e.Create(rule)
	tainted := func() int { return len(e.Tainted(rule.Name, rule)) }
	e.Eventually("the places are taken", func() error { return harness.Want(tainted() >= 2, "%d are", tainted()) })
	e.Consistently("maxHeld holds through the retries", slowestRetry+time.Second, func() error {
		return harness.Want(tainted() == 2, "%d nodes are tainted", tainted())
	})
	n.set(nil)
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 6, Held: 2})
	most := harness.MostTainted(finish(), rule)
	e.Must(harness.Want(most == 2, "%d nodes were tainted at once", most))
}
