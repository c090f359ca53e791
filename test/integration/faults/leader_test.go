package faults_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// replica is a manager whose writes to nodes and rules are counted.
type replica struct {
	*testcluster.Manager
	writes atomic.Int64
	// deaf keeps it from hearing of changes to rules.
	deaf atomic.Bool
}

// deafWriter drops what a watch sends.
type deafWriter struct {
	http.ResponseWriter
	deaf *atomic.Bool
}

func (w deafWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w deafWriter) Write(data []byte) (int, error) {
	if w.deaf.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

// runReplica returns once the replica is ready, which a standby is too.
func runReplica(e *harness.Env, leaseDuration string) *replica {
	r := &replica{}
	r.Manager = e.RunManagerBehind(func(w http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		ofRules := strings.Contains(request.URL.Path, v1alpha1.Resource)
		if isNodePatch(request) || ofRules && request.Method != http.MethodGet {
			r.writes.Add(1)
		}
		if ofRules && isWatch(request) {
			w = deafWriter{w, &r.deaf}
		}
		apiServer.ServeHTTP(w, request)
	}, harness.Elect("--leader-elect-lease-duration="+leaseDuration)...)
	return r
}

func TestLeaderIsReplaced(t *testing.T) {
	e := own(t)
	// No test waits this lease out, so a hand-over shows that it was given up.
	const endless, short = "1h", "12s"
	stopped := runReplica(e, endless)
	rule, nodes := holdPool(e, "elect", 4)
	killed := runReplica(e, short)
	e.SetAgent(nodes[0], yes)
	e.AwaitReleased(nodes[0], rule)
	e.AwaitMetric("node_readiness_leader", nil, 0)
	e.Must(harness.Want(killed.writes.Load() == 0, "a standby wrote"))
	stopped.Stop()
	e.Must(harness.Want(stopped.ExitCode() == 0, "a stopped leader exited with %d", stopped.ExitCode()))
	e.SetAgent(nodes[1], yes)
	e.AwaitReleased(nodes[1], rule)

	frozen := runReplica(e, short)
	killed.Kill()
	e.SetAgent(nodes[2], yes)
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 4, Held: 1})

	// When it wakes, it has the old rule and the new nodes, whose taints it would lift.
	runReplica(e, endless)
	frozen.Signal(syscall.SIGSTOP)
	frozen.deaf.Store(true)
	e.Update(rule, func() { rule.Spec.Conditions[0].Type = "example.com/Never" })
	awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 4, Held: 4})
	before := frozen.writes.Load()
	frozen.Signal(syscall.SIGCONT)
	e.Must(harness.Want(frozen.ExitCode() == 1, "a replaced leader exited with %d", frozen.ExitCode()))
	e.Must(harness.Want(frozen.writes.Load() == before,
		"a replaced leader wrote %d times", frozen.writes.Load()-before))
	e.AwaitTainted("elect", rule, nodes...)
}
