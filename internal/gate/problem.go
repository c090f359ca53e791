package gate

import "k8s.io/apimachinery/pkg/util/validation/field"

// Problem is something that keeps a rule from being in force.
type Problem struct {
	// Reason is one of the API's reasons for Ready=False.
	Reason string
	// Check names the check that is concerned, if one is.
	Check string
	// Field is set for an invalid expression, and says which.
	Field *field.Path
	// Cause says what is wrong, and Fix what to do about it.
	Cause, Fix string
}

// Summary says what is wrong, and where.
func (p Problem) Summary() string {
	if p.Check == "" {
		return p.Cause
	}
	return "check " + p.Check + ": " + p.Cause
}

// Message is the summary with the fix.
func (p Problem) Message() string { return p.Summary() + ": " + p.Fix }
