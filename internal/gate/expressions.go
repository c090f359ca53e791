package gate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/expression"
)

// Programs is the CEL of one check. A program is nil if it is not set, or is invalid.
type Programs struct {
	Expression *expression.Program
	Message    *expression.Message
}

// Programs returns the CEL of a check, which is compiled once with the rule.
func (r *Rule) Programs(check string) Programs { return r.programs[check] }

func (r *Rule) compileExpressions() {
	r.programs = map[string]Programs{}
	for i, check := range r.Spec.Checks {
		if check.Expression == "" {
			continue
		}
		var programs Programs
		var err error
		programs.Expression, err = expression.Compile(check.Expression)
		r.noteInvalid(i, "expression", err)
		if check.MessageExpression != "" {
			programs.Message, err = expression.CompileMessage(check.MessageExpression)
			r.noteInvalid(i, "messageExpression", err)
		}
		r.programs[check.Name] = programs
	}
}

func (r *Rule) noteInvalid(check int, name string, err error) {
	if err == nil {
		return
	}
	r.invalidExpressions = append(r.invalidExpressions, Problem{
		Reason: v1alpha1.ReasonInvalidExpression,
		Check:  r.Spec.Checks[check].Name,
		Field:  field.NewPath("spec", "checks").Index(check).Child(name),
		Cause:  fmt.Sprintf("the %s does not compile (%v)", name, err),
		Fix:    "correct it",
	})
}
