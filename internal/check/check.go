// Package check has one file for each kind of check: what it watches, how it judges a
// node, what it wants, and what to try when it fails. The Store runs the watches. It
// watches only what rules need, for only as long as they need it, and keeps only the
// fields that checks read.
package check

import (
	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Kind is one check of a rule, as its kind understands it.
type Kind interface {
	// Wanted says what makes the check pass.
	Wanted() string
	// NextStep says what to try on a node that fails the check.
	NextStep(node string) Step
	// WaitsFor says whether the check is known to need the pods of a DaemonSet.
	WaitsFor(Agent) bool
	// bind asks for the watches that the check needs now. It is called again whenever
	// the rules change, and after Store.rulesChanged.
	bind(*binder) evaluator
}

// evaluator answers one check of one rule from memory. It is safe for concurrent use.
type evaluator interface {
	observe(*gate.Subject) gate.Observation
	// problem says why the check cannot be answered for some or all nodes, or is nil.
	problem() *gate.Problem
}

// Step is something for a person to do or to expect.
type Step struct {
	Advice string `json:"advice"`
	// Command holds only names that the API server has validated.
	Command string `json:"command,omitempty"`
}

// Agent is a DaemonSet that a check may wait for.
type Agent struct {
	Namespace, Name   string
	Labels, PodLabels map[string]string
}

// kinds has a constructor from each kind's file.
var kinds []func(v1alpha1.Check) (Kind, bool)

// register adds a kind. Its constructor also says whether the check is of that kind.
func register(constructor func(v1alpha1.Check) (Kind, bool)) { kinds = append(kinds, constructor) }

// Of returns the kind of a check. It is never nil.
func Of(spec v1alpha1.Check) Kind {
	for _, constructor := range kinds {
		if kind, ok := constructor(spec); ok {
			return kind
		}
	}
	return unknownKind{}
}

// unknownKind is a check from a later release.
type unknownKind struct {
	noAgent
	noProblem
}

func (unknownKind) Wanted() string           { return "" }
func (unknownKind) NextStep(string) Step     { return Step{} }
func (k unknownKind) bind(*binder) evaluator { return k }

func (unknownKind) observe(*gate.Subject) gate.Observation {
	return gate.Observation{Outcome: gate.Unknown, Reason: "this version of the controller does not know this kind of check"}
}

// noAgent is for a kind that cannot tell which DaemonSet it depends on.
type noAgent struct{}

func (noAgent) WaitsFor(Agent) bool { return false }

// noProblem is for a kind that needs no watch.
type noProblem struct{}

func (noProblem) problem() *gate.Problem { return nil }

// PodsCommand returns the command that lists a node's pods in a namespace, or with none in all.
func PodsCommand(namespace, node string) string {
	scope := "-A"
	if namespace != "" {
		scope = "-n " + namespace
	}
	return "kubectl get pods " + scope + " --field-selector spec.nodeName=" + node
}

func passed(reason string) gate.Observation {
	return gate.Observation{Outcome: gate.Pass, Reason: reason}
}

func failed(reason string) gate.Observation {
	return gate.Observation{Outcome: gate.Fail, Reason: reason}
}

// unknown gives a node only the cause. The fix goes into the rule's status.
func unknown(cause string) gate.Observation {
	return gate.Observation{Outcome: gate.Unknown, Reason: "unknown, because " + cause}
}
