package reporter

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestWrites runs each case with and without impersonation, since those write in different ways.
func TestWrites(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	for name, test := range map[string]func(r *rig, mode string){
		"follows-the-agent":       followsTheAgent,
		"is-silent-in-between":    isSilentInBetween,
		"heartbeats":              heartbeats,
		"keeps-transition-time":   keepsTransitionTime,
		"fixes-outside-changes":   fixesOutsideChanges,
		"yields-to-other-writers": yieldsToOtherWriters,
		"once":                    reportsOnce,
	} {
		for _, impersonate := range []bool{false, true} {
			node := fmt.Sprintf("%s-%v", name, impersonate)
			t.Run(node, func(t *testing.T) {
				t.Parallel()
				r := newRig(e.For(t), node)
				test(r, r.allow(impersonate))
			})
		}
	}
}

func impersonates(mode string) bool { return strings.HasSuffix(mode, "true") }

func followsTheAgent(r *rig, mode string) {
	r.plant("example.com/Other", corev1.ConditionFalse)
	before := r.Node(r.node)
	p := r.start(mode)
	r.await(corev1.ConditionTrue, "EndpointOK")
	r.agentCode.Store(http.StatusServiceUnavailable)
	last := r.await(corev1.ConditionFalse, "EndpointNotReady")
	r.Must(harness.Want(strings.HasPrefix(last.Message, "GET "+r.agentURL+": 503 Service Unavailable: as of"),
		"message %q", last.Message))

	p.Signal(syscall.SIGTERM)
	p.awaitExit(0)
	r.Must(harness.Want(cmp.Equal(last, r.condition()), "SIGTERM changed the condition to %+v", r.condition()))
	after := r.Node(r.node)
	after.Status.Conditions = slices.DeleteFunc(after.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == harness.AgentReady
	})
	after.ResourceVersion, after.ManagedFields = before.ResourceVersion, before.ManagedFields
	if diff := cmp.Diff(before, after); diff != "" {
		r.T.Errorf("the rest of the node (-before +after):\n%s", diff)
	}
}

func isSilentInBetween(r *rig, mode string) {
	methods := r.spy(func(*http.Request) {})
	r.agentCode.Store(http.StatusInternalServerError) // Each answer has another body.
	p := r.start(mode)
	r.await(corev1.ConditionFalse, "EndpointNotReady")
	p.awaitCount(writes, "success", 1)
	p.awaitCount(writes, "skipped", 10)
	p.awaitCount(checks, "unhealthy", 10)
	r.Must(harness.Want(len(methods()) == 2, "requests %v, want one read and one write", methods()))
}

func heartbeats(r *rig, mode string) {
	methods := r.spy(func(*http.Request) {})
	// Heartbeats do not wait for a probe.
	r.start(mode, "HEARTBEAT_PERIOD=100ms", "CHECK_INTERVAL=1h").awaitCount(writes, "success", 5)
	want := "GET PATCH PATCH PATCH PATCH PATCH"
	if impersonates(mode) {
		want = "GET PUT GET PUT GET PUT GET PUT GET PUT"
	}
	r.Must(harness.Want(strings.HasPrefix(strings.Join(methods(), " "), want), "requests %v, want %s", methods(), want))
}

func keepsTransitionTime(r *rig, mode string) {
	r.plant(r.conditionType, corev1.ConditionFalse)
	r.agentCode.Store(http.StatusServiceUnavailable)
	p := r.start(mode, "HEARTBEAT_PERIOD=100ms")
	p.awaitCount(writes, "success", 3)
	c := r.await(corev1.ConditionFalse, "EndpointNotReady")
	r.Must(harness.Want(c.LastTransitionTime.Equal(&longAgo) && c.LastHeartbeatTime.After(longAgo.Time),
		"with the same status: %+v", c))
	r.agentCode.Store(http.StatusOK)
	c = r.await(corev1.ConditionTrue, "EndpointOK")
	r.Must(harness.Want(c.LastTransitionTime.After(longAgo.Time), "with a new status: %+v", c))
}

func fixesOutsideChanges(r *rig, mode string) {
	r.plant(r.conditionType, corev1.ConditionTrue)
	r.start(mode, "HEARTBEAT_PERIOD=100ms")
	r.await(corev1.ConditionTrue, "EndpointOK")

	r.plant(r.conditionType, corev1.ConditionFalse)
	c := r.await(corev1.ConditionTrue, "EndpointOK")
	r.Must(harness.Want(c.LastTransitionTime.After(longAgo.Time), "the status moved, but not its time: %+v", c))

	// Now other conditions, alike in all but their type, take every place that the reporter's could have had.
	others := []corev1.NodeCondition{c, c, c}
	for i := range others {
		others[i].Type = corev1.NodeConditionType(fmt.Sprint("example.com/Other", i))
	}
	node := r.Node(r.node)
	node.ResourceVersion, node.Status.Conditions = "", others
	r.Must(r.Client.Status().Update(r.T.Context(), node))
	r.await(corev1.ConditionTrue, "EndpointOK")
	got := r.Node(r.node).Status.Conditions
	got = slices.DeleteFunc(got, func(c corev1.NodeCondition) bool { return c.Type == harness.AgentReady })
	r.Must(harness.Want(cmp.Equal(others, got), "the other conditions are now %+v", got))
}

func yieldsToOtherWriters(r *rig, mode string) {
	var raced atomic.Bool
	r.spy(func(request *http.Request) {
		if request.Method != http.MethodGet && !raced.Swap(true) {
			other := testcluster.Condition("example.com/Other", corev1.ConditionTrue)
			if err := r.SetConditions(context.Background(), r.node, other); err != nil {
				r.T.Error(err)
			}
		}
	})
	p := r.start(mode)
	r.await(corev1.ConditionTrue, "EndpointOK")
	conditions := r.Node(r.node).Status.Conditions
	r.Must(harness.Want(len(conditions) == 3 && !strings.Contains(p.Log(), "Cannot write"),
		"conditions %+v", conditions))
}

func reportsOnce(r *rig, mode string) {
	// A node may have no condition at all.
	node := r.Node(r.node)
	node.Status.Conditions = nil
	r.Must(r.Client.Status().Update(r.T.Context(), node))

	r.start(mode, "REPORT_ONCE=true", "SUCCESS_THRESHOLD=3").awaitExit(0)
	r.Must(harness.Want(r.condition().Status == corev1.ConditionTrue, "condition %+v", r.condition()))
	r.start(mode, "REPORT_ONCE=true", "CHECK_ENDPOINT=", `CHECK_EXEC=["/no/such/program"]`).awaitExit(3)
	r.Must(harness.Want(r.condition().Reason == "EndpointConnectionError", "condition %+v", r.condition()))
}
