package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

const (
	heldNow        = "a [record] +a"
	stillHeld      = "a [record]"
	quarantinedNow = "a [record] quarantine:a +a"
)

// passing starts a story with a healthy node in service, under rule a.
func passing(options ...ruleOption) step {
	return step{rules: with(aRule("a", options...)), node: does(passes, pod("1", gate.Pass))}
}

// quarantined goes on from a node that is in quarantine, and passes again.
func quarantined(options []ruleOption, steps ...step) []step {
	return append([]step{
		passing(append(options, quarantine(1))...),
		{node: does(fails), grant: true, want: quarantinedNow},
		{node: does(passes), want: stillHeld},
	}, steps...)
}

func TestQuarantine(t *testing.T) {
	const m = time.Minute
	failsOnce, recovers := step{node: does(fails), want: heldNow}, step{node: does(passes), want: "[record] -a"}
	play(t, map[string][]step{
		"the first failure is kept, across a restart and for ever": quarantined(nil,
			step{at: 1000 * time.Hour, restart: true, want: stillHeld}),
		"the second failure within the window is kept": {
			passing(quarantine(2)), failsOnce, recovers, {at: 59 * m, node: does(fails), want: quarantinedNow},
		},
		"a failure outside the window is forgotten": {
			passing(quarantine(2)), failsOnce, recovers, {at: 61 * m, node: does(fails), want: heldNow},
			{at: 200 * m, node: does(passes), want: "-a"},
		},
		"a failure shorter than holdAfter counts, and the quarantine does not wait": {
			passing(quarantine(2), holdAfter(m)), {node: does(fails), want: "[record]", due: m},
			{node: does(passes), want: "[record]"}, {node: does(fails), want: quarantinedNow},
		},
		"a failure that is never written counts": {
			passing(quarantine(1)), {node: does(fails), unwritten: true, want: quarantinedNow},
			{at: 2 * time.Hour, node: does(passes), grant: true, want: quarantinedNow},
		},
		"a failure that goes on counts once, across restarts and unknown": {
			passing(quarantine(2), needsPod), {node: does(pod("1", gate.Fail)), want: heldNow},
			{restart: true, want: stillHeld}, {node: does(pod("1", gate.Unknown)), want: stillHeld},
			{node: does(fails), want: stillHeld},
		},
		"a second failure counts that begins while the controller is down": {
			passing(quarantine(2)), failsOnce, recovers, {restart: true, node: does(fails), want: quarantinedNow},
		},
		"a failure counts that unknown leads up to": {
			passing(quarantine(1), needsPod), {node: does(pod("1", gate.Unknown))},
			{node: does(pod("1", gate.Fail)), want: quarantinedNow},
		},
		"maxHeld applies": {
			passing(quarantine(1), maxHeld), {node: does(fails), want: "[record] quarantine:a"},
			{node: does(passes), want: "[record]"}, {grant: true, want: heldNow},
		},
		"a bypass applies": quarantined(nil,
			step{node: does(annotated(v1alpha1.BypassAnnotation, at(m))), want: "[record] -a", due: m},
			step{at: m, grant: true, want: heldNow}),
		"the deadline applies": quarantined(nil, step{
			at: m, rules: with(aRule("a", quarantine(1), deadline(m, v1alpha1.DeadlineActionRelease))),
			want: "[record] !a -a",
		}),
		"it outlasts a spell outside the selector": quarantined(nil,
			step{node: does(relabelled), want: "[record] -a"},
			step{node: does(labelled), restart: true, grant: true, want: heldNow}),
		"failures outlast a spell outside the selector": {
			passing(quarantine(2)), {node: does(fails), unwritten: true, want: heldNow},
			{node: does(passes, relabelled), want: "[record]"}, {node: does(labelled), restart: true, want: "[record]"},
			{node: does(fails), want: quarantinedNow},
		},
		"it outlasts an edit": quarantined(nil, step{rules: with(aRule("a", edited)), want: stillHeld}),
		"a rule that takes over inherits it": quarantined(nil,
			step{rules: with(aRule("a", quarantine(1)), b), want: stillHeld},
			step{rules: with(aRule("a", quarantine(1), deleting), b), want: stillHeld},
			step{rules: with(b), restart: true, want: stillHeld},
			step{node: does(recheck("b")), want: "recheck:b -b freed:b"}),
		"a rule inherits it from one whose finalizer was forced off": quarantined(nil,
			step{rules: with(b), cached: true, want: stillHeld}, step{want: stillHeld}, step{want: stillHeld}),
		"a rule inherits it from one that had no place for the node": {
			passing(quarantine(1), maxHeld), {node: does(fails), want: "[record] quarantine:a"},
			{node: does(passes), rules: with(aRule("a", deleting), b), grant: true, want: "a [record] +b"},
		},
		"it goes with its rule": quarantined(nil, step{rules: with(aRule("a", deleting), aRule("c")), want: "-a freed:a"}),
		"a rearming reboot ends it": {
			{rules: with(aRule("a", quarantine(1), rearmContinuous)), node: does(passes, booted("1")),
				want: "[record]"},
			{node: does(fails), want: quarantinedNow}, {node: does(passes, booted("2")), want: "a [record] freed:a"},
			{node: does(beats(m)), want: "[record] -a"},
		},
	})
}

func TestWhatIsNoFailure(t *testing.T) {
	const m = time.Minute
	released := step{node: does(passes, pod("2", gate.Pass)), want: "-a"}
	gpuLabel := func(s *source) {
		s.Spec.Checks = append(s.Spec.Checks,
			v1alpha1.Check{Name: "gpu", Expression: `!("lost" in node.metadata.labels)`})
	}
	loseGPU := func(n *corev1.Node) { n.Labels["lost"] = "true" }
	play(t, map[string][]step{
		"a node that fails when first met": {{rules: with(aRule("a", quarantine(1))), want: heldNow}, released},
		"an edit": {
			passing(quarantine(1)), {rules: with(aRule("a", quarantine(1), edited, expr("false"))), want: heldNow},
		},
		"an edit while the controller is down": {
			passing(quarantine(2)), {node: does(fails), want: heldNow}, {node: does(passes), want: "[record] -a"},
			{rules: with(aRule("a", quarantine(2), edited, expr("false"))), restart: true, want: heldNow},
		},
		"an old heartbeat": {
			{rules: with(aRule("a", quarantine(1), heartbeatAge(m))), node: does(passes), due: m},
			{at: m, want: heldNow}, {at: m, node: does(beats(m)), want: "-a", due: 2 * m},
		},
		"a pod that is replaced": {
			passing(quarantine(1), needsPod), {node: does(pod("", gate.Fail)), want: heldNow},
			{node: does(pod("2", gate.Fail)), want: stillHeld}, released,
			{node: does(pod("2", gate.Fail)), want: quarantinedNow},
		},
		"a pod that is replaced between two decisions": {
			passing(quarantine(1), needsPod), {node: does(pod("2", gate.Fail)), want: heldNow}, released,
		},
		"what goes away with a pod that is replaced, unless it stays away": {
			passing(quarantine(1), needsPod, gpuLabel), {node: does(pod("", gate.Fail), loseGPU), want: heldNow},
			{node: does(pod("2", gate.Pass)), want: "a [record] quarantine:a"},
		},
		"a failure that begins on an unschedulable node": {
			passing(quarantine(1)), {node: does(cordoned, fails), want: heldNow},
			{node: does(uncordoned), want: stillHeld}, released,
		},
		"a failure that begins outside the selector": {
			passing(quarantine(1)), {node: does(relabelled)}, {node: does(fails, labelled), want: heldNow},
		},
		"a joining node that falls back": {
			{rules: with(aRule("a", quarantine(1), releaseAfter(m))), node: does(joining), want: heldNow},
			{node: does(passes), want: stillHeld, due: m}, {node: does(fails), want: stillHeld},
		},
		"dry run": {passing(quarantine(1), dryRun), {node: does(fails)}, passing(quarantine(1), edited)},
	})
}

func TestRecheck(t *testing.T) {
	const m = time.Minute
	slowBoot := with(aRule("a", bootstrap, maxHeld))
	play(t, map[string][]step{
		"it ends a quarantine": quarantined(nil, step{node: does(recheck("*")), want: "recheck:a -a freed:a"}, step{}),
		"it takes names, and warns of unknown ones": quarantined(nil,
			step{node: does(recheck(" typo, a,")), want: "ignored:typo recheck:a -a freed:a"}),
		"an unknown name changes nothing else": quarantined(nil,
			step{node: does(recheck("typo")), want: "a [record] ignored:typo"},
			step{node: does(recheck("")), want: "a [record] ignored:"}),
		"an unknown name waits until the cache is known to have every rule": {
			{rules: noRules, node: does(passes, recheck("a")), cached: true, want: "[recheck]"},
			{rules: with(a), cached: true, want: "recheck:a"},
		},
		"a dry run ignores it": quarantined(nil,
			step{rules: with(aRule("a", dryRun)), node: does(recheck("a")), want: "[record] ignored:a -a"}),
		"a node that still fails is held, but not in quarantine": quarantined(nil,
			step{node: does(fails, recheck("a")), want: "a [record] recheck:a freed:a"},
			step{node: does(passes), want: "-a"}),
		"it reaches a node outside the selector": quarantined(nil,
			step{node: does(relabelled), want: "[record] -a"}, step{node: does(recheck("a")), want: "recheck:a freed:a"},
			step{node: does(labelled)}),
		"it forgets failures that were never written": {
			passing(quarantine(2)), {node: does(fails), unwritten: true, want: heldNow},
			{node: does(passes, recheck("a")), want: "recheck:a"}, {node: does(fails), want: heldNow},
		},
		"it starts the deadline again": {
			{rules: with(aRule("a", deadline(m, v1alpha1.DeadlineActionReport))), want: heldNow, due: m},
			{at: m, want: "a [record] [overdue] !a"},
			{at: 2 * m, node: does(recheck("a")), want: "a [record] recheck:a", due: 3 * m},
		},
		"it forgets a waiver": {
			{rules: with(aRule("a", deadline(m, v1alpha1.DeadlineActionRelease))), want: heldNow, due: m},
			{at: m, want: "[record] !a -a"},
			{at: m, node: does(recheck("a")), want: "a [record] recheck:a +a", due: 2 * m},
		},
		"it forgets a marker, and even a young node stays in service": {
			{rules: slowBoot, node: does(joining, passes), want: "[marker]"},
			{node: does(fails, recheck("a")), want: "[record] recheck:a"}, {restart: true, want: "[record]"},
			{grant: true, want: heldNow}, {node: does(passes), want: "[marker] -a"},
		},
		"a bootstrap that still passes is complete again": {
			{rules: slowBoot, node: does(passes, markerOfA, recheck("*")), want: "[marker] recheck:a"},
		},
	})
}

// flapping is a node that flaps under a controller whose writes may fail and whose cache may lag.
type flapping struct {
	rules []*gate.Rule
	// versions are all that the API server has stored. The leader has decided those before seen.
	versions []*corev1.Node
	seen     int
	memory   gate.Memory
	now      time.Time
}

func (f *flapping) latest() *corev1.Node { return f.versions[len(f.versions)-1] }

// catchUp decides each new version for its memory, and then the latest once more.
func (f *flapping) catchUp() gate.Plan {
	var plan gate.Plan
	for _, node := range append(f.versions[f.seen:len(f.versions):len(f.versions)], f.latest()) {
		plan = gate.Decide(node, f.rules, gate.Facts{Memory: f.memory}, f.now)
		f.memory = plan.Memory
	}
	f.seen = len(f.versions)
	return plan
}

func (f *flapping) write() {
	plan := f.catchUp()
	f.versions = append(f.versions, plan.Apply(f.latest()))
}

func TestEachFailureCountsExactlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 4
		f := &flapping{rules: with(aRule("a", quarantine(limit))), versions: with(aNode(passes)), now: t0}
		failures, failing, leaderBegan := 0, false, 0
		flap := func(*rapid.T) {
			node := f.latest().DeepCopy()
			if failing = !failing; failing {
				fails(node)
				failures++
			} else {
				passes(node)
			}
			f.versions = append(f.versions, node)
		}
		t.Repeat(map[string]func(*rapid.T){
			"flap":              flap,
			"wait":              func(*rapid.T) { f.now = f.now.Add(time.Second) },
			"decide, not write": func(*rapid.T) { f.catchUp() },
			"write":             func(*rapid.T) { f.write() },
			"a new leader with a late cache": func(t *rapid.T) {
				f.write()
				// The cache begins no earlier than the last leader did.
				f.memory, f.seen = gate.Memory{}, rapid.IntRange(leaderBegan, len(f.versions)-1).Draw(t, "version")
				f.now, leaderBegan = f.now.Add(time.Second), len(f.versions)-1
			},
		})
		f.write()
		recorded, _ := record.Read(f.latest())
		entry := recorded.Rules[a.Key]
		if entry.Quarantine.Active() != (failures >= limit) || failures < limit && len(entry.Failures) != failures {
			t.Fatalf("after %d failures the entry is %+v", failures, entry)
		}
	})
}
