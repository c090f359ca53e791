package faults_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

var pools = []string{"red", "blue"}

// world makes random changes to a cluster, and notes the rules of each moment.
type world struct {
	*harness.Env
	random  *rand.Rand
	nodes   []string
	moments []model
	created int
}

func TestRandomChangesMatchTheModel(t *testing.T) {
	w := &world{Env: own(t), random: dice(), moments: []model{nil}}
	w.nodes = slices.Concat(w.CreatePool(pools[0], 5), w.CreatePool(pools[1], 3))
	w.RunManager()
	changes := slices.Concat(
		slices.Repeat([]func(){w.report}, 12), slices.Repeat([]func(){w.relabel, w.taint, w.createRule, w.editRule}, 3),
		[]func(){w.bypass, w.replaceNode, w.deleteRule, w.deleteRule, w.restart})
	lifts := 0
	for range 10 {
		w.moments = []model{w.rules()}
		finish := w.RecordNodes()
		for range 40 {
			pick(w.random, changes...)()
		}
		w.settle()
		for before, after := range steps(finish()) {
			w.Must(checkStep(w.moments, before, after))
			had, _ := keysOf(before)
			has, _ := keysOf(after)
			lifts += max(0, len(had)-len(has))
		}
	}
	w.Must(harness.Want(lifts > 0, "seed %d never had a taint lifted", *seed))
}

func (w *world) rules() model { return w.moments[len(w.moments)-1] }

// settle waits until the manager knows the rules as they are, and every node is right.
func (w *world) settle() {
	for _, rule := range w.rules() {
		reason := map[bool]string{false: v1alpha1.ReasonEnforced, true: v1alpha1.ReasonDryRun}[rule.Spec.DryRun]
		w.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, reason)
	}
	w.Eventually("the cluster matches the model", func() error {
		var stored v1alpha1.NodeReadinessRuleList
		w.Must(w.Client.List(w.T.Context(), &stored))
		err := harness.Want(len(stored.Items) == len(w.rules()), "a deleted rule lingers")
		for _, name := range w.nodes {
			err = errors.Join(err, w.rules().checkEnd(w.Node(name)))
		}
		return err
	})
	w.AwaitMetric("node_readiness_rules_total", nil, float64(len(w.rules())))
}

func (w *world) chance(in int) bool { return w.random.IntN(in) == 0 }

func (w *world) editNode(edit func(*corev1.Node)) {
	node := w.Node(pick(w.random, w.nodes...))
	w.Update(node, func() { edit(node) })
}

func (w *world) report() {
	condition := testcluster.Condition(pick(w.random, "A", "B"), pick(w.random, yes, yes, no))
	w.Must(w.SetConditions(w.T.Context(), pick(w.random, w.nodes...), condition))
}

func (w *world) relabel() {
	pool, zone := pick(w.random, pools...), pick(w.random, "a", "a", "b")
	w.editNode(func(node *corev1.Node) { node.Labels["pool"], node.Labels["zone"] = pool, zone })
}

// taint adds or removes someone else's taint.
func (w *world) taint() {
	taint := corev1.Taint{Key: "example.com/" + pick(w.random, "x", "y"), Effect: corev1.TaintEffectNoSchedule}
	w.editNode(func(node *corev1.Node) {
		if harness.HasTaint(node, taint) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t == taint })
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
		listed := slices.DeleteFunc(strings.Split(node.Annotations[foreignKeys], ","), func(key string) bool {
			return key == "" || key == taint.Key
		})
		if harness.HasTaint(node, taint) {
			listed = append(listed, taint.Key)
		}
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, foreignKeys, strings.Join(listed, ","))
	})
}

func (w *world) bypass() {
	w.editNode(func(node *corev1.Node) {
		if node.Annotations[v1alpha1.BypassAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.BypassAnnotation, "2100-01-01T00:00:00Z")
		} else {
			delete(node.Annotations, v1alpha1.BypassAnnotation)
		}
	})
}

func (w *world) replaceNode() {
	replace(w.Env, harness.NewNode(pick(w.random, w.nodes...), pick(w.random, pools...)))
}

func (w *world) restart() {
	w.Manager.Kill()
	w.Launch(w.Account())
}

// draw returns a spec with new values in all the fields that can be edited.
func (w *world) draw(spec v1alpha1.NodeReadinessRuleSpec) v1alpha1.NodeReadinessRuleSpec {
	spec.NodeSelector = harness.NewRule("", pick(w.random, pools...)).Spec.NodeSelector
	spec.DryRun, spec.Conditions, spec.Checks = w.chance(6), nil, nil
	for _, name := range pick(w.random, []string{"A"}, []string{"B"}, []string{"A", "B"}) {
		spec.Conditions = append(spec.Conditions, v1alpha1.ConditionRequirement{Type: name, RequiredStatus: yes})
	}
	if spec.EnforcementMode == v1alpha1.EnforcementModeContinuous {
		spec.ConditionPolicy = pick(w.random, v1alpha1.ConditionPolicyAllOf, v1alpha1.ConditionPolicyAnyOf)
	}
	if w.chance(4) {
		spec.Checks = []v1alpha1.Check{{Name: "zone", Expression: inZoneA}}
	}
	spec.ReleaseAfter = pick(w.random, nil, span(50*time.Millisecond))
	spec.Deadline = pick(w.random, nil, &v1alpha1.Deadline{After: *span(100 * time.Millisecond)})
	return spec
}

func (w *world) createRule() {
	if len(w.rules()) == 5 {
		return
	}
	w.created++
	rule := harness.Unlimited(harness.NewRule(fmt.Sprint("rule-", w.created), ""))
	switch w.random.IntN(4) {
	case 0:
		rule.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	case 1:
		rule.Spec.HoldAfter = span(50 * time.Millisecond)
	default:
		rule.Spec.Taint.Key = v1alpha1.TaintPrefix + "shared"
	}
	rule.Spec = w.draw(rule.Spec)
	w.Create(rule)
	w.moments = append(w.moments, append(slices.Clone(w.rules()), rule))
}

// changeRule takes a rule out of the model, and puts in what change returns.
func (w *world) changeRule(change func(*harness.Rule) model) {
	if rules := slices.Clone(w.rules()); len(rules) > 0 {
		i := w.random.IntN(len(rules))
		w.moments = append(w.moments, slices.Replace(rules, i, i+1, change(rules[i].DeepCopy())...))
	}
}

func (w *world) editRule() {
	w.changeRule(func(rule *harness.Rule) model {
		spec := w.draw(rule.Spec)
		w.Update(rule, func() { rule.Spec = *spec.DeepCopy() })
		return model{rule}
	})
}

func (w *world) deleteRule() {
	w.changeRule(func(rule *harness.Rule) model {
		if w.chance(2) {
			forceOff(w.Env, rule)
		} else {
			w.Must(w.Client.Delete(w.T.Context(), rule))
		}
		return nil
	})
}
