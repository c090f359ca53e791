package explain

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// NodeReport is the result of explain node.
type NodeReport struct {
	Name   string           `json:"name"`
	Status nodestate.Status `json:"status"`
	Reason string           `json:"reason,omitempty"`
	State  gate.State       `json:"state"`
	Held   bool             `json:"held"`
	Rules  []NodeRule       `json:"rules"`
	// Unavailable says why the node takes no pods, whatever the rules do.
	Unavailable []Unavailable `json:"unavailable,omitempty"`
	// RebootRequested and ReplacementRequested have the reason, while the node has that condition.
	RebootRequested      string `json:"rebootRequested,omitempty"`
	ReplacementRequested string `json:"replacementRequested,omitempty"`
	// OtherRules do not select the node.
	OtherRules  []string     `json:"otherRules,omitempty"`
	OtherTaints []OtherTaint `json:"otherTaints,omitempty"`
	Problems    []string     `json:"problems,omitempty"`
	command.Gaps

	now time.Time
}

// NodeRule is one rule's view of the node.
type NodeRule struct {
	nodestate.Rule
	Requirements []Requirement `json:"requirements"`
	// Obstacle is what keeps the next step of a repair from being requested, if more than time does.
	Obstacle  cluster.Obstacle `json:"obstacle,omitempty"`
	NextSteps []Step           `json:"nextSteps,omitempty"`
}

// Requirement sets what a rule wants beside what was seen.
type Requirement struct {
	Kind    v1alpha1.RequirementKind `json:"kind"`
	Name    string                   `json:"name"`
	Outcome gate.Outcome             `json:"outcome"`
	Wanted  string                   `json:"wanted"`
	Seen    string                   `json:"seen"`
	Test    *Test                    `json:"test,omitempty"`
}

// OtherTaint is a taint that no rule holds.
type OtherTaint struct {
	Taint   string `json:"taint"`
	Meaning string `json:"meaning"`
}

// stateUnknown is the state of a node whose rules may not be read.
const stateUnknown gate.State = "Unknown"

func explainNode(ctx context.Context, client *cluster.Client, name string) (*NodeReport, error) {
	node, err := client.Node(ctx, name)
	if err != nil {
		return nil, err
	}
	report := &NodeReport{Name: name, Rules: []NodeRule{}}
	rules, hidden, err := readRules(ctx, client, &report.Gaps)
	if err != nil {
		return nil, err
	}
	client.ReadFactsOf(ctx, rules, node)
	for _, rule := range rules.Compiled {
		if !rule.Selects(node) {
			report.OtherRules = append(report.OtherRules, rule.Name)
		}
	}
	report.Unseen, report.now = append(report.Unseen, rules.Unseen()...), client.Now()
	decided := rules.Decide(node, report.now)
	survey := report.widen(ctx, client, &decided)
	state := nodestate.Of(&decided)
	if hidden {
		state.State, state.Reason, state.Rules = stateUnknown, "", nil
		if !state.Held {
			state.Status = nodestate.Unknown
		}
	}
	report.fill(decided.Rules, &decided, &state)
	weigher := client.Weigher(ctx, name)
	tasks := sync.OnceValues(func() ([]*task.Task, error) { return client.NodeTasks(ctx, name) })
	for i := range report.Rules {
		rule := &report.Rules[i]
		rule.NextSteps = slices.Concat(rule.NextSteps, partnerSteps(survey, &decided, rule),
			report.explainReplacement(weigher, &decided, rule), report.explainRepair(weigher, survey, &decided, rule))
		report.readOutputs(tasks, node, rule)
	}
	for _, taint := range node.Spec.Taints {
		if len(state.Holders(taint)) == 0 {
			other := OtherTaint{taint.ToString(), meaningOf(node, taint, hidden)}
			report.OtherTaints = append(report.OtherTaints, other)
		}
	}
	return report, nil
}

// widen decides again among all nodes, if this one's pairing or repair depends on them. Otherwise it returns nil.
func (r *NodeReport) widen(ctx context.Context, client *cluster.Client, decided *cluster.Decided) *cluster.Survey {
	awaitsRepair := slices.ContainsFunc(decided.Plan.Verdicts, func(v gate.Verdict) bool {
		return v.Repair.State == gate.RepairWaiting || v.Repair.State == gate.RepairWanted
	})
	if !awaitsRepair && !decided.AwaitsPairing() {
		return nil
	}
	rules := *decided.Rules
	survey, err := client.Survey(ctx, &rules, "")
	if err != nil {
		r.Miss("could not see the other nodes, on which this one's partner or repair depends: %v", err)
		return nil
	}
	if i := slices.IndexFunc(survey.Nodes, func(d cluster.Decided) bool { return d.Node.UID == decided.Node.UID }); i >= 0 {
		*decided = survey.Nodes[i]
	}
	return survey
}

func (r *NodeReport) fill(rules *cluster.Rules, decided *cluster.Decided, state *nodestate.Node) {
	r.Status, r.Reason, r.State, r.Held = state.Status, state.Reason, state.State, state.Held
	r.Unavailable = unavailable(decided.Node)
	r.RebootRequested = state.RebootRequested
	r.ReplacementRequested = state.ReplacementRequested
	for _, rule := range state.Rules {
		if rule.State == gate.StateUnselected {
			continue
		}
		r.Rules = append(r.Rules, NodeRule{
			Rule:         rule,
			Requirements: requirements(decided, rule.Verdict),
			NextSteps:    nextSteps(rules, decided.Node, &rule),
		})
		r.OtherRules = slices.DeleteFunc(r.OtherRules, func(name string) bool { return name == rule.Name })
	}
	if value, pending := decided.Node.Annotations[v1alpha1.RecheckAnnotation]; pending {
		r.Problems = append(r.Problems, "the controller has not started the recheck of "+
			text.Plain(value, reasonLimit)+" yet; this shows the node as it will be then")
	}
	if _, left := nodewrite.Split(decided.Node.Annotations, decided.Plan.Annotations); len(left) > 0 {
		r.Problems = append(r.Problems, "the node's annotations are too large for the controller to add its own, so it "+
			"may know more than is shown here, and replaces no such node: remove or shorten a large annotation")
	}
	if fault := decided.Plan.Bypass.Fault; fault != "" {
		r.Problems = append(r.Problems, fault)
	}
	if fault := decided.Plan.RecordFault; fault != nil {
		r.Problems = append(r.Problems, fault.Error()+"; the controller ignores it, and adopts the taints again")
	}
}

// Render implements command.Report.
func (r *NodeReport) Render(page *screen.Page) {
	page.Text(0, "%s", r.headline())
	if r.RebootRequested != "" {
		page.Item(0, screen.Warn.Cell("Reboot requested:"), "%s", r.RebootRequested)
	}
	if r.ReplacementRequested != "" {
		page.Item(0, screen.Bad.Cell("Replacement requested:"), "%s", r.ReplacementRequested)
	}
	for _, cause := range r.Unavailable {
		page.Item(0, screen.Warn.Cell(cause.Reason+":"), "%s", cause.Message)
	}
	for _, problem := range r.Problems {
		page.Item(0, screen.Bad.Cell("Problem:"), "%s", problem)
	}
	for i := range r.Rules {
		r.Rules[i].render(page, r.now)
	}
	if len(r.OtherTaints) > 0 {
		page.Heading(screen.Strong.Cell("Other taints"), "")
	}
	for _, taint := range r.OtherTaints {
		page.Line(2, screen.Warn.Cell(taint.Taint))
		page.Text(4, "%s", taint.Meaning)
	}
	if len(r.OtherRules) > 0 {
		page.Blank()
		page.Text(0, "Not selected by %s.", page.List(r.OtherRules))
	}
}

func (r *NodeReport) headline() string {
	var names []string
	for _, rule := range r.Rules {
		if rule.Status == r.Status {
			names = append(names, rule.Name)
		}
	}
	node, rules := "Node "+r.Name, strings.Join(names, ", ")
	switch {
	case r.State == stateUnknown && r.Held:
		return node + " has a readiness taint."
	case r.State == stateUnknown:
		return node + " has no readiness taint."
	case r.Held && len(names) == 0:
		return node + " is held by a readiness taint that no rule manages."
	case r.Held:
		return node + " is held by " + rules + "."
	case r.Status == nodestate.Failing:
		return node + " is failing " + rules + ", but is not tainted."
	case r.Status == nodestate.Unknown:
		return node + " is not tainted, but it is unknown whether it passes " + rules + "."
	case r.Status == nodestate.Released:
		return node + " is released."
	}
	return node + " is not selected by any rule."
}

var outcomes = map[gate.Outcome]screen.Cell{
	gate.Pass: screen.Good.Cell("ok  "), gate.Fail: screen.Bad.Cell("FAIL"), gate.Unknown: screen.Warn.Cell("??  "),
}

func (r *Requirement) mark() screen.Cell {
	if r.Outcome == gate.Fail && r.Test != nil && r.Test.State.Due() {
		return screen.Warn.Cell("due ")
	}
	return outcomes[r.Outcome]
}

func (r *NodeRule) render(page *screen.Page, now time.Time) {
	title, summary := r.Status.Style().Cell(r.Name+": "+r.Status.Words()), r.Taint+", deleted"
	if !r.HeldSince.IsZero() {
		title.Text += " for " + screen.Span(now.Sub(r.HeldSince))
	}
	if r.Verdict != nil {
		summary = nodestate.Summary(r.Verdict.Rule)
	}
	page.Heading(title, "")
	page.Text(2, "%s", summary)
	if note := r.Note(); note != "" {
		page.Text(2, "%s.", strings.ToUpper(note[:1])+note[1:])
	}
	if r.Verdict != nil && r.Verdict.Rule.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf {
		page.Text(2, "Any one of the conditions is enough.")
	}
	if q := r.Quarantine; q.Active() {
		page.Item(2, outcomes[gate.Fail], "in quarantine since %s, because %s", text.Moment(q.Since), q.Cause)
	}
	for _, requirement := range r.Requirements {
		kind := strings.ToLower(string(requirement.Kind))
		page.Item(2, requirement.mark(), "%s %s", kind, requirement.Name)
		page.Item(7, screen.Normal.Cell("wanted"), "%s", requirement.Wanted)
		page.Item(7, screen.Normal.Cell("seen  "), "%s", requirement.Seen)
		if requirement.Test != nil {
			requirement.Test.renderRuns(page)
			requirement.renderOutput(page)
		}
	}
	for _, step := range r.NextSteps {
		page.Item(2, screen.Strong.Cell("Next"), "%s", step.Advice)
		if step.Command != "" {
			page.Line(7, screen.Normal.Cell(step.Command))
		}
	}
}
