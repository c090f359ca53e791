package simulation

import (
	"errors"
	"math/rand/v2"
	"slices"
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
	driver      = facts[0]
	recheck     = recheckOf(nodeName(0), v1alpha1.RecheckAll)
	nodePatches = apiserver.Scope{Verbs: patches, Resource: apiserver.Nodes}
	podEnds     = apiserver.Scope{Verbs: []apiserver.Verb{apiserver.Patch, apiserver.Delete}, Resource: apiserver.Pods}
	deleteRule  = change(func(w world) { w.remove(apiserver.Rules, ruleName(0)) }, "the rule is deleted by force")
)

func joinPool(name, pool string) step {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": pool}}}
	return change(func(w world) { w.register(node) }, "%s joins pool %s", name, pool)
}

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

func withTest(s *spec) { s.Checks = append(s.Checks, testCheck()) }

// tellOfTests is tell with a right PodTemplate, and with kubelets.
func tellOfTests(t *testing.T, steps ...step) {
	tellWith(t, settings{Nodes: 3, Rules: 1, Replicas: 1, Workers: 4, QPS: -1, Tests: true},
		append([]step{putTemplate(template{truth: rightTest, tolerant: true})}, steps...)...)
}

// tell plays steps in a cluster that has one healthy node in service, and then has it match the model.
func tell(t *testing.T, steps ...step) {
	tellWith(t, settings{Nodes: 1, Rules: 1, Replicas: 1, Workers: 4, QPS: -1}, steps...)
}

func tellWith(t *testing.T, settings settings, steps ...step) {
	scenario := Scenario{settings: settings, steps: []step{
		joinPool(nodeName(0), "a"), setFact(nodeName(0), driver, "True"),
		wait(time.Hour), newStep((*cluster).startReplicas, "the manager starts"),
	}}
	scenario.steps = append(append(scenario.steps, steps...), new(generator).settle())
	if result := play(t, t.Name(), scenario); result.Failure != nil {
		t.Errorf("%v\n%s", result.Failure, result.Story)
	}
}

func TestANodeThatBacksOffDoesNotSpinForAPlace(t *testing.T) {
	refusal := apiserver.Fault{Scope: nodePatches, Effect: apiserver.Forbid, For: time.Minute}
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
	g := new(generator)
	tell(t,
		putTemplate(template{truth: rightTest, tolerant: true}), driverRule(withTest), recheck, wait(time.Second),
		backUp, deleteRule, g.settle(), wait(time.Minute), restore, deleteRule)
}

func TestATestPodIsDeletedThoughTheFirstSearchForItIsDenied(t *testing.T) {
	pods := apiserver.Scope{Resource: apiserver.Pods}
	tell(t,
		putTemplate(template{truth: rightTest, tolerant: true}), driverRule(withTest), recheck, wait(time.Second),
		inject(apiserver.Fault{Scope: pods, Effect: apiserver.Forbid, For: 10 * time.Second}),
		newStep(func(c *cluster) { c.replicas[0].stop(true) }, "the manager is killed"),
		deleteRule, wait(10*time.Second))
}

func TestATestPodIsDeletedThoughTheFirstDeleteIsDenied(t *testing.T) {
	tellOfTests(t,
		driverRule(withTest), recheck, wait(time.Second),
		inject(apiserver.Fault{Scope: podEnds, Effect: apiserver.Forbid, For: 10 * time.Second}),
		driverRule(func(*spec) {}), wait(10*time.Second))
}

func TestATestPodIsDeletedThoughItsTaskAndTestWentWhileItWasCreated(t *testing.T) {
	creates := apiserver.Scope{Verbs: []apiserver.Verb{apiserver.Create}, Resource: apiserver.Pods}
	tellOfTests(t,
		driverRule(withTest), wait(time.Second), inject(apiserver.Fault{Scope: creates, Effect: apiserver.Hang, For: 5 * time.Second}),
		recheck, wait(time.Second), driverRule(func(*spec) {}),
		change(func(w world) {
			for _, task := range w.List(apiserver.Tasks) {
				w.remove(apiserver.Tasks, task.GetName())
			}
		}, "someone deletes the tasks"), wait(10*time.Second))
}

func TestNoRunStartsBesideAPodThatMayNotBeEnded(t *testing.T) {
	tellOfTests(t,
		setFact(nodeName(0), machineFact, hangingMachine), driverRule(withTest), recheck,
		inject(apiserver.Fault{Scope: podEnds, Effect: apiserver.Forbid, For: 20 * time.Second}), wait(20*time.Second))
}

func TestANodeThatIsOverdueAlreadyIsReleasedFromItsTestToo(t *testing.T) {
	deadline := func(action v1alpha1.DeadlineAction) step {
		return driverRule(func(s *spec) {
			withTest(s)
			s.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Second}, Action: action}
		})
	}
	tellOfTests(t,
		setFact(nodeName(0), machineFact, unableToPull), deadline(v1alpha1.DeadlineActionReport), recheck,
		wait(5*time.Second), deadline(v1alpha1.DeadlineActionRelease), wait(time.Minute))
}

func TestThePodOfAFailureThatANewTemplateVoidsIsDeleted(t *testing.T) {
	tellOfTests(t,
		setFact(nodeName(0), machineFact, hangingMachine), driverRule(withTest), recheck, wait(3*time.Second),
		putTemplate(template{truth: mistypedTest, tolerant: true}), wait(time.Minute))
}

func TestATestPodThatASilentWatchMissedIsDeleted(t *testing.T) {
	tellOfTests(t,
		driverRule(withTest), wait(time.Second),
		interrupt(apiserver.Scope{Resource: apiserver.Pods}, apiserver.Silence), recheck, wait(15*time.Second), deleteRule)
}

func TestANewNodeDoesNotWaitForADoubtAboutItsPredecessor(t *testing.T) {
	evicts := func(s *spec) {
		withTest(s)
		s.Taint.Effect = corev1.TaintEffectNoExecute
	}
	pods := apiserver.Scope{Verbs: lists, Resource: apiserver.Pods}
	otherRule := &v1alpha1.NodeReadinessRule{ObjectMeta: metav1.ObjectMeta{Name: ruleName(1)}, Spec: spec{
		NodeSelector: withLabel("pool", "a"), EnforcementMode: v1alpha1.EnforcementModeContinuous,
		Taint:      v1alpha1.Taint{Key: ruleTaints[1].Key, Effect: ruleTaints[1].Effect},
		Conditions: []v1alpha1.ConditionRequirement{{Type: driver.name, RequiredStatus: corev1.ConditionTrue}},
	}}
	tellOfTests(t,
		driverRule(evicts), change(func(w world) { w.Put(apiserver.Rules, otherRule) }, "another rule is applied"),
		wait(time.Second),
		inject(apiserver.Fault{Scope: pods, Effect: apiserver.Hang, For: time.Second}),
		inject(apiserver.Fault{Scope: pods, Effect: apiserver.Fail, For: 5 * time.Second}),
		recheck, wait(time.Second/2), joinPool(nodeName(0), "a"), wait(10*time.Second))
}

func TestNoTestTimesOutWhileItsPodCannotBeRead(t *testing.T) {
	pods := apiserver.Scope{Resource: apiserver.Pods}
	tellOfTests(t,
		driverRule(withTest), wait(time.Second), recheck, wait(2*time.Second),
		silence(pods), inject(apiserver.Fault{Scope: pods, Effect: apiserver.Forbid, For: 15 * time.Second}),
		wait(15*time.Second))
}

func TestARuleThatARestoreBringsBackKeepsItsTaints(t *testing.T) {
	g, rules := new(generator), apiserver.Scope{Verbs: watches, Resource: apiserver.Rules}
	tell(t,
		driverRule(func(*spec) {}), setFact(nodeName(0), driver, "False"), g.settle(), backUp,
		deleteRule, g.settle(), wait(5*time.Second),
		interrupt(rules, apiserver.Silence), restore, wait(20*time.Second))
}

func TestARequestThatARestoreBringsBackIsCancelledAgain(t *testing.T) {
	g, nodes := new(generator), apiserver.Scope{Verbs: watches, Resource: apiserver.Nodes}
	replace := &v1alpha1.Deadline{
		After: metav1.Duration{Duration: time.Second}, Action: v1alpha1.DeadlineActionReplace,
		MaxReplacements: new(int32(1)),
	}
	tell(t,
		driverRule(func(s *spec) { s.Deadline = replace }), wait(2*time.Second),
		joinPool(nodeName(1), "a"), wait(5*time.Second), g.settle(), backUp,
		interrupt(nodes, apiserver.Silence), deleteRule, wait(5*time.Second), restore, deleteRule)
}

// The rules are listed first after the restore, so the budget forgets a node that seems to be gone. That node's task
// cannot pay again while it has a veto.
func TestARequestThatCannotBeMadeAgainKeepsNoShareOfTheBudget(t *testing.T) {
	g := new(generator)
	listedAfter := func(resource *apiserver.Resource, delay time.Duration) step {
		return inject(apiserver.Fault{Scope: apiserver.Scope{Verbs: lists, Resource: resource}, Effect: apiserver.Hang, For: delay})
	}
	replace := &v1alpha1.Deadline{
		After: metav1.Duration{Duration: time.Second}, Action: v1alpha1.DeadlineActionReplace,
		MaxReplacements: new(int32(2)),
	}
	cordon := nodeChange(nodeName(1), func(node *corev1.Node) { node.Spec.Unschedulable = true }, "is cordoned")
	remove := change(func(w world) { w.remove(apiserver.Nodes, nodeName(1)) }, "the node is removed")
	tell(t,
		driverRule(func(s *spec) { s.Deadline = replace }), wait(2*time.Second),
		joinPool(nodeName(1), "a"), wait(5*time.Second), cordon, g.settle(), backUp, remove, g.settle(),
		listedAfter(apiserver.Nodes, 5*time.Second), listedAfter(apiserver.Tasks, 10*time.Second), restore,
		interrupt(apiserver.Scope{}, apiserver.Expire), wait(time.Minute), joinPool(nodeName(2), "a"), wait(5*time.Second))
}

func TestAManagerThatNeverSyncedStops(t *testing.T) {
	tell(t,
		inject(apiserver.Fault{Effect: apiserver.Unreachable, For: time.Minute}), wait(time.Second),
		newStep(func(c *cluster) { c.replicas[0].stop(false) }, "the manager is stopped"), wait(5*time.Second),
		newStep(func(c *cluster) { c.replicas[0].stop(false) }, "its successor is stopped"),
		driverRule(func(*spec) {}))
}

func TestAManagerThatIsStoppingDoesNotActOnOldFacts(t *testing.T) {
	g, csi := &generator{Rand: rand.New(rand.NewPCG(1, 1))}, facts[6]
	hang := apiserver.Fault{Scope: nodePatches, Effect: apiserver.Hang, For: 8 * time.Second}
	tell(t,
		driverRule(func(s *spec) { csi.require(g, s) }), g.settle(),
		inject(hang), setFact(nodeName(0), csi, "registered"), wait(time.Second),
		newStep(func(c *cluster) { c.replicas[0].stop(false) }, "the manager is stopped"), wait(time.Second),
		setFact(nodeName(0), csi, "absent"), recheck, wait(10*time.Second))
}

// The rest need more nodes, or a calmer cluster, than most generated scenarios have.

func TestOneThrottledNodeStartsNoOtherTimerAgain(t *testing.T) {
	g, bad := new(generator), nodeName(1)
	onBad := func(verb apiserver.Verb, effect apiserver.Effect) step {
		scope := apiserver.Scope{Verbs: []apiserver.Verb{verb}, Resource: apiserver.Nodes, Name: bad}
		return inject(apiserver.Fault{Scope: scope, Effect: effect, For: time.Hour})
	}
	tell(t,
		driverRule(func(s *spec) { s.ReleaseAfter = &metav1.Duration{Duration: 6 * time.Second} }),
		setFact(nodeName(0), driver, "False"), g.settle(),
		onBad(apiserver.Patch, apiserver.Fail), onBad(apiserver.Get, apiserver.Shed), joinPool(bad, "a"),
		setFact(nodeName(0), driver, "True"),
		newStep(func(c *cluster) { c.awaitModel(bad) }, "the other node must match the model"))
}

func TestFlappingNodesLeaveACalmOneItsShareOfRequests(t *testing.T) {
	const flapping = 30
	pools := func(names ...string) step {
		return driverRule(func(s *spec) {
			in := v1alpha1.LabelSelectorRequirement{Key: "pool", Operator: metav1.LabelSelectorOpIn, Values: names}
			s.NodeSelector = v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelSelectorRequirement{in}}
		})
	}
	steps := []step{setFact(nodeName(0), driver, "False"), pools("b")}
	for i := range flapping {
		steps = append(steps, joinPool(nodeName(1+i), "b"))
	}
	// Each node asks for the opposite of what it has, so the queue never runs dry.
	flap := change(func(w world) {
		for i := range flapping {
			node := w.node(nodeName(1 + i))
			w.set(node.Name, driver, map[bool]string{true: "True", false: "False"}[len(node.Spec.Taints) > 0])
		}
	}, "the nodes of pool b flap")
	flaps := slices.Repeat([]step{flap, wait(time.Second)}, 20)
	isHeld := newStep(func(c *cluster) {
		c.change(func(w world) {
			if len(w.node(nodeName(0)).Spec.Taints) == 0 {
				c.fail(errors.New("the calm node fails, and is not held"))
			}
		})
	}, "the calm node must be held")
	tellWith(t, settings{Nodes: 1 + flapping, Rules: 1, Replicas: 1, Workers: 1, QPS: 5},
		slices.Concat(steps, []step{wait(time.Minute)}, flaps, []step{pools("a", "b")}, flaps, []step{isHeld})...)
}

func TestAnAPIServerThatStartsIsNotTakenForAMissingPermission(t *testing.T) {
	g := new(generator)
	tell(t,
		driverRule(func(*spec) {}), g.settle(), wait(5*time.Second),
		newStep(func(c *cluster) {
			c.change(func(world) { c.traffic.untrue = v1alpha1.ReasonWatchForbidden })
		}, "the manager has all its permissions"),
		inject(apiserver.Fault{Effect: apiserver.Unreachable, For: 2 * time.Second}),
		inject(apiserver.Fault{Scope: apiserver.Scope{Verbs: reads}, Effect: apiserver.Forbid, For: 10 * time.Second}),
		interrupt(apiserver.Scope{}, apiserver.Reset), wait(time.Minute))
}
