package counts

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

var start = time.Unix(1e9, 0)

func storeOf(rules ...*gate.Rule) *Store {
	store := NewStore()
	store.SetRules(rules)
	return store
}

func repairing() *gate.Rule {
	return &gate.Rule{UID: "repairs", Spec: v1alpha1.NodeReadinessRuleSpec{Repair: &v1alpha1.Repair{}}}
}

func TestRetestsAreCountedAndAreNoNewsForTheStatus(t *testing.T) {
	rule := &gate.Rule{UID: "r"}
	store, changes := storeOf(rule), 0
	store.OnChange(func(*gate.Rule) { changes++ })
	late, running := gate.Retest{LastPass: start, Overdue: true}, &gate.Retest{State: gate.TestRunning}
	for i, c := range []struct {
		retest  gate.Retest
		work    string
		spare   bool
		another *gate.Retest
		want    Retest
	}{
		{retest: gate.Retest{Overdue: true}, work: "job", want: Retest{"burn", NeverTested, ObstacleWork}},
		{retest: gate.Retest{Overdue: true}, spare: true, want: Retest{"burn", NeverTested, ObstacleTest}},
		{retest: gate.Retest{LastPass: start}, work: "job", want: Retest{"burn", InTime, NoObstacle}},
		{retest: late, work: "job", want: Retest{"burn", Overdue, ObstacleWork}},
		{retest: late, spare: true, want: Retest{"burn", Overdue, ObstacleTest}},
		{retest: late, spare: true, another: running, want: Retest{"burn", Overdue, ObstacleOther}},
		{retest: late, want: Retest{"burn", Overdue, ObstacleOther}},
	} {
		tests := []gate.TestStatus{
			{Check: "burn", Spare: c.spare, TestReport: gate.TestReport{Retest: &c.retest, Work: c.work}},
			{Check: "disk", TestReport: gate.TestReport{Retest: c.another}},
		}
		store.Record("a", []gate.Verdict{{Rule: rule, Selected: true, Tests: tests}}, "", start.Add(time.Duration(i)*time.Hour))
		if got := store.Summary("r").Counts.Gauges.Retests; got[c.want] != 1 || c.another == nil && len(got) != 1 {
			t.Errorf("case %d: got %v, want %v", i, got, c.want)
		}
	}
	if at := store.Report("r", 1).Lines[0].ChangedAt; changes != 1 || !at.Equal(start) {
		t.Errorf("the status heard of %d changes, the last at %v", changes, at)
	}
}

func TestWhichNodesNeedAPerson(t *testing.T) {
	rule, repairs, dryRun := &gate.Rule{UID: "r"}, repairing(), repairing()
	dryRun.Spec.DryRun = true
	bad := gate.Verdict{
		Rule: rule, Selected: true, Overdue: true, Quarantine: record.Quarantine{Since: start},
		Tests: []gate.TestStatus{{Check: "burn", TestReport: gate.TestReport{State: gate.TestFailed}}},
	}
	settling := gate.Verdict{Rule: rule, Selected: true, Overdue: true, State: gate.StateSettling}
	partner := settling
	partner.Tests = []gate.TestStatus{{TestReport: gate.TestReport{StaysUntil: start}}}
	wanted := gate.RepairStatus{State: gate.RepairWanted}
	all := map[Trouble]int{{TroubleOverdue, ""}: 1, {TroubleQuarantine, ""}: 1, {TroubleFailedTest, "burn"}: 1}
	for name, c := range map[string]struct {
		verdicts []gate.Verdict
		want     map[Trouble]int
	}{
		"no repair":             {[]gate.Verdict{bad}, all},
		"another rule's repair": {[]gate.Verdict{bad, {Rule: repairs, Repair: wanted}}, map[Trouble]int{}},
		"a dry run's repair":    {[]gate.Verdict{bad, {Rule: dryRun, Repair: wanted}}, all},
		"releaseAfter":          {[]gate.Verdict{settling}, map[Trouble]int{{TroubleOverdue, ""}: 1}},
		"a partner":             {[]gate.Verdict{partner}, map[Trouble]int{}},
	} {
		store := storeOf(rule)
		store.Record("a", c.verdicts, "", start)
		if diff := cmp.Diff(c.want, store.Summary("r").Counts.Gauges.Unattended); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestARepairIsDelayedFromWhenItsStepFirstBecameDue(t *testing.T) {
	rule := repairing()
	store := storeOf(rule)
	waiting := func(hours time.Duration) gate.RepairStatus {
		return gate.RepairStatus{State: gate.RepairWaiting, NotBefore: start.Add(hours * time.Hour)}
	}
	for hour, step := range []struct {
		repair gate.RepairStatus
		want   time.Duration
	}{
		{waiting(1), 0},
		{gate.RepairStatus{}, 0}, // It flaps.
		{waiting(3), time.Hour},
		{gate.RepairStatus{State: gate.RepairWanted}, 2 * time.Hour},
		{gate.RepairStatus{State: gate.RepairRequested, TakesPlace: true}, 0},
		{gate.RepairStatus{State: gate.RepairWanted}, 0},
		{gate.RepairStatus{State: gate.RepairWanted}, time.Hour},
	} {
		now := start.Add(time.Duration(hour) * time.Hour)
		store.Record("a", []gate.Verdict{{Rule: rule, Selected: true, Held: true, Repair: step.repair}}, "", now)
		if got := store.LongestRepairDelay(rule, now); got != step.want {
			t.Errorf("in hour %d the delay is %v, want %v", hour, got, step.want)
		}
	}
	store.Record("a", nil, "", start)
	if left := store.tables[rule.UID].delays; len(left) > 0 {
		t.Errorf("a deleted node left %v", left)
	}
}
