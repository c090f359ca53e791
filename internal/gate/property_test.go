package gate_test

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// TestMain fixes the seed. The flags -rapid.seed and -rapid.checks still override it.
func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.checks", "1000") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

var (
	ruleNames   = []string{"a", "b", "c"}
	foreign     = corev1.Taint{Key: "example.com/foreign", Value: "v", Effect: corev1.TaintEffectNoExecute}
	ruleOptions = []ruleOption{
		bootstrap, rearm, dryRun, deleting, edited, maxHeld, unproven, unparsable, unknowable, sharing("a"), sharing("a"),
		sharing("b"),
		releaseAfter(time.Minute), holdAfter(time.Minute), heartbeatAge(3 * time.Minute),
		ruleBypass(at(2 * time.Minute)),
		deadline(time.Minute, v1alpha1.DeadlineActionReport), deadline(time.Minute, v1alpha1.DeadlineActionRelease),
		rearmContinuous, quarantine(1), quarantine(2), quarantine(2),
		deadline(time.Minute, v1alpha1.DeadlineActionReplace),
		func(s *source) {
			s.Spec.Checks = []v1alpha1.Check{{Name: "x", Expression: "has(node.metadata.annotations)"}}
		},
	}
	nodeOptions = []nodeOption{
		passes, fails, fails, cordoned, uncordoned, recheck("*"), recheck("a, typo"),
		passes, passes, fails, reports(agent, corev1.ConditionTrue, time.Hour), relabelled, labelled, untainted,
		ensure(taint("a")), ensure(taint("b")), ensure(taint("stray")), ensure(foreign), booted("1"), booted("2"),
		markerOfA,
		annotated(v1alpha1.BypassAnnotation, at(time.Minute)),
		func(n *corev1.Node) { delete(n.Annotations, v1alpha1.RecordAnnotation) },
	}
)

func ensure(t corev1.Taint) nodeOption {
	return func(n *corev1.Node) {
		if !record.IDOf(t).In(n.Spec.Taints) {
			n.Spec.Taints = append(n.Spec.Taints, t)
		}
	}
}

// world is the input of one decision.
type world struct {
	node  *corev1.Node
	rules []*gate.Rule
	facts gate.Facts
	now   time.Time
}

func (w world) decide() gate.Plan { return gate.Decide(w.node, w.rules, w.facts, w.now) }

func drawRules(t *rapid.T) (rules []*gate.Rule) {
	for _, name := range ruleNames {
		if rapid.IntRange(0, 3).Draw(t, "exists") > 0 {
			rules = append(rules, aRule(name,
				rapid.SliceOfN(rapid.SampledFrom(ruleOptions), 0, 3).Draw(t, "options")...))
		}
	}
	return rules
}

// overHistories checks a property at each step of a random life of one node.
func overHistories(t *testing.T, property func(*rapid.T, world, gate.Plan)) {
	t.Helper()
	rapid.Check(t, func(t *rapid.T) {
		w := world{
			node:  aNode(aged(rapid.SampledFrom([]time.Duration{0, 24 * time.Hour}).Draw(t, "age"))),
			rules: drawRules(t), now: t0,
		}
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			for _, change := range rapid.SliceOfN(rapid.SampledFrom(nodeOptions), 0, 3).Draw(t, "changes") {
				change(w.node)
			}
			if rapid.IntRange(0, 3).Draw(t, "new rules") == 3 {
				w.rules = drawRules(t)
			}
			waits := []time.Duration{0, 1234567, time.Minute, 10 * time.Minute}
			w.now = w.now.Add(rapid.SampledFrom(waits).Draw(t, "wait"))
			confirmed := rapid.Bool().Draw(t, "confirmed")
			w.facts.Observer = check.NodeOnly{}
			w.facts.Departed = func(record.RuleKey) bool { return confirmed }
			place := rapid.SampledFrom([]gate.Place{gate.PlaceGranted, gate.PlaceRefused}).Draw(t, "place")
			w.facts.Places = map[types.UID]gate.Place{uidOf(rapid.SampledFrom(ruleNames).Draw(t, "asker")): place}
			before, plan := w.node.DeepCopy(), w.decide()
			if diff := cmp.Diff(before, w.node); diff != "" {
				t.Fatalf("Decide changed its node:\n%s", diff)
			}
			property(t, w, plan)
			w.facts.Memory = plan.Memory
			if rapid.IntRange(0, 4).Draw(t, "write fails") < 4 {
				w.node = plan.Apply(w.node)
			}
		}
	})
}

func sameResult(t *rapid.T, what string, w world, want, got gate.Plan) {
	if diff := cmp.Diff(want.Apply(w.node), got.Apply(w.node), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s changed the result:\n%s", what, diff)
	}
}

func TestDecidingAgainChangesNothing(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, plan gate.Plan) {
		before := w.node
		w.node, w.facts.Memory = plan.Apply(w.node), plan.Memory
		if again := w.decide(); again.Writes() || len(again.Changes) > 0 {
			t.Fatalf("from %v %v\nthe second plan has changes %v and gives:\n%s", before.Spec.Taints,
				before.Annotations, again.Changes, cmp.Diff(w.node, again.Apply(w.node)))
		}
	})
}

func TestTimeAloneWritesNothingBeforeNextDue(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, plan gate.Plan) {
		if !plan.NextDue.IsZero() && !plan.NextDue.After(w.now) {
			t.Fatalf("next due at %v, which is not after %v", plan.NextDue, w.now)
		}
		w.node, w.facts.Memory, w.now = plan.Apply(w.node), plan.Memory, plan.NextDue.Add(-time.Nanosecond)
		if plan.NextDue.IsZero() {
			w.now = t0.Add(1000 * time.Hour)
		}
		if later := w.decide(); later.Writes() {
			t.Fatalf("at %v the plan gives:\n%s", w.now, cmp.Diff(w.node, later.Apply(w.node)))
		}
	})
}

func TestTheOrderOfRulesDoesNotMatter(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, plan gate.Plan) {
		w.rules = rapid.Permutation(w.rules).Draw(t, "order")
		sameResult(t, "the order", w, plan, w.decide())
	})
}

func TestOnlyOwnedOrSelectedTaintsAreTouched(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, plan gate.Plan) {
		recorded, _ := record.Read(w.node)
		ours := map[record.TaintID]bool{}
		for _, entry := range recorded.Rules {
			ours[entry.Taint] = true
		}
		for _, rule := range w.rules {
			ours[rule.Taint] = ours[rule.Taint] || rule.Selects(w.node) && !rule.Spec.DryRun
		}
		others := func(taints []corev1.Taint) []corev1.Taint {
			return slices.DeleteFunc(append([]corev1.Taint{}, taints...),
				func(t corev1.Taint) bool { return ours[record.IDOf(t)] })
		}
		if diff := cmp.Diff(others(w.node.Spec.Taints), others(plan.Taints)); diff != "" {
			t.Fatalf("other taints changed:\n%s", diff)
		}
	})
}

func TestAHoldHasItsTaintAndItsRecord(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, plan gate.Plan) {
		node := plan.Apply(w.node)
		recorded, err := record.Read(node)
		for _, v := range plan.Verdicts {
			if v.Held && (err != nil || !v.Rule.Taint.In(node.Spec.Taints) ||
				recorded.Rules[v.Rule.Key].Taint != v.Rule.Taint) {
				t.Fatalf("rule %s holds a node with %v and %v", v.Rule.Name, node.Spec.Taints, node.Annotations)
			}
		}
	})
}

func TestAnEqualDigestMeansAnEqualPlan(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, plan gate.Plan) {
		other := w
		other.node = w.node.DeepCopy()
		rapid.SampledFrom(nodeOptions).Draw(t, "change")(other.node)
		if gate.Digest(other.node) == gate.Digest(w.node) &&
			!slices.ContainsFunc(w.rules, (*gate.Rule).ReadsBeyondDigest) {
			sameResult(t, "what the digest leaves out", w, plan, other.decide())
		}
	})
}

func TestNoAnnotationLiftsAForeignTaint(t *testing.T) {
	forged := rapid.Custom(func(t *rapid.T) string {
		entry := map[string]any{
			"rule": rapid.String().Draw(t, "rule"),
			"taint": rapid.SampledFrom([]any{foreign, taint("a"), nil, 7,
				map[string]string{"key": "readiness.k8s.io/"}}).Draw(t, "taint"),
			"heldSince": rapid.SampledFrom([]any{nil, at(0), "0000-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00",
				"soon"}).Draw(t, "since"),
			"failures": rapid.SampledFrom([]any{nil, []string{},
				[]string{at(0), "9999-12-31T23:59:59-23:00"}}).Draw(t, "failures"),
			"heartbeats": rapid.SampledFrom([]any{nil, map[string]string{}}).Draw(t, "heartbeats"),
			"quarantine": map[string]any{"since": rapid.SampledFrom([]any{nil, at(0)}).Draw(t, "quarantined"),
				"cause": "\x1b"},
			"overdue": rapid.Bool().Draw(t, "overdue"),
		}
		uid := rapid.SampledFrom([]types.UID{uidOf("a"), "gone", ""}).Draw(t, "uid")
		stored := map[string]any{"version": rapid.IntRange(1, 3).Draw(t, "version"), "rules": map[types.UID]any{uid: entry}}
		if stored["version"] == 2 {
			key := record.KeyOf("a", uid)
			line := rapid.StringMatching(`(new|-|complete|x) (a|a:b|example.com/foreign:NoExecute|a/b/c|:)? ?-?[0-9a-z]{0,13}`)
			stored["rules"] = map[record.RuleKey]string{key: line.Draw(t, "line")}
			stored["details"] = map[record.RuleKey]any{key: entry}
		}
		value, _ := json.Marshal(stored)
		return string(value)
	})
	keys := []string{v1alpha1.RecordAnnotation, v1alpha1.RecordAnnotation, v1alpha1.BypassAnnotation,
		v1alpha1.RecheckAnnotation,
		v1alpha1.CompletionMarkerPrefix + string(uidOf("z"))}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(forged, forged, rapid.String(),
			rapid.SampledFrom([]string{"null", `{"version":1}`, `{"version":1,"rules":{"x":null}}`})).Draw(t, "value")
		w := world{
			node:  aNode(ensure(foreign), annotated(rapid.SampledFrom(keys).Draw(t, "key"), value)),
			rules: drawRules(t), now: t0,
		}
		plan := w.decide()
		if w.node = plan.Apply(w.node); !slices.Contains(w.node.Spec.Taints, foreign) {
			t.Fatal("the foreign taint is gone")
		}
		if again := w.decide(); again.Writes() {
			t.Fatalf("the annotation causes a second write:\n%s", cmp.Diff(w.node, again.Apply(w.node)))
		}
	})
}
