package nodestate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Status is the first thing that every command says about a node. The states of package gate are the detail
// behind it: people get that as a reason in words, and programs under the JSON key "state".
type Status string

// The statuses.
const (
	// Held is a node that has the taint.
	Held Status = "Held"
	// Failing is a node that does not pass, and is not tainted.
	Failing Status = "Failing"
	// Unknown is a node that is not tainted, and of which this program cannot see whether it passes.
	Unknown Status = "Unknown"
	// Released is a node that is not tainted, and passes or only waits for its turn to be tested.
	Released Status = "Released"
	// NotSelected is a node that the rule has nothing to do with.
	NotSelected Status = "NotSelected"
)

// Statuses has the one that most needs a person first.
var Statuses = []Status{Held, Failing, Unknown, Released, NotSelected}

// Words completes "the node is ...".
func (s Status) Words() string {
	return map[Status]string{
		Held: "held", Failing: "failing but not tainted", Unknown: "unknown",
		Released: "released", NotSelected: "not selected",
	}[s]
}

// Style returns the status's colour.
func (s Status) Style() screen.Style {
	return map[Status]screen.Style{Held: screen.Warn, Failing: screen.Bad, Unknown: screen.Warn, Released: screen.Good}[s]
}

// Cell returns the status in its colour, as one word.
func (s Status) Cell() screen.Cell { return s.Style().Cell(string(s)) }

// StatusOf returns the status of a node that has, or lacks, the taint on a rule's account.
func StatusOf(decided *cluster.Decided, v *gate.Verdict, held bool) Status {
	switch {
	case held:
		return Held
	case !v.Selected || v.Rule.Deleting:
		return NotSelected
	case len(v.Unmet()) == 0, v.State == gate.StateComplete:
		return Released
	case v.State == gate.StateBypassed && v.Rule.CompleteOn(decided.Node):
		return Released
	case decided.Rules.Hides(v):
		return Unknown
	case AwaitsTurn(v):
		return Released
	}
	return Failing
}

// Tally counts nodes by status.
type Tally map[Status]int

// String leaves out the statuses that no node has.
func (t Tally) String() string {
	var parts []string
	for _, status := range Statuses {
		if t[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", t[status], status.Words()))
		}
	}
	return strings.Join(parts, ", ")
}

// Group is the nodes that have the same status for the same cause.
type Group struct {
	Status Status   `json:"status"`
	Cause  string   `json:"cause"`
	Nodes  []string `json:"nodes"`
}

// Groups collects nodes by cause. The zero value is empty.
type Groups struct{ byCause map[groupKey][]string }

type groupKey struct {
	status Status
	cause  string
}

// Add puts a node into the group of its status and cause under a rule.
func (g *Groups) Add(node string, rule *Rule) {
	if g.byCause == nil {
		g.byCause = map[groupKey][]string{}
	}
	key := groupKey{rule.Status, rule.Cause()}
	g.byCause[key] = append(g.byCause[key], node)
}

// List returns the groups by status, and then with the largest first.
func (g *Groups) List() []Group {
	var groups []Group
	for key, nodes := range g.byCause {
		groups = append(groups, Group{key.status, key.cause, nodes})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(
			cmp.Compare(slices.Index(Statuses, a.Status), slices.Index(Statuses, b.Status)),
			cmp.Compare(len(b.Nodes), len(a.Nodes)),
			cmp.Compare(a.Cause, b.Cause))
	})
	return groups
}
