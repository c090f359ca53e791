package upkeep

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// What the rule reads of a node and its tests.
const (
	BurnIn = "burn-in"
	Fabric = "fabric"
	// Speed is the number that each test writes. SlowestGood lies between that of good and of slow machines.
	Speed        = "speed"
	SlowestGood  = "500"
	VersionLabel = "example.com/driver-version"

	ruleName        = "upkeep"
	driverCondition = "Driver"
	testTimeout     = 10 * time.Second
)

var ruleTaint = corev1.Taint{Key: v1alpha1.TaintPrefix + "upkeep", Effect: corev1.TaintEffectNoSchedule}

// Setup is fixed for a scenario, but for the rule's dryRun.
type Setup struct {
	Nodes, Zones int
	Remediator   Remediator
	// JobsEvery is the mean time between two jobs that come to a node by themselves. With none, no job does.
	JobsEvery time.Duration
	// Seed gives those jobs.
	Seed uint64
	Rule v1alpha1.NodeReadinessRuleSpec
}

// NodeName is that of each machine that takes a slot.
func NodeName(slot int) string { return fmt.Sprint("node-", slot) }

// NewRule returns a rule that asks for the driver alone.
func NewRule() v1alpha1.NodeReadinessRuleSpec {
	return v1alpha1.NodeReadinessRuleSpec{
		NodeSelector:    v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": "a"}},
		EnforcementMode: v1alpha1.EnforcementModeContinuous,
		Taint:           v1alpha1.Taint{Key: ruleTaint.Key, Effect: ruleTaint.Effect},
		Conditions:      []v1alpha1.ConditionRequirement{{Type: driverCondition, RequiredStatus: corev1.ConditionTrue}},
	}
}

// NewTest returns the check BurnIn or Fabric, with all else at its default.
func NewTest(name string) v1alpha1.Check {
	test := &v1alpha1.TestCheck{
		Namespace: model.TestNamespace, PodTemplate: name, Timeout: &metav1.Duration{Duration: testTimeout},
	}
	if name == Fabric {
		test.Pair = &v1alpha1.Pair{SameLabels: v1alpha1.LabelKeys{corev1.LabelTopologyZone}}
	}
	return v1alpha1.Check{Name: name, Test: test}
}

// test returns nil if the rule lacks it.
func (s *Setup) test(name string) *v1alpha1.TestCheck {
	for _, check := range s.Rule.Checks {
		if check.Name == name {
			return check.Test
		}
	}
	return nil
}

// testsWith names the tests whose retest has an option.
func (s *Setup) testsWith(option func(v1alpha1.Retest) bool) (names []string) {
	for _, check := range s.Rule.Checks {
		if option(check.Test.RetestOrDefault()) {
			names = append(names, check.Name)
		}
	}
	return names
}

func (s *Setup) allTests() []string { return s.testsWith(func(v1alpha1.Retest) bool { return true }) }

func (s *Setup) unlimited() bool {
	return s.Rule.MaxHeld != nil && *s.Rule.MaxHeld == intstr.FromString("100%")
}

// CreateRule takes the place of a deleted rule, also if that still waits for its finalizer.
func (p *Pool) CreateRule() {
	p.ruleDeleted = false
	p.syncRule()
}

// DeleteRule leaves the rule to its finalizer.
func (p *Pool) DeleteRule() {
	p.ruleDeleted = true
	p.syncRule()
}

// syncRule is GitOps: it also puts right what a restore has taken back.
func (p *Pool) syncRule() {
	switch stored := p.storedRule(); {
	case p.ruleDeleted && (stored == nil || stored.DeletionTimestamp != nil):
	case p.ruleDeleted:
		p.store.Delete(apiserver.Rules, ruleName)
		p.ruleChanged()
	case stored == nil || stored.DeletionTimestamp != nil:
		p.remove(apiserver.Rules, ruleName)
		p.store.Put(apiserver.Rules,
			&v1alpha1.NodeReadinessRule{ObjectMeta: metav1.ObjectMeta{Name: ruleName}, Spec: *p.Rule.DeepCopy()})
		p.ruleChanged()
		p.replacements = nil
	case stored.Spec.DryRun != p.Rule.DryRun:
		edit(p, apiserver.Rules, ruleName, func(rule *v1alpha1.NodeReadinessRule) { rule.Spec.DryRun = p.Rule.DryRun })
		p.ruleChanged()
	}
}

func (p *Pool) storedRule() *v1alpha1.NodeReadinessRule {
	rule, _ := p.store.Get(apiserver.Rules, ruleName).(*v1alpha1.NodeReadinessRule)
	return rule
}

func (p *Pool) ruleReports(condition string) bool {
	rule := p.storedRule()
	return rule != nil && meta.IsStatusConditionTrue(rule.Status.Conditions, condition)
}

// enforcedSince says that the rule has been in force, and the same one, since a time.
func (p *Pool) enforcedSince(since time.Time) bool {
	rule := p.storedRule()
	return rule != nil && rule.DeletionTimestamp == nil && !rule.Spec.DryRun && p.ruleChangedAt.Before(since)
}
