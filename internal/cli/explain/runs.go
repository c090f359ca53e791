package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Partner is the other node of one run of a pair.
type Partner struct {
	Node  string             `json:"node"`
	Phase v1alpha1.TaskPhase `json:"phase"`
	Task  string             `json:"task"`
}

// Retest is the next run under retest.every.
type Retest struct {
	State     gate.TestState      `json:"state"`
	Freshness nodestate.Freshness `json:"freshness"`
	// LastPass and DueAt are zero for a node that has never passed. Its retest is due at once.
	LastPass time.Time `json:"lastPass,omitzero"`
	DueAt    time.Time `json:"dueAt,omitzero"`
	// WaitsUntil completes "it starts once ...".
	WaitsUntil string `json:"waitsUntil,omitempty"`
}

var phaseWords = map[v1alpha1.TaskPhase]string{
	v1alpha1.TaskPending: "starting", v1alpha1.TaskRunning: "running",
	v1alpha1.TaskSucceeded: "passed", v1alpha1.TaskFailed: "failed",
}

// addRuns takes the numbers and the partners from the tasks that the decision has read.
func (t *Test) addRuns(decided *cluster.Decided, rule *gate.Rule, check string) {
	ledger := decided.Rules.Facts.Ledger()
	if ledger == nil {
		return
	}
	for _, run := range slices.SortedFunc(slices.Values(ledger.OnNode(decided.Node.Name)), cluster.ByTime) {
		own := run.Spec.NodeUID == decided.Node.UID && run.Spec.RuleUID == rule.UID && run.Spec.Check == check
		if !own || run.Spec.Test == nil || run.Status.Phase == v1alpha1.TaskCanceled {
			continue
		}
		if run.Spec.Partner != "" {
			t.Partners = append(t.Partners, Partner{run.Spec.Partner, run.Status.Phase, run.Name})
		}
		if run.Status.Phase.Finished() || len(run.Status.Measurements) > 0 {
			t.Numbers = run.Status.Measurements
			t.Ranks = ranksOf(run)
		}
	}
}

// ranksOf returns the nodes of a pair by rank, and nil for a test of one node.
func ranksOf(run *task.Task) []string {
	switch {
	case run.Spec.Partner == "":
		return nil
	case task.SeenFromPartner(run):
		return []string{run.Spec.Partner, run.Spec.Node}
	}
	return []string{run.Spec.Node, run.Spec.Partner}
}

func retestOf(rules *cluster.Rules, rule *gate.Rule, test *gate.TestStatus) *Retest {
	if test.Retest == nil {
		return nil
	}
	r := &Retest{
		State: test.Retest.State, Freshness: nodestate.FreshnessOf(rules, rule, test),
		LastPass: test.Retest.LastPass, DueAt: test.Retest.DueAt,
	}
	switch r.State {
	case gate.TestQueued:
		r.WaitsUntil = "it has its turn: retests take at most half of maxConcurrent, the oldest pass first"
	case gate.TestWaiting, gate.TestNotDue:
		r.WaitsUntil = test.Obstacle
	}
	return r
}

func (r *Retest) String() string {
	words := r.Freshness.Words()
	if !r.LastPass.IsZero() {
		words += ", last passed at " + text.Moment(r.LastPass)
	}
	switch {
	case r.State.UnderWay():
		return words + "; a retest is " + strings.ToLower(string(r.State)) + ", and makes way for any work"
	case r.State == gate.TestNotDue:
		words += "; the next is due at " + text.Moment(r.DueAt)
	default:
		words += "; a retest is due"
	}
	if r.WaitsUntil != "" {
		words += ", and starts once " + r.WaitsUntil
	}
	return words
}

func (t *Test) renderRuns(page *screen.Page) {
	line := func(label, words string) { page.Item(7, screen.Normal.Cell(fmt.Sprintf("%-6s", label)), "%s", words) }
	for _, number := range t.Numbers {
		words := number.String()
		if rank := int(number.Rank); rank >= 0 && rank < len(t.Ranks) {
			words += ", on node " + t.Ranks[rank]
		}
		line("number", words)
	}
	var partners []string
	for _, partner := range slices.Backward(t.Partners) {
		partners = append(partners, fmt.Sprintf("%s (%s)", partner.Node, cmp.Or(phaseWords[partner.Phase], "unknown")))
	}
	if len(partners) > 0 {
		line("paired", "with "+page.List(partners))
	}
	if t.Retest != nil {
		line("retest", t.Retest.String())
	}
}

// partnerSteps names the nodes for whose sake one that has passed stays held. The survey may be nil.
func partnerSteps(survey *cluster.Survey, decided *cluster.Decided, rule *NodeRule) []Step {
	if rule.State != gate.StateSettling || nodestate.PartnerTest(rule.Verdict) == nil {
		return nil
	}
	test := nodestate.PartnerTest(rule.Verdict)
	group := task.GroupOf(decided.Node.Labels, test.Spec)
	isDue := func(other gate.TestStatus) bool { return other.Check == test.Check && other.State.Due() }
	var due []string
	for i := 0; survey != nil && i < len(survey.Nodes); i++ {
		other := &survey.Nodes[i]
		v := gate.VerdictOf(other.Plan.Verdicts, rule.Verdict.Rule.UID)
		if v != nil && slices.ContainsFunc(v.Tests, isDue) && task.GroupOf(other.Node.Labels, test.Spec) == group {
			due = append(due, other.Node.Name)
		}
	}
	advice := "The node is released once it is not needed, and at " + text.Moment(test.StaysUntil) + " at the latest."
	if len(due) > 0 {
		advice = "Test " + test.Check + " is still due on " + screen.Few(due) + ". " + advice
	}
	return []Step{{Advice: advice}}
}
