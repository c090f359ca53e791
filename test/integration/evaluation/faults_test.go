package evaluation_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// testFaults has writes of evaluations hang, and then lose their answers. It needs a cluster with no manager.
func testFaults(e env) {
	var hanging atomic.Int64
	resume := make(chan struct{})
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.Method != http.MethodPut || !strings.HasSuffix(r.URL.Path, v1alpha1.EvaluationResource+"/faults/status") {
			apiServer.ServeHTTP(w, r)
			return
		}
		hanging.Add(1)
		select {
		case <-resume:
		case <-e.T.Context().Done():
		}
		apiServer.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "the answer is lost", http.StatusBadGateway)
	}, enable)
	rule := newRule("faults")
	node := e.join(rule).Name
	e.Eventually("a write hangs", func() error { return harness.Want(hanging.Load() > 0, "none does") })
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)

	close(resume)
	e.awaitHistory(node, "TaintAdded", "TaintRemoved")
	e.SetAgent(node, no)
	e.awaitHistory(node, "TaintAdded", "TaintRemoved", "TaintAdded")
	e.Consistently("a write that took place is not repeated", lull, func() error {
		return harness.Want(hanging.Load() <= 4, "%d writes were sent", hanging.Load())
	})
	e.awaitHistory(node, "TaintAdded", "TaintRemoved", "TaintAdded")
	equal(e, "times that the log tells of it", 1, strings.Count(e.Manager.Log(), "cannot be written for now"))
}
