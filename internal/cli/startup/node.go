package startup

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// barWidth leaves room for a requirement's name on a terminal of 80 columns.
const barWidth = 24

const noneOnRecord = "Only a node that joins while a rule selects it and evaluations are on has one, " +
	"and an older CRD of evaluations drops the times."

// NodeReport is the command's result for one node.
type NodeReport struct {
	Node string `json:"node"`
	// Startups are oldest first. There can be two, as only some rules start again after a reboot.
	Startups []Startup `json:"startups"`
	command.Gaps
}

// Startup is a node's way from its creation or reboot to its release by all rules.
type Startup struct {
	Node      string                  `json:"node"`
	Trigger   v1alpha1.StartupTrigger `json:"trigger"`
	StartedAt time.Time               `json:"startedAt"`
	Released  bool                    `json:"released"`
	// Seconds is the time until the release, or so far.
	Seconds int64 `json:"seconds"`
	// Steps are in the order in which they passed. Under anyOf, a condition that was not needed is left out.
	Steps []Step `json:"steps"`
}

// Requirement is a condition or check of a rule.
type Requirement struct {
	Rule string                   `json:"rule"`
	Kind v1alpha1.RequirementKind `json:"kind"`
	Name string                   `json:"name"`
}

func (r Requirement) String() string { return r.Rule + ": " + r.Name }

// Step is one requirement in a start-up.
type Step struct {
	Requirement
	Passed bool `json:"passed"`
	// Waived says that the rule released the node without it, as a deadline can.
	Waived bool `json:"waived,omitempty"`
	// Seconds is the time from the start until it first passed or was waived, or so far.
	Seconds int64 `json:"seconds"`
}

func (s Step) done() bool { return s.Passed || s.Waived }

// startupsOf joins the rules whose start-ups began together.
func startupsOf(node string, rules []ruleStartup, now time.Time, since time.Duration) []Startup {
	startups := []Startup{}
	for _, rule := range rules {
		if rule.Startup == nil || since > 0 && now.Sub(rule.Startup.StartedAt.Time) > since {
			continue
		}
		start := rule.Startup.StartedAt.UTC()
		i := slices.IndexFunc(startups, func(s Startup) bool { return s.StartedAt.Equal(start) })
		if i < 0 {
			i = len(startups)
			startups = append(startups, Startup{Node: node, Trigger: rule.Startup.Trigger, StartedAt: start, Released: true})
		}
		startups[i].add(rule, now)
	}
	slices.SortFunc(startups, func(a, b Startup) int { return a.StartedAt.Compare(b.StartedAt) })
	for _, s := range startups {
		slices.SortStableFunc(s.Steps, func(a, b Step) int { return cmp.Compare(a.Seconds, b.Seconds) })
	}
	return startups
}

func (s *Startup) add(rule ruleStartup, now time.Time) {
	until := func(end *metav1.Time) int64 {
		return max(0, cmp.Or(end, &metav1.Time{Time: now}).Unix()-s.StartedAt.Unix())
	}
	released := rule.Startup.ReleasedAt != nil
	s.Released, s.Seconds = s.Released && released, max(s.Seconds, until(rule.Startup.ReleasedAt))
	anyOfMet := rule.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf &&
		slices.ContainsFunc(rule.Startup.Requirements, func(r v1alpha1.StartupRequirement) bool {
			return r.Kind == v1alpha1.RequirementCondition && r.FirstPassedAt != nil
		})
	for _, r := range rule.Startup.Requirements {
		passed := r.FirstPassedAt != nil
		waived := released && !passed
		if waived && anyOfMet && r.Kind == v1alpha1.RequirementCondition {
			continue
		}
		s.Steps = append(s.Steps, Step{
			Requirement: Requirement{rule.RuleName, r.Kind, r.Name}, Passed: passed, Waived: waived,
			Seconds: until(cmp.Or(r.FirstPassedAt, rule.Startup.ReleasedAt)),
		})
	}
}

// last returns the requirements that the node still waits for, or else those that it waited for longest.
func (s *Startup) last() []Requirement {
	var waiting, latest []Requirement
	for _, step := range s.Steps {
		if !step.done() {
			waiting = append(waiting, step.Requirement)
		} else if step.Seconds == s.Steps[len(s.Steps)-1].Seconds {
			latest = append(latest, step.Requirement)
		}
	}
	if len(waiting) > 0 {
		return waiting
	}
	return latest
}

// Render implements command.Report.
func (r *NodeReport) Render(page *screen.Page) {
	if len(r.Startups) == 0 {
		page.Text(0, "Node %s has no start-up on record. %s", r.Node, noneOnRecord)
	}
	for _, s := range r.Startups {
		began := strings.ToLower(string(s.Trigger)) + " at " + text.Moment(s.StartedAt)
		page.Heading(screen.Strong.Cell("Node "+s.Node), began)
		end := span(s.Seconds)
		axis := "0s" + strings.Repeat(" ", max(1, barWidth-len("0s")-len(end))) + end
		rows := [][]screen.Cell{screen.Row(axis, "TIME", "STEP")}
		for _, step := range s.Steps {
			label := step.String()
			if step.Waived {
				label += " (released without it)"
			}
			rows = append(rows, s.bar(label, step.Seconds, step.done()))
		}
		page.Table(2, append(rows, s.bar("release", s.Seconds, s.Released)))
	}
}

func (s *Startup) bar(label string, seconds int64, done bool) []screen.Cell {
	// Rounding up gives each step a mark. Times from a stored object can be anything, so the width is bounded.
	total := max(1, s.Seconds)
	width := int(min(barWidth, max(1, (seconds*barWidth+total-1)/total)))
	if !done {
		return []screen.Cell{screen.Warn.Cell(strings.Repeat(".", width)), {Text: span(seconds)}, {Text: label + " (not yet)"}}
	}
	return []screen.Cell{screen.Good.Cell(strings.Repeat("#", width)), {Text: span(seconds)}, {Text: label}}
}

func span(seconds int64) string { return text.Duration(time.Duration(seconds) * time.Second) }
