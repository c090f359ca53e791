package doctor

import (
	"cmp"
	"context"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// checkNodes looks for nodes that wait for a person, or for something other than their agent.
func (e *exam) checkNodes(context.Context) (string, error) {
	for _, rule := range e.survey.Compiled {
		quarantined := e.nodesWhere(rule, func(v *gate.Verdict) bool { return v.Quarantine.Active() })
		if len(quarantined) > 0 {
			e.find(Warning, "fix or replace each node; after a fix, run 'kubectl readiness recheck NODE'",
				"rule %s has quarantined %s", rule.Name, some(quarantined))
		}
		forgotten := e.nodesWhere(rule, func(v *gate.Verdict) bool { return v.Held && v.Unschedulable && !v.Joining })
		if len(forgotten) > 0 && rule.Spec.MaxHeld != nil {
			e.find(Warning, "unless they are being drained, fix or delete them: all holds stop at twice maxHeld",
				"rule %s holds %s, for which no alert fires: %s",
				rule.Name, screen.Count(len(forgotten), "unschedulable node"), screen.Few(forgotten))
		}
	}
	e.checkRequests()
	return "none is quarantined, or waits to be replaced", cmp.Or(e.noRules, e.noNodes)
}

// checkRequests looks for rechecks and replacements that have been asked for, and not carried out.
func (e *exam) checkRequests() {
	var pending, requested []string
	for i := range e.survey.Nodes {
		node := e.survey.Nodes[i].Node
		if _, asked := node.Annotations[v1alpha1.RecheckAnnotation]; asked {
			pending = append(pending, node.Name)
		}
		if node.DeletionTimestamp == nil && nodestate.WhyReplaced(node) != "" {
			requested = append(requested, node.Name)
		}
	}
	if len(requested) > 0 {
		e.find(Warning, "if it lasts, have a health check act on the condition "+
			v1alpha1.NodeConditionReplacementRequested+", or replace them by hand",
			"a replacement is requested, and has not begun, for %s", some(requested))
	}
	if len(pending) > 0 {
		e.find(Warning, "if it lasts, "+lookAtController, "the controller has yet to recheck %s", some(pending))
	}
}

// nodesWhere names the nodes that a rule selects, and whose verdict passes a test.
func (e *exam) nodesWhere(rule *gate.Rule, test func(*gate.Verdict) bool) []string {
	var names []string
	for i := range e.survey.Nodes {
		decided := &e.survey.Nodes[i]
		if v := gate.VerdictOf(decided.Plan.Verdicts, rule.UID); v != nil && v.Selected && test(v) {
			names = append(names, decided.Node.Name)
		}
	}
	return names
}
