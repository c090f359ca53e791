package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func evicts(s *source) { s.Spec.Taint.Effect = corev1.TaintEffectNoExecute }

func holdsAll(s *source) { s.Spec.MaxHeld = new(intstr.FromString("100%")) }

// underSIGsCRD is a rule that was read from the API server, with a status that has no default.
func underSIGsCRD(s *source) { s.ResourceVersion = "1" }

func needsDaemonSets(s *source) {
	s.Spec.Checks = append(s.Spec.Checks, v1alpha1.Check{Name: "critical", DaemonSets: &v1alpha1.DaemonSetsCheck{}})
}

func TestWhichHoldsNeedAPlace(t *testing.T) {
	ready, crashed := pod("p", gate.Pass), pod("p", gate.Fail)
	for name, tc := range map[string]struct {
		rule *gate.Rule
		node []nodeOption
		want gate.Limit
	}{
		"a failure under a proven rule":    {aRule("a"), does(fails), gate.NoLimit},
		"a rule that no node has met":      {aRule("a", unproven), does(fails), gate.LimitUnproven},
		"the same in a bootstrap":          {aRule("a", unproven, bootstrap), does(fails), gate.LimitUnproven},
		"a joining node":                   {aRule("a", unproven, evicts), does(fails, joining), gate.NoLimit},
		"an eviction":                      {aRule("a", evicts), does(fails), gate.LimitEviction},
		"an eviction under the SIGs CRD":   {aRule("a", evicts, underSIGsCRD), does(fails), gate.NoLimit},
		"a daemonSets check":               {aRule("a", needsDaemonSets), does(passes, crashed), gate.LimitDaemonSets},
		"a condition beside that check":    {aRule("a", needsDaemonSets), does(fails, crashed), gate.NoLimit},
		"a condition alone beside it":      {aRule("a", needsDaemonSets), does(fails, ready), gate.NoLimit},
		"maxHeld takes the default's part": {aRule("a", evicts, maxHeld), does(fails), gate.LimitMaxHeld},
	} {
		v := gate.Decide(aNode(tc.node...), with(tc.rule), gate.Facts{Observer: observer{}}, t0).Verdicts[0]
		if v.Limit != tc.want || v.Held != (tc.want == gate.NoLimit) {
			t.Errorf("%s: got limit %d and state %s, want limit %d", name, v.Limit, v.State, tc.want)
		}
	}
}

// It stays under maxHeld, so that it gives way like any other hold once that is lowered.
func TestAHoldWaitsForNoPlaceUnderAMaxHeldThatCannotBeReached(t *testing.T) {
	v := gate.Decide(aNode(fails), with(aRule("a", unproven, evicts, holdsAll)), gate.Facts{Observer: observer{}}, t0).Verdicts[0]
	if !v.Held || v.TakesPlace() || v.Exempt || v.Limit != gate.LimitMaxHeld {
		t.Errorf("got state %s under limit %d; takes a place: %t, exempt: %t", v.State, v.Limit, v.TakesPlace(), v.Exempt)
	}
}

func TestProofGoesByTheRequirementsAlone(t *testing.T) {
	digest := aRule("a").Requirements
	for name, tc := range map[string]struct {
		edit ruleOption
		same bool
	}{
		"a timer":      {holdAfter(time.Minute), true},
		"a dry run":    {dryRun, true},
		"a condition":  {alsoRequires(v1alpha1.ConditionRequirement{Type: "typo"}), false},
		"a check":      {needsPod, false},
		"the policy":   {anyOf, false},
		"the selector": {func(s *source) { s.Spec.NodeSelector.MatchLabels["pool"] = "b" }, false},
	} {
		if same := aRule("a", tc.edit).Requirements == digest; same != tc.same {
			t.Errorf("after an edit of %s, the proof stands: %t", name, same)
		}
	}
}

func TestAHoldWithoutAPlace(t *testing.T) {
	strict, critical := with(aRule("a", quarantine(1))), with(aRule("a", needsDaemonSets))
	ready, crashed := pod("p", gate.Pass), pod("p", gate.Fail)
	quarantined := func(rules []*gate.Rule, then ...step) []step {
		return append([]step{
			{rules: rules, node: does(passes)},
			{node: does(fails), refuse: true, want: "a [record] quarantine:a +a"},
		}, then...)
	}
	play(t, map[string][]step{
		"a quarantine alone keeps no node held past the limit": quarantined(strict,
			step{node: does(passes), refuse: true, want: "[record] -a"},
			step{grant: true, want: "a [record] +a"},
		),
		"it stays until the limiter has answered": quarantined(strict,
			step{node: does(passes), restart: true, want: "a [record]"},
			step{refuse: true, want: "[record] -a"},
		),
		"a place is kept across a restart, and given up by a new failure": quarantined(strict,
			step{node: does(passes), grant: true, want: "a [record]"},
			step{restart: true, refuse: true, want: "a [record]"},
			step{node: does(fails), want: "a [record]"},
			step{node: does(passes), refuse: true, want: "[record] -a"},
		),
		"releaseAfter still applies": quarantined(with(aRule("a", quarantine(1), releaseAfter(time.Minute))),
			step{at: time.Hour, node: does(passes), refuse: true, want: "a [record]", due: time.Hour + time.Minute},
			step{at: time.Hour + time.Minute, refuse: true, want: "[record] -a"},
		),
		"a roll-out does not carry a broken DaemonSet past the limit": {
			{rules: critical, node: does(passes, crashed)},
			{node: does(fails), want: "a [record] +a"},
			{node: does(passes), refuse: true, want: "-a"},
		},
		"an unknown result releases no node": {
			{rules: critical, node: does(fails, ready), want: "a [record] +a"},
			{node: does(passes, pod("p", gate.Unknown)), refuse: true, want: "a [record]"},
		},
		"an adopted taint waits for its DaemonSets": {
			{rules: critical, node: does(tainted("a"), fails, crashed), want: "a [record] ~a"},
			{node: does(passes), refuse: true, want: "a [record]"},
		},
		"an edit releases no failing node": {
			{rules: strict, node: does(fails), want: "a [record] +a"},
			{rules: with(aRule("a", quarantine(1), unproven, edited)), refuse: true, want: "a [record]"},
		},
	})
}

func TestAPostponedTaintHoldsUpNoOther(t *testing.T) {
	both := with(a, aRule("c"))
	held := step{rules: both, want: "a c [record] +a +c"}
	play(t, map[string][]step{
		"of a node that passes": {held, {node: does(passes), postponed: "a", want: "a [record] -c"}, {want: "-a"}},
		"of a rule that is deleted": {
			held, {rules: with(aRule("a", deleting), aRule("c", deleting)), postponed: "a", want: "a [record] -c"},
		},
		"of a rule that is gone": {held, {rules: noRules, postponed: "a", want: "a [record] -c"}, {want: "-a"}},
	})
}
