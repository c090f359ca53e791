package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Repair is a held node that surely fails, with its next step.
type Repair struct {
	Node  string           `json:"node"`
	State gate.RepairState `json:"state"`
	// Action is empty if no step is left.
	Action v1alpha1.TaskAction `json:"action,omitempty"`
	// Obstacle and Why are set if more than time and a place is in the step's way.
	Obstacle cluster.Obstacle `json:"obstacle,omitempty"`
	Why      string           `json:"why,omitempty"`
}

// planRepairs leaves aside the timers, the places and the limit of the budget: those only delay a step.
func (p *planner) planRepairs(weigher *cluster.Weigher, rule *Rule, survey *cluster.Survey) {
	if rule.Nodes == nil || rule.settled.Spec.Repair == nil || !rule.settled.MakesRequests() {
		return
	}
	budget := task.BudgetOf(rule.settled, rule.applied.Status.Replacements, survey.Now)
	budget.Limit = math.MaxInt32
	repairs := survey.Repairs(rule.settled)
	repairs.InRepair = nil
	for i := range survey.Nodes {
		status := verdictOf(&survey.Nodes[i], rule.settled).Repair
		if status.State == "" {
			continue
		}
		repair := Repair{Node: survey.Nodes[i].Node.Name, State: status.State, Action: status.Action}
		if repair.toCome() {
			objection, err := weigher.Weigh(&survey.Nodes[i], rule.settled, budget, repairs)
			if err != nil {
				p.report.Miss("could not see which nodes would be repaired: %v", err)
				objection.Obstacle = cluster.ObstacleUnknown
			}
			repair.Obstacle = objection.Obstacle
			repair.Why = objection.Why
		}
		rule.Nodes.Repairs = append(rule.Nodes.Repairs, repair)
	}
}

func (r Repair) toCome() bool {
	return r.Action != "" && (r.State == gate.RepairWaiting || r.State == gate.RepairWanted)
}

// repairLine is the words for some nodes.
type repairLine struct {
	label screen.Cell
	note  string
}

func (r Repair) line(spec *v1alpha1.Repair) repairLine {
	switch {
	case r.State == gate.RepairRequested || r.State == gate.RepairRecovering:
		return repairLine{label(screen.Normal, "Note"), " in repair already"}
	case !r.toCome():
		return repairLine{label(screen.Warn, "Note"), " with no step of repair left"}
	case r.Obstacle == cluster.ObstacleUnknown:
		return repairLine{label(screen.Warn, "Unknown"), " failing, and perhaps repaired"}
	case r.Obstacle == cluster.ObstacleWork:
		return repairLine{label(screen.Warn, "Waits"), " to " + cluster.Verb(r.Action) + ", until the work there has ended"}
	case r.Obstacle != "":
		return repairLine{label(screen.Normal, "Spares"), " failing, because " + r.Why}
	}
	note := " after " + text.Duration(spec.AfterOrDefault()) + " of failing, as far as maxConcurrent"
	if r.Action == v1alpha1.TaskActionReboot {
		return repairLine{label(screen.Bad, "Reboots"), note + " allows"}
	}
	return repairLine{label(screen.Bad, "Replaces"), note + " and maxReplacements allow"}
}

func (r *Rule) renderRepairs(page *screen.Page) {
	byLine := map[repairLine][]string{}
	for _, repair := range r.Nodes.Repairs {
		line := repair.line(r.written.Spec.Repair)
		byLine[line] = append(byLine[line], repair.Node)
	}
	lines := slices.SortedFunc(maps.Keys(byLine), func(a, b repairLine) int {
		return cmp.Or(cmp.Compare(a.label.Text, b.label.Text), cmp.Compare(a.note, b.note))
	})
	for _, line := range lines {
		nodeLine(page, line.label, byLine[line], line.note)
	}
}
