package simulation

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

type spec = v1alpha1.NodeReadinessRuleSpec

// ruleTaints are few, so that rules often share one.
var ruleTaints = []corev1.Taint{
	{Key: v1alpha1.TaintPrefix + "a", Effect: corev1.TaintEffectNoSchedule},
	{Key: v1alpha1.TaintPrefix + "b", Effect: corev1.TaintEffectNoSchedule},
	{Key: v1alpha1.TaintPrefix + "a", Effect: corev1.TaintEffectNoExecute},
	{Key: v1alpha1.AutoscalerStatusTaintPrefix + "c", Value: "pending", Effect: corev1.TaintEffectPreferNoSchedule},
}

// ruleOption sets an optional field, where the schema allows it.
type ruleOption func(*generator, *spec)

var ruleOptions = []ruleOption{
	func(g *generator, s *spec) { s.ReleaseAfter = &metav1.Duration{Duration: g.seconds(1, 6)} },
	func(g *generator, s *spec) { s.HoldAfter = &metav1.Duration{Duration: g.seconds(1, 6)} },
	func(g *generator, s *spec) { s.MaxHeld = new(intstr.FromInt(1 + g.IntN(2))) },
	func(g *generator, s *spec) { s.MaxHeld = new(intstr.FromString(pick(g, "10%", "30%", "50%"))) },
	func(g *generator, s *spec) { s.DryRun = g.chance(20) },
	func(g *generator, s *spec) {
		if g.chance(15) {
			s.Conditions = append(s.Conditions, v1alpha1.ConditionRequirement{Type: "Mistyped", RequiredStatus: "True"})
		}
	},
	func(_ *generator, s *spec) { s.RearmOnReboot = true },
	func(g *generator, s *spec) {
		s.Deadline = &v1alpha1.Deadline{
			After:  metav1.Duration{Duration: pick(g, 5*time.Second, 20*time.Second, 1000*time.Hour)},
			Action: pick(g, v1alpha1.DeadlineActionReport, v1alpha1.DeadlineActionRelease),
		}
	},
	func(_ *generator, s *spec) {
		if s.EnforcementMode == v1alpha1.EnforcementModeContinuous {
			s.ConditionPolicy = v1alpha1.ConditionPolicyAnyOf
		}
	},
	func(g *generator, s *spec) {
		// The manager writes this label itself. With a deadline, the rule would keep its own selector true.
		if g.Rules > 1 && g.chance(40) {
			s.NodeSelector, s.Deadline = withLabel(v1alpha1.OverdueLabel, "true"), nil
		}
	},
}

func withLabel(key, value string) v1alpha1.LabelSelector {
	return v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{key: v1alpha1.LabelValue(value)}}
}

func (g *generator) selector() v1alpha1.LabelSelector {
	if g.chance(50) {
		return withLabel("pool", "a")
	}
	return v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelSelectorRequirement{pick(g,
		v1alpha1.LabelSelectorRequirement{Key: "pool", Operator: metav1.LabelSelectorOpExists},
		v1alpha1.LabelSelectorRequirement{Key: "pool", Operator: metav1.LabelSelectorOpIn, Values: []string{"a", "b"}},
		v1alpha1.LabelSelectorRequirement{Key: "pool", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"b"}},
	)}}
}

// specFor returns a random spec with the fields that cannot be edited.
func (g *generator) specFor(mode v1alpha1.EnforcementMode, taint corev1.Taint) spec {
	s := spec{
		NodeSelector: g.selector(), EnforcementMode: mode, ConditionPolicy: v1alpha1.ConditionPolicyAllOf,
		Taint: v1alpha1.Taint{Key: taint.Key, Value: v1alpha1.LabelValue(taint.Value), Effect: taint.Effect},
	}
	for _, i := range g.Perm(len(g.facts))[:1+g.IntN(2)] {
		g.facts[i].require(g, &s)
	}
	if g.Tests && !slices.ContainsFunc(s.Checks, isTest) && g.chance(40) {
		machineFact.require(g, &s)
	}
	for _, option := range subset(g, g.options, 60) {
		option(g, &s)
	}
	if g.Quarantine && mode == v1alpha1.EnforcementModeContinuous && g.chance(80) {
		within := metav1.Duration{Duration: pick(g, time.Minute, time.Hour)}
		s.Quarantine = &v1alpha1.Quarantine{Failures: 1 + g.Int32N(4), Within: within}
	}
	_, selectsOverdue := s.NodeSelector.MatchLabels[v1alpha1.OverdueLabel]
	if g.Replace && !selectsOverdue && g.chance(70) {
		s.Deadline = &v1alpha1.Deadline{
			After:  metav1.Duration{Duration: g.seconds(3, 10)},
			Action: v1alpha1.DeadlineActionReplace, MaxReplacements: new(1 + g.Int32N(6)),
		}
	}
	return s
}

// ruleSlot is what the generator remembers of a rule's name: the fields that an edit must keep.
type ruleSlot struct {
	mode  v1alpha1.EnforcementMode
	taint corev1.Taint
}

func (g *generator) newSlot() ruleSlot {
	continuous, taints := v1alpha1.EnforcementModeContinuous, ruleTaints
	if g.Tests || g.Replace {
		taints = taints[:3] // The schema refuses both with PreferNoSchedule.
	}
	return ruleSlot{
		mode:  pick(g, continuous, continuous, v1alpha1.EnforcementModeBootstrapOnly),
		taint: pick(g, pick(g, ruleTaints[:2]...), pick(g, taints...)),
	}
}

func (g *generator) applyRule() step { return g.putRule(g.rule()) }

// putRule creates a rule or edits it. An edit that the API server would refuse, as after a restore, deletes it.
func (g *generator) putRule(name string) step {
	if _, known := g.slots[name]; !known {
		g.slots[name] = g.newSlot()
	}
	s := g.specFor(g.slots[name].mode, g.slots[name].taint)
	text, _ := json.Marshal(s)
	return change(func(w world) {
		switch stored, _ := w.Get(apiserver.Rules, name).(*v1alpha1.NodeReadinessRule); {
		case stored == nil:
			w.Put(apiserver.Rules, &v1alpha1.NodeReadinessRule{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s})
		case stored.Spec.EnforcementMode != s.EnforcementMode || stored.Spec.Taint != s.Taint:
			w.Delete(apiserver.Rules, name)
		default:
			edit(w, apiserver.Rules, name, func(rule *v1alpha1.NodeReadinessRule) { rule.Spec = s })
		}
	}, "%s is applied: %s", name, text)
}

func (g *generator) deleteRule() step {
	name := g.rule()
	delete(g.slots, name)
	if g.chance(30) {
		return change(func(w world) { w.remove(apiserver.Rules, name) }, "%s is deleted by force", name)
	}
	return change(func(w world) { w.Delete(apiserver.Rules, name) }, "%s is deleted", name)
}

// replaceRule follows the docs: it creates a rule with the same taint, and then deletes the old one.
func (g *generator) replaceRule() step {
	old, successor := g.rule(), g.rule()
	if slot, known := g.slots[old]; known && old != successor {
		g.slots[successor] = slot
		delete(g.slots, old)
	}
	create := g.putRule(successor)
	return newStep(func(c *cluster) {
		if old != successor {
			c.change(func(w world) { w.remove(apiserver.Rules, successor) })
			defer c.change(func(w world) { w.Delete(apiserver.Rules, old) })
		}
		create.do(c)
	}, "in place of %s, %s", old, create.text)
}

// recreateRule deletes a rule, and creates it again as it was.
func (g *generator) recreateRule() step {
	name, gap := g.rule(), g.seconds(0, 3)
	return newStep(func(c *cluster) {
		var old *v1alpha1.NodeReadinessRule
		c.change(func(w world) {
			old, _ = w.Get(apiserver.Rules, name).(*v1alpha1.NodeReadinessRule)
			w.Delete(apiserver.Rules, name)
		})
		time.Sleep(gap)
		c.change(func(w world) {
			if w.remove(apiserver.Rules, name); old != nil {
				meta := metav1.ObjectMeta{Name: name}
				w.Put(apiserver.Rules, &v1alpha1.NodeReadinessRule{ObjectMeta: meta, Spec: old.Spec})
			}
		})
	}, "%s is deleted, and after %s created again", name, gap)
}

func ruleChange(name string, do func(*v1alpha1.NodeReadinessRule), text string) step {
	return change(func(w world) { edit(w, apiserver.Rules, name, do) }, "%s %s", name, text)
}

func (g *generator) bypassRule() step {
	set, text := g.bypass()
	return ruleChange(g.rule(), func(rule *v1alpha1.NodeReadinessRule) { set(&rule.Annotations) }, text)
}

func (g *generator) switchDryRun() step {
	text := pick(g, "is a dry run", "is enforced", "is enforced")
	dryRun := text == "is a dry run"
	return ruleChange(g.rule(), func(rule *v1alpha1.NodeReadinessRule) { rule.Spec.DryRun = dryRun }, text)
}
