package check

import (
	"cmp"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/expression"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// reasonLimit cuts what an expression says, in bytes.
const reasonLimit = 200

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) {
		return expressionKind{name: c.Name, source: c.Expression}, c.Expression != ""
	})
}

// expressionKind passes when a CEL expression over the node gives true.
type expressionKind struct {
	noAgent
	name, source string
}

func (k expressionKind) Wanted() string { return k.source }

func (k expressionKind) NextStep(node string) Step {
	advice := "Compare the expression of check " + k.name + " with the node:"
	return Step{advice, "kubectl get node " + node + " -o yaml"}
}

func (k expressionKind) bind(b *binder) evaluator {
	return expressionEvaluator{programs: b.rule.Programs(k.name)}
}

// expressionEvaluator has no problem of its own: the rule reports an expression that does not compile.
type expressionEvaluator struct {
	noProblem
	programs gate.Programs
}

func (e expressionEvaluator) observe(subject *gate.Subject) gate.Observation {
	if e.programs.Expression == nil {
		return gate.Observation{Outcome: gate.Unknown, Reason: "the expression does not compile"}
	}
	input, err := subject.Input()
	var result expression.Result
	if err == nil {
		result, err = e.programs.Expression.Run(input)
		subject.Cost += result.Cost
	}
	switch {
	case err != nil:
		return failed("the expression failed: " + text.Plain(err.Error(), reasonLimit))
	case result.Passed:
		return passed("the expression is true")
	}
	var message string
	if e.programs.Message != nil {
		var cost uint64
		message, cost = e.programs.Message.Run(input)
		subject.Cost += cost
	}
	return failed(cmp.Or(text.Plain(message, reasonLimit), "the expression is false"))
}
