package simulation

import (
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// These are faults that the simulation has found, each cut down to the steps that matter.

var (
	driver  = facts[0]
	recheck = nodeChange(nodeName(0), func(node *corev1.Node) {
		setOrDelete(&node.Annotations, v1alpha1.RecheckAnnotation, v1alpha1.RecheckAll)
	}, "gets a recheck")
)

func driverRule(change func(*spec)) step {
	rule := &v1alpha1.NodeReadinessRule{ObjectMeta: metav1.ObjectMeta{Name: ruleName(0)}, Spec: spec{
		NodeSelector: withLabel("pool", "a"), EnforcementMode: v1alpha1.EnforcementModeContinuous,
		Taint:      v1alpha1.Taint{Key: ruleTaints[0].Key, Effect: ruleTaints[0].Effect},
		Conditions: []v1alpha1.ConditionRequirement{{Type: driver.name, RequiredStatus: corev1.ConditionTrue}},
	}}
	change(&rule.Spec)
	return newStep(func(c *cluster) {
		c.change(func(w world) {
			if stored := w.Get(apiserver.Rules, rule.Name); stored != nil {
				rule.Finalizers = stored.GetFinalizers()
			}
			w.Put(apiserver.Rules, rule)
		})
	}, "the rule is applied")
}

// tell plays steps in a cluster that has one healthy node in service, and then has it match the model.
func tell(t *testing.T, steps ...step) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(0), Labels: map[string]string{"pool": "a"}}}
	scenario := Scenario{settings: settings{Nodes: 1, Rules: 1, Replicas: 1, Workers: 4, QPS: -1}, steps: []step{
		change(func(w world) { w.register(node) }, "the node joins"), setFact(node.Name, driver, "True"),
		wait(time.Hour), newStep((*cluster).startReplicas, "the manager starts"),
	}}
	scenario.steps = append(append(scenario.steps, steps...), new(generator).settle())
	if result := play(t, t.Name(), scenario); result.Failure != nil {
		t.Errorf("%v\n%s", result.Failure, result.Story)
	}
}

func TestANodeThatBacksOffDoesNotSpinForAPlace(t *testing.T) {
	refusal := apiserver.Fault{
		Scope: apiserver.Scope{Verbs: patches, Resource: apiserver.Nodes}, Effect: apiserver.Forbid, For: time.Minute,
	}
	tell(t,
		driverRule(func(s *spec) { s.MaxHeld = new(intstr.FromInt(1)) }), wait(time.Second),
		inject(refusal), recheck, wait(10*time.Second),
		setFact(nodeName(0), driver, "False"), wait(10*time.Second))
}

func TestAGenerationThatComesAgainAfterARestoreIsNotTakenForTheOldOne(t *testing.T) {
	wants := func(status corev1.ConditionStatus, policy v1alpha1.ConditionPolicy) step {
		return driverRule(func(s *spec) { s.Conditions[0].RequiredStatus, s.ConditionPolicy = status, policy })
	}
	g := new(generator)
	tell(t,
		wants("True", v1alpha1.ConditionPolicyAllOf), g.settle(), backUp,
		wants("True", v1alpha1.ConditionPolicyAnyOf), g.settle(),
		inject(apiserver.Fault{Effect: apiserver.Unreachable, For: time.Minute}), restore,
		wants("False", v1alpha1.ConditionPolicyAllOf), wait(time.Second))
}

func TestAWriteFromBeforeARestoreDoesNotOutrankTheListAfterIt(t *testing.T) {
	g, rules := new(generator), apiserver.Scope{Verbs: lists, Resource: apiserver.Rules}
	tell(t,
		driverRule(func(*spec) {}), g.settle(), backUp,
		inject(apiserver.Fault{Scope: rules, Effect: apiserver.Hang, For: 20 * time.Second}),
		interrupt(apiserver.Scope{Resource: apiserver.Rules}, apiserver.Expire), wait(time.Second),
		setFact(nodeName(0), driver, "False"), wait(10*time.Second), // The manager writes the rule's status.
		restore, wait(time.Minute),
		driverRule(func(s *spec) { s.Conditions[0].RequiredStatus = corev1.ConditionFalse }))
}

func TestATestPodThatARestoreBringsBackIsDeleted(t *testing.T) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 1))}
	deleteRule := change(func(w world) { w.remove(apiserver.Rules, ruleName(0)) }, "the rule is deleted by force")
	tell(t,
		putTemplate("tolerates all"), driverRule(func(s *spec) { testFact.require(g, s) }), recheck, wait(time.Second),
		backUp, deleteRule, g.settle(), wait(time.Minute), restore, deleteRule)
}

func TestAManagerThatNeverSyncedStops(t *testing.T) {
	tell(t,
		inject(apiserver.Fault{Effect: apiserver.Unreachable, For: time.Minute}), wait(time.Second),
		newStep(func(c *cluster) { c.replicas[0].stop(false) }, "the manager is stopped"), wait(5*time.Second),
		newStep(func(c *cluster) { c.replicas[0].stop(false) }, "its successor is stopped"),
		driverRule(func(*spec) {}))
}
