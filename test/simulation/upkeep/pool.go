// Package upkeep is a pool of machines under one rule with retests, pairs and repair, and the judge of what the
// manager does to them. Each machine has a truth that the manager cannot see, and that no restore of etcd takes back.
//
// The judge goes by that truth, and by what anyone can see: taints, requests, pods, tasks, events and the rule's
// conditions. It never reads the record, and shares no code with internal/.
package upkeep

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// Pool is the world and its judge. Call it only under the lock of the store's server.
type Pool struct {
	Setup
	// Checked counts what the judge has looked at.
	Checked map[string]int
	// Image is the fault of each new machine.
	Image Fault
	// TestIsBroken fails the burn-in everywhere, and SwitchIsDown every pair.
	TestIsBroken, SwitchIsDown bool
	// Resting keeps further jobs from coming by themselves.
	Resting bool

	store    *apiserver.Store
	note     func(format string, args ...any)
	random   *rand.Rand
	machines []*Machine
	// runs has what each test pod has done, by its task and its node.
	runs map[runKey]*run
	// origins is by the task's UID.
	origins map[types.UID]origin
	// ruleChangedAt is when the rule last came, went, or began or ended a dry run.
	ruleChangedAt time.Time
	ruleDeleted   bool

	histories map[types.UID]*history
	// events has the node and the reason of each, by its name.
	events map[string]*corev1.Event
	// calmFrom is from when the manager has got over all faults.
	calmFrom, restoredAt time.Time
	// lastHold is the last tick at which some node had the taint.
	lastHold time.Time
	// replacements has, for each one under this rule, the earliest time at which the budget may have been charged.
	replacements []time.Time
	// unconfirmed is the last request for a failure that may not have been the node's own, until a node passes.
	unconfirmed *history
}

// New registers the machines. Note adds a line to the story.
func New(store *apiserver.Store, setup Setup, note func(format string, args ...any)) *Pool {
	p := &Pool{
		Setup: setup, Checked: map[string]int{}, store: store, note: note, random: rand.New(rand.NewPCG(setup.Seed, 1)),
		runs: map[runKey]*run{}, histories: map[types.UID]*history{}, events: map[string]*corev1.Event{},
		origins: map[types.UID]origin{}, ruleDeleted: true,
	}
	p.Rule = *setup.Rule.DeepCopy()
	return p
}

// Install puts in place all but the rule. Its nodes are in service, unless the rule comes while they are young.
func (p *Pool) Install() {
	p.store.Put(apiserver.PriorityClasses, &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RetestPriorityClass},
		Value:      -100, PreemptionPolicy: new(corev1.PreemptNever),
	})
	for _, check := range p.Rule.Checks {
		container := corev1.Container{Name: "test", Image: check.Name}
		if check.Test.WaitFor != v1alpha1.WaitForNothing {
			container.Resources = oneGPU
		}
		p.store.Put(apiserver.PodTemplates, &corev1.PodTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: model.TestNamespace, Name: check.Name},
			Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		})
	}
	for i := range p.Nodes {
		p.machines = append(p.machines, &Machine{pool: p, slot: i, name: NodeName(i)})
		p.machines[i].register(nil)
	}
}

// Machine returns the one that has a node's name now.
func (p *Pool) Machine(slot int) *Machine { return p.machines[slot] }

// Tick has the kubelets, the scheduler and the remediator each take one step. It returns what the manager has failed
// to do in time, if anything.
func (p *Pool) Tick() error {
	p.noticeRestore()
	p.syncRule()
	for _, m := range p.machines {
		m.syncNode()
	}
	pods := p.podsByNode()
	for _, m := range p.machines {
		m.remediate()
		m.runJobs(pods[m.name])
		m.runTests(pods[m.name])
	}
	return p.checkDelays(pods)
}

// podsByNode has a test's pod under the node that it is for, also before it is bound.
func (p *Pool) podsByNode() map[string][]*corev1.Pod {
	pods := map[string][]*corev1.Pod{}
	for _, object := range p.store.List(apiserver.Pods) {
		pod := object.(*corev1.Pod)
		node := pod.Spec.NodeName
		if isTest(pod) {
			node = metav1.GetControllerOf(pod).Name
		}
		pods[node] = append(pods[node], pod)
	}
	return pods
}

// edit changes a copy of an object and stores it, if the object exists.
func edit[T apiserver.Object](p *Pool, resource *apiserver.Resource, key string, do func(T)) {
	if stored := p.store.Get(resource, key); stored != nil {
		object := stored.DeepCopyObject().(T)
		do(object)
		p.store.Put(resource, object)
	}
}

func (p *Pool) editPod(pod *corev1.Pod, do func(*corev1.Pod)) {
	edit(p, apiserver.Pods, keyOf(pod), do)
}

// remove deletes an object, and forces its finalizers off.
func (p *Pool) remove(resource *apiserver.Resource, key string) {
	p.store.Delete(resource, key)
	edit(p, resource, key, func(object apiserver.Object) { object.SetFinalizers(nil) })
}

func keyOf(pod *corev1.Pod) string { return apiserver.Key(pod.Namespace, pod.Name) }
