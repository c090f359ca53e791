package gate

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// rebootSettling is how long the kubelet gets to take back what it reported before a reboot.
const rebootSettling = 30 * time.Second

// assess evaluates all of a rule's requirements, conditions first.
func (d *decision) assess(rule *Rule, rebootedAt time.Time) (Outcome, []Finding) {
	findings := make([]Finding, 0, len(rule.Spec.Conditions)+len(rule.Spec.Checks))
	for _, condition := range rule.Spec.Conditions {
		findings = append(findings, d.findCondition(condition, rebootedAt))
	}
	outcome := combine(findings, Fail, Pass)
	if rule.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf && len(findings) > 0 {
		outcome = combine(findings, Pass, Fail)
	}
	for _, check := range rule.Spec.Checks {
		findings = append(findings, Finding{Kind: v1alpha1.RequirementCheck, Name: check.Name, Observation: d.observe(rule, check, rebootedAt)})
	}
	if outcome == Fail {
		return Fail, findings
	}
	return combine(findings[len(rule.Spec.Conditions):], Fail, outcome), findings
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

func (d *decision) observe(rule *Rule, check v1alpha1.Check, rebootedAt time.Time) Observation {
	if counts := rebootedAt.Add(rebootSettling); d.now.Before(counts) {
		return Observation{Outcome: Fail, Reason: "the node rebooted, so checks count from " + text.Moment(counts), Due: counts}
	}
	switch {
	case check.Allocatable != nil:
		return allocatable(check.Allocatable, d.node)
	case check.Expression != "":
		return d.run(rule.programs[check.Name])
	case d.facts.Observer == nil:
		return Observation{Outcome: Unknown, Reason: "not observed"}
	}
	return d.facts.Observer.Observe(rule, check, d.node, d.now)
}

func allocatable(check *v1alpha1.AllocatableCheck, node *corev1.Node) Observation {
	// String caches its result in the quantity, so it gets a copy of the rule's.
	want := *resource.NewQuantity(1, resource.DecimalSI)
	if check.Min != nil {
		want = check.Min.DeepCopy()
	}
	have := node.Status.Allocatable[corev1.ResourceName(check.Resource)].DeepCopy()
	seen := Observation{Outcome: Pass, Reason: fmt.Sprintf("%s of %s %s", have.String(), want.String(), check.Resource)}
	if have.Cmp(want) < 0 {
		seen.Outcome = Fail
	}
	return seen
}

func (d *decision) run(c compiled) Observation {
	if c.err != nil {
		return Observation{Outcome: Unknown, Reason: "the expression does not compile"}
	}
	input, err := d.input()
	passed := false
	if err == nil {
		passed, err = c.program.Run(input)
	}
	switch {
	case err != nil:
		return Observation{Outcome: Fail, Reason: "the expression failed: " + text.Plain(err.Error(), 200)}
	case !passed:
		return Observation{Outcome: Fail, Reason: "the expression is false"}
	}
	return Observation{Outcome: Pass, Reason: "the expression is true"}
}
