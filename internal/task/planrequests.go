package task

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Spared says why a rule does not make a request.
type Spared struct {
	NodeUID types.UID
	Rule    string
	Action  v1alpha1.TaskAction
	// Repair says that it is a step of one.
	Repair bool
	Why    string
}

// requests is the planner's working state for reboots and replacements.
type requests struct {
	*planner
	// A task pays when it makes its request. Until then its share is set aside in these copies.
	budgets  map[types.UID]*Budget
	inRepair map[types.UID]int
	// active has the task that a rule still stands behind. A node has one at a time.
	active map[*Node]*Task
}

func (p *planner) planRequests() {
	r := requests{p, map[types.UID]*Budget{}, map[types.UID]int{}, map[*Node]*Task{}}
	for rule, budget := range p.Budgets {
		r.budgets[rule] = budget.DeepCopy()
	}
	tasks := slices.DeleteFunc(slices.Clone(p.Active), func(t *Task) bool { return t.Spec.Test != nil })
	var line []turn[*RequestNeed]
	for _, node := range p.Nodes {
		line = append(line, r.lineUp(node, tasks)...)
	}
	slices.SortStableFunc(line, longestFirst)
	for _, next := range line {
		if r.active[next.node] == nil && r.admit(next.node, next.need) {
			delete(p.plan.Spared, next.node.Name)
			r.active[next.node] = p.newRequest(next.node, next.need)
			p.create(r.active[next.node])
		}
	}
	for _, node := range p.Nodes {
		for _, action := range node.Marked {
			if !r.stands(node, action) {
				p.plan.Withdraw[node.Name] = append(p.plan.Withdraw[node.Name], action)
			}
		}
	}
}

// lineUp counts what a node has under way, and returns its needs that lack a task.
func (r requests) lineUp(node *Node, tasks []*Task) (line []turn[*RequestNeed]) {
	for i := 0; len(node.Requests) > 0 && i < len(tasks); i++ {
		if node.RequestOf(tasks[i]) != nil && r.makesRequests(tasks[i].Spec.RuleUID) {
			r.active[node] = tasks[i]
		}
	}
	for i := range node.Requests {
		need, active := &node.Requests[i], r.active[node]
		rule := need.Rule.UID
		hasTask := active != nil && active.Spec.RuleUID == rule
		if need.Repair.TakesPlace || hasTask && need.Repair.State == gate.RepairWanted {
			r.inRepair[rule]++
		}
		switch {
		case need.Answer == gate.RequestNone || r.budgets[rule] == nil:
		case active == nil && slices.Contains(r.MayRequest, need.Rule):
			line = append(line, turn[*RequestNeed]{node, need, r.inLineSince(node, need)})
		case hasTask:
			Charge(r.budgets[rule], node, need, r.Ledger, r.Now)
		}
	}
	return line
}

// makesRequests is false for a rule that has just let go, whose need stays until the node is written. Another rule must
// take its request over at once, or that would be withdrawn.
func (r requests) makesRequests(uid types.UID) bool {
	return slices.ContainsFunc(r.Rules, func(rule *gate.Rule) bool { return rule.UID == uid && rule.MakesRequests() })
}

// inLineSince sends a node whose request could not be made to the back, so that it holds up no other repair.
func (r requests) inLineSince(node *Node, need *RequestNeed) time.Time {
	since := need.HeldSince
	for _, t := range r.Ledger.inPhase(node.Name, v1alpha1.TaskCanceled) {
		if t.Spec.Step > 0 && t.Status.Reason == v1alpha1.TaskVetoed {
			since = latest(since, EndedAt(t))
		}
	}
	return since
}

// admit says whether a node gets a task, and if so sets its share aside.
func (r requests) admit(node *Node, need *RequestNeed) bool {
	rule := need.Rule
	if node.Stands(need, r.budgets[rule.UID]) {
		return true // The request stands, and lacks only its task.
	}
	if !r.ripe(node, need) {
		return false
	}
	why := Objection(node, need, r.Work(node, rule))
	if why == "" && rule.Spec.Repair != nil {
		if fleet := r.Fleets[rule.UID]; fleet.Paused() || r.inRepair[rule.UID] >= fleet.Places(rule) {
			return false // The rule's status tells of a pause, and to wait for a place is normal.
		} else if !fleet.Proven {
			why = Unproven
		}
	}
	if why == "" {
		why = Charge(r.budgets[rule.UID], node, need, r.Ledger, r.Now)
	}
	if why != "" {
		r.plan.Spared[node.Name] = Spared{node.UID, rule.Name, need.Action, rule.Spec.Repair != nil, why}
		return false
	}
	r.inRepair[rule.UID]++
	return true
}

// ripe says that a request is due, and waits for nothing that ends by itself.
func (r requests) ripe(node *Node, need *RequestNeed) bool {
	mayNotDelete := need.Action == v1alpha1.TaskActionReplace && node.HasClaim && !r.MayDeleteClaims
	if need.Answer != gate.RequestWanted || node.HasOtherRequest(need) || mayNotDelete {
		return false
	}
	if need.Test != nil && node.NewlyConfirmed(need.Test, r.Ledger) {
		return false // The task is to have that in its cause.
	}
	return r.hasCome(node.NotBefore(need, r.WatchingSince))
}

// Objection says what on a node keeps a request from being made, if anything does.
func Objection(node *Node, need *RequestNeed, work string) string {
	namesBoot := node.BootID != "" && len(validation.IsValidLabelValue(node.BootID)) == 0
	switch {
	case work != "":
		return "the node has work: " + work
	case node.Veto != "":
		return "the node " + node.Veto
	case need.Action == v1alpha1.TaskActionReboot && !namesBoot:
		return "the node reports no boot ID by which its reboot could be told"
	}
	return ""
}

func (r requests) stands(node *Node, action v1alpha1.TaskAction) bool {
	return slices.ContainsFunc(node.Requests, func(need RequestNeed) bool {
		return need.Action == action && node.Stands(&need, r.budgets[need.Rule.UID])
	})
}

func (p *planner) newRequest(node *Node, need *RequestNeed) *Task {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s", node.UID, need.Rule.UID))
	name, earlier := fmt.Sprintf("%s-%x", strings.ToLower(string(need.Action)), sum[:8]), int32(0)
	for slices.ContainsFunc(p.Ledger.OnNode(node.Name), func(t *Task) bool { return t.Name == numbered(name, earlier) }) {
		earlier++
	}
	t := newTask(numbered(name, earlier), need.Action, node, need.Rule, need.HeldSince)
	t.Spec.HeldFor = need.HeldFor
	t.Spec.Step = need.Repair.Step
	t.Status.Cause = text.Plain(need.Why, record.FailureLimit)
	if need.Test != nil {
		t.Spec.Check = need.Test.Check
		t.Status.Cause += "; " + Evidence(need.Test.Entry)
	}
	return t
}

// Evidence says whether a test's failure is known to be the node's own.
func Evidence(entry record.TestEntry) string {
	if entry.ConfirmedBy == "" {
		return "no other node of its machine type has passed since"
	}
	return "node " + entry.ConfirmedBy + ", of the same machine type, has passed since"
}
