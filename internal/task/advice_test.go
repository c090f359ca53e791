package task

import (
	"maps"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Node "due" waits for a result. Nodes a, b and c have passed and are held, and x and y are idle and in service.
func TestWhichNodesStayAsPartners(t *testing.T) {
	for name, c := range map[string]struct {
		idlePassed time.Duration
		failedWith string
		want       []string
	}{
		"nodes that have long been idle are the reserve":    {idlePassed: time.Hour},
		"nodes that were just released are not":             {idlePassed: time.Second, want: []string{"a", "b"}},
		"the partner of a run that has only just failed is": {idlePassed: time.Hour, failedWith: "c", want: []string{"c"}},
	} {
		g := &group{planner: &planner{World: World{Ledger: NewLedger(), Now: t0}}, members: map[string]*member{}}
		add := func(node string, state gate.TestState, untainted bool) *member {
			need := &TestNeed{Untainted: untainted, TestStatus: gate.TestStatus{Spec: &v1alpha1.TestCheck{}}}
			need.State = state
			g.members[node] = &member{turn: turn[*TestNeed]{node: &Node{Name: node, UID: types.UID(node)}, need: need}}
			return g.members[node]
		}
		due := add("due", gate.TestRunning, false)
		due.busy = true
		if c.failedWith != "" {
			due.last = ended("run", "due", v1alpha1.TaskFailed, 0)
			due.last.Spec.Partner = c.failedWith
		}
		for _, node := range []string{"a", "b", "c"} {
			add(node, gate.TestPassed, false)
		}
		for _, node := range []string{"x", "y"} {
			add(node, gate.TestPassed, true)
			pass := ended(node, node, v1alpha1.TaskSucceeded, 0)
			pass.Spec.Node = node
			pass.Spec.Test = &v1alpha1.TestRun{}
			pass.Status.FinishedAt = moment(t0.Add(-c.idlePassed))
			g.Ledger.Replace(nil, Pack(pass))
		}

		keep := map[string]bool{}
		g.keep(keep)
		maps.DeleteFunc(keep, func(_ string, stays bool) bool { return !stays })
		if got := slices.Sorted(maps.Keys(keep)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v stay, want %v", name, got, c.want)
		}
	}
}
