package gate

import (
	"fmt"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/expression"
)

// compiled is a check's CEL. It is kept with the rule, so that it is compiled only once.
type compiled struct {
	program *expression.Program
	err     error
}

func compileExpressions(checks []v1alpha1.Check) map[string]compiled {
	programs := map[string]compiled{}
	for _, check := range checks {
		if check.Expression != "" {
			program, err := expression.Compile(check.Expression)
			programs[check.Name] = compiled{program, err}
		}
	}
	return programs
}

// Program returns a check's expression, or nil if it has none that compiles.
func (r *Rule) Program(check string) *expression.Program { return r.programs[check].program }

// CompileError says why a check's expression does not compile, or is nil.
func (r *Rule) CompileError(check string) error { return r.programs[check].err }

func (r *Rule) expressionProblems() []Problem {
	var problems []Problem
	for _, check := range r.Spec.Checks {
		if err := r.CompileError(check.Name); err != nil {
			problems = append(problems, Problem{
				Reason: v1alpha1.ReasonInvalidExpression,
				Check:  check.Name,
				Cause:  fmt.Sprintf("the expression does not compile (%v)", err),
				Fix:    "correct it",
			})
		}
	}
	return problems
}
