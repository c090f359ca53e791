package testpod

import (
	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
)

// Needs lists the rights without which a rule's tests cannot run. The watches report those for reading.
func Needs(rule *gate.Rule) (needs []rights.Need) {
	for _, spec := range rule.Spec.Checks {
		if spec.Test == nil || !rule.Enforcing() {
			continue
		}
		for _, verb := range []string{"create", "delete"} {
			right := rights.Right{Verb: verb, Resource: "pods", Namespace: spec.Test.Namespace}
			needs = append(needs, rights.Need{Right: right, Problem: gate.Problem{
				Reason: v1alpha1.ReasonTestPodRefused, Check: spec.Name,
				Cause: "the controller may not " + right.String(), Fix: check.TestRoleFix(right.Namespace),
			}})
		}
	}
	return needs
}
