package faults_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// onPatch stands in for an admission webhook that acts on the manager's writes to the
// nodes whose names begin with the prefix.
func onPatch(prefix string, admit harness.Interceptor) harness.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if isNodePatch(r) && strings.HasPrefix(path.Base(r.URL.Path), prefix) {
			admit(w, r, apiServer)
		} else {
			apiServer.ServeHTTP(w, r)
		}
	}
}

// setBody replaces the body of a request on its way.
func setBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}

func answer(code int) harness.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
}

func TestTroubleWithAdmission(t *testing.T) {
	e, n := own(t), &network{}
	const lease = 9 * time.Second
	e.RunManagerBehind(n.serve, harness.Elect("--leader-elect-lease-duration="+lease.String())...)
	oneFails := v1alpha1.NodeCounts{Matched: 1, Failed: 1}

	t.Run("it strips the taint", func(t *testing.T) {
		e, rule := e.For(t), harness.NewRule("stripped", "stripped")
		var patches atomic.Int64
		n.set(onPatch(rule.Name, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			patches.Add(1)
			var patch map[string]json.RawMessage
			_ = json.NewDecoder(r.Body).Decode(&patch)
			setBody(r, []byte(`{"metadata":`+string(patch["metadata"])+"}"))
			apiServer.ServeHTTP(w, r)
		}))
		start := time.Now()
		e.Create(rule, harness.NewNode(rule.Name, rule.Name))
		awaitFailure(e, rule, oneFails, "AddTaintError", "undid the change")
		e.Must(harness.Want(patches.Load() <= 1+int64(time.Since(start).Seconds()),
			"%d patches in %s are a loop", patches.Load(), time.Since(start)))
		n.set(nil)
		e.AwaitHeld(rule.Name, rule)
	})
	t.Run("it always answers with a conflict", func(t *testing.T) {
		e, rule := e.For(t), harness.NewRule("conflict", "conflict")
		n.set(onPatch(rule.Name, answer(http.StatusConflict)))
		e.Create(rule, harness.NewNode(rule.Name, rule.Name))
		awaitFailure(e, rule, oneFails, "AddTaintError", "conflict")
	})
	t.Run("it takes longer than the lease", func(t *testing.T) {
		e, rule := e.For(t), harness.NewRule("slow", "slow")
		n.set(onPatch(rule.Name, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			body, _ := io.ReadAll(r.Body) // Only then does the server notice a client that gives up.
			setBody(r, body)
			time.Sleep(lease)
			apiServer.ServeHTTP(w, r)
		}))
		e.Create(rule, harness.NewNode(rule.Name, rule.Name))
		e.AwaitHeld(rule.Name, rule)
	})
	t.Run("it fails on the node with the last place", func(t *testing.T) {
		e, rule := e.For(t), harness.NewRule("place", "place")
		rule.Spec.MaxHeld = new(intstr.FromInt32(1))
		nodes := e.CreatePool(rule.Name, 2)
		n.set(onPatch(nodes[0], answer(http.StatusInternalServerError)))
		e.SetAgent(nodes[1], yes)
		e.Create(rule)
		awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 2, Failed: 1})
		e.SetAgent(nodes[1], no)
		e.AwaitHeld(nodes[1], rule)
	})
}
