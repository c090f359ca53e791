package gate_test

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

func tested(check string, retries int32) ruleOption {
	return func(s *source) {
		test := &v1alpha1.TestCheck{Namespace: "tests", PodTemplate: "burn", Retries: &retries}
		s.Spec.Checks = append(s.Spec.Checks, v1alpha1.Check{Name: check, Test: test})
	}
}

// testBed is one node under the real gate, planner and judge. All that they want is done at once.
type testBed struct {
	t             rapid.TB
	node          *corev1.Node
	rules         []*gate.Rule
	now           time.Time
	watchingSince time.Time
	place         gate.Place
	template      *task.Template
	work          string
	// blind says that tasks cannot be read.
	blind bool

	plan   gate.Plan
	needs  *task.Node
	ledger *task.Ledger
	// pod is that of the active task.
	pod      *task.Pod
	podSince time.Time
	// replaced says that the last pass of the planner wanted a replacement.
	replaced bool
}

func newTestBed(t rapid.TB, rules ...*gate.Rule) *testBed {
	b := &testBed{
		t: t, node: aNode(joining, passes, booted("0")), rules: rules, now: t0, place: gate.PlaceGranted,
		ledger: task.NewLedger(),
	}
	b.useImage("first")
	return b
}

func (b *testBed) useImage(image string) {
	spec := corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}
	b.template = task.NewTemplate(&corev1.PodTemplate{Template: corev1.PodTemplateSpec{Spec: spec}})
}

func (b *testBed) passElsewhere(machineType string) {
	b.now = b.now.Add(time.Second)
	b.ledger.NotePass(b.template.PodSpec, machineType, task.Pass{Node: "another", At: b.now})
}

func (b *testBed) deleteTasks() {
	b.ledger = task.NewLedger()
	b.pod = nil
}

func (b *testBed) Observe(rule *gate.Rule, check v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if check.Test == nil {
		return observer{}.Observe(rule, check, subject)
	}
	facts := task.TestFacts{Ledger: b.ledger, Template: b.template, Work: b.work}
	if b.blind {
		facts.Ledger = nil
		facts.Problem = &gate.Problem{Cause: "the watch is broken"}
	}
	return task.Follow(rule, check, subject, facts)
}

// decide returns the first rule's verdict once nothing more happens.
func (b *testBed) decide(changes ...nodeOption) *gate.Verdict {
	b.t.Helper()
	for _, change := range changes {
		change(b.node)
	}
	for range 10 {
		places := map[types.UID]gate.Place{uidOf("a"): b.place, uidOf("b"): b.place}
		b.plan = gate.Decide(b.node, b.rules, gate.Facts{Observer: b, Memory: b.plan.Memory, Places: places}, b.now)
		b.node = b.plan.Apply(b.node)
		b.needs = task.NeedsOf(b.node, &b.plan, b.needs, b.now)
		if b.plan.Writes() || !b.blind && b.runTasks() {
			continue
		}
		if len(b.rules) == 0 {
			return nil
		}
		return gate.VerdictOf(b.plan.Verdicts, b.rules[0].UID)
	}
	b.t.Fatalf("the node never comes to rest: %v", b.node.Annotations)
	return nil
}

// runTasks says whether it has changed one.
func (b *testBed) runTasks() (changed bool) {
	for _, t := range b.ledger.Active() {
		step := task.Judge(task.Situation{
			Task: t, Node: b.needs, Pod: b.pod, Since: b.podSince, WatchingSince: b.watchingSince,
			HasPassed: b.ledger.HasPassed(t.Spec.Test.PodSpec), Now: b.now,
		})
		next := t.DeepCopy()
		next.Status = step.Status
		b.ledger.Replace(task.Pack(t), task.Pack(next))
		switch {
		case step.Status.Phase.Finished():
			b.pod = nil
		case step.Halt:
			b.pod.Deadline = task.HaltDeadline * time.Second
			b.podSince = b.now
		}
		if step.Halt || step.Status.Phase != t.Status.Phase || step.Status.Reason != t.Status.Reason {
			return true
		}
	}
	return b.needs != nil && b.createTasks()
}

func (b *testBed) createTasks() (created bool) {
	world := task.World{
		Rules: b.rules, MayTest: b.rules, MayRequest: b.rules,
		Nodes: with(b.needs), Ledger: b.ledger, Active: b.ledger.Active(),
		Budgets: map[types.UID]*task.Budget{uidOf("a"): {Limit: 1}}, WatchingSince: b.watchingSince, Now: b.now,
		Work: func(*task.Node, *gate.Rule) string { return b.work },
	}
	b.replaced = false
	for _, t := range task.Next(world).Create {
		if t.Spec.Action == v1alpha1.TaskActionReplace {
			b.replaced = true
			continue
		}
		t.CreationTimestamp = metav1.NewTime(b.now)
		b.ledger.Replace(nil, task.Pack(t))
		b.pod = &task.Pod{NamespacedName: task.PodOf(t)}
		b.podSince = b.now
		created = true
	}
	return created
}

func (b *testBed) podTurns(state task.PodState, changes ...nodeOption) *gate.Verdict {
	b.t.Helper()
	b.now = b.now.Add(time.Millisecond)
	b.pod.State = state
	b.pod.Step = 1
	b.podSince = b.now
	return b.decide(changes...)
}

func (b *testBed) want(v *gate.Verdict, held bool, words string) {
	b.t.Helper()
	if reason := v.Findings[len(v.Findings)-1].Reason; v.Held != held || !strings.Contains(reason, words) {
		b.t.Fatalf("held is %t for %q, want %t for %q", v.Held, reason, held, words)
	}
}
