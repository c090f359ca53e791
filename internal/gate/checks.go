package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/expression"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// rebootSettling is how long the kubelet gets to take back what it reported before a reboot.
const rebootSettling = 30 * time.Second

// Observer answers a rule's checks from memory. Package check has one for every kind.
type Observer interface {
	Observe(rule *Rule, check v1alpha1.Check, subject *Subject) Observation
}

// NotObserved is the answer to a check that nobody has looked at.
var NotObserved = Observation{Outcome: Unknown, Reason: "not observed"}

// Subject is a node as the checks of one rule see it, in one decision.
type Subject struct {
	Node *corev1.Node
	Now  time.Time
	// Joining is false for a node in service.
	Joining bool
	// Test is the entry of a test check. Held says that the rule holds the node, and Spent that it may not again.
	// Suspect says that the last run of the test's template has failed on the node.
	Test                 record.TestEntry
	Held, Spent, Suspect bool
	// Input returns the node in the form that expressions read. Making that is costly, so
	// it happens at the first call, and once for all rules.
	Input func() (expression.Input, error)
	// Cost adds up what the rule's expressions have taken so far, in CEL's cost units.
	Cost uint64
}

// assess evaluates all of a rule's requirements, conditions first.
func (d *decision) assess(r *ruling) []Finding {
	rule := r.Rule
	findings := make([]Finding, 0, len(rule.Spec.Conditions)+len(rule.Spec.Checks))
	for _, condition := range rule.Spec.Conditions {
		findings = append(findings, d.findCondition(condition, &r.entry))
	}
	if len(rule.Spec.Checks) == 0 {
		return findings
	}
	subject := &Subject{Node: d.node, Now: d.now, Joining: r.Phase.Joining(), Input: d.input}
	for _, check := range rule.Spec.Checks {
		seen := d.observe(rule, check, subject, r.entry.RebootedAt)
		findings = append(findings,
			Finding{Kind: v1alpha1.RequirementCheck, Name: check.Name, Observation: seen, limit: limitOfCheck(check)})
	}
	return findings
}

// outcome sums up the findings of all the rule's conditions and checks.
func (r *Rule) outcome(findings []Finding) Outcome {
	conditions, checks := findings[:len(r.Spec.Conditions)], findings[len(r.Spec.Conditions):]
	outcome := combine(conditions, Fail, Pass)
	if r.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf && len(conditions) > 0 {
		outcome = combine(conditions, Pass, Fail)
	}
	if outcome == Fail {
		return Fail
	}
	return combine(checks, Fail, outcome)
}

// combine is three-valued logic: one decisive outcome settles it, else an unknown leaves it open.
func combine(findings []Finding, decisive, otherwise Outcome) Outcome {
	for _, finding := range findings {
		switch finding.Outcome {
		case decisive:
			return decisive
		case Unknown:
			otherwise = Unknown
		}
	}
	return otherwise
}

func (d *decision) observe(rule *Rule, check v1alpha1.Check, subject *Subject, rebootedAt time.Time) Observation {
	if check.Test != nil {
		return Observation{Outcome: Pass} // assessTests takes its place, once it is known how all else stands.
	}
	if counts := rebootedAt.Add(rebootSettling); d.now.Before(counts) {
		reason := "the node rebooted, so checks are not trusted until " + text.Moment(counts)
		return Observation{
			Outcome: Fail, Reason: reason, Cause: "the node has just rebooted", Due: counts, Excuse: ExcuseRebooted,
		}
	}
	if d.facts.Observer == nil {
		return NotObserved
	}
	return d.facts.Observer.Observe(rule, check, subject)
}
