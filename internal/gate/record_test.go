package gate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// These texts are stored on users' nodes. They must open whole in every release: add cases, and change no text.
func TestEveryVersionOfTheRecordOpens(t *testing.T) {
	const quarter = 250 * time.Millisecond
	for stored, want := range map[string]record.Record{
		`{"version":1,"rules":{` +
			`"u1":{"rule":"a","taint":{"key":"readiness.k8s.io/a","effect":"NoSchedule"},` +
			`"heldSince":"2030-01-01T12:00:00.25Z",` +
			`"overdue":true,"joining":true,"bootID":"b","rebootedAt":"2030-01-01T12:00:00Z"},` +
			`"u2":{"rule":"b","waived":true,"passed":true}}}`: {Rules: record.Entries{
			"a/u1": {
				Phase: record.PhaseRejoining, Taint: a.Taint, HeldSince: t0.Add(quarter), Overdue: true, BootID: "b", RebootedAt: t0,
			},
			"b/u2": {Phase: record.PhaseInService, Waived: true},
		}},
		`{"version":1,"rules":{` +
			`"u1":{"rule":"a","joining":true,"rebootedAt":"2030-01-01T12:00:00Z",` +
			`"heartbeats":{"A":"2030-01-01T12:03:00Z","B":""},"neverPassed":true,"opened":true},` +
			`"u2":{"rule":"b","failures":["2030-01-01T12:00:00Z"],"passingUnder":7},` +
			`"u3":{"rule":"c","quarantine":{"since":"2030-01-01T12:00:00Z","cause":"it failed"}}}}`: {Rules: record.Entries{
			"a/u1": {Phase: record.PhaseOpen, RebootedAt: t0, Heartbeats: map[string]string{"A": at(3 * time.Minute), "B": ""}},
			"b/u2": {Failures: []time.Time{t0}, PassingUnder: 7},
			"c/u3": {Quarantine: record.Quarantine{Since: t0, Cause: "it failed"}},
		}},
		`{"version":1,"rules":{"r":{"rule":"a","tests":{"Burn_in":{"dueAt":"2030-01-01T12:00:00.25Z",` +
			`"attempt":2,"result":"failed","startedAt":"2030-01-01T12:00:01Z","interruptions":1,"bootID":"b",` +
			`"requeuedAt":"2030-01-01T12:00:02Z","cause":"c","failure":"f","output":"o"}}}}}`: {Rules: record.Entries{
			"a/r": {Tests: map[string]record.TestEntry{
				"Burn_in": {DueAt: t0.Add(quarter), Attempt: 2, Result: record.TestResultFailed, Failure: "f: o"},
			}},
		}},
		`{"version":2,"rules":{"a/u1":"new a o5v0j9iy","b/u2":"- status-taint.cluster-autoscaler.kubernetes.io/b:NoExecute",` +
			`"c/u3":"serving"},"details":{"b/u2":{"footing":"yielding","overdue":true,"tests":{"t":{"result":"failed",` +
			`"dueAt":"2030-01-01T12:00:00Z","why":"recheck","template":"n/t","attempt":2,"podSpec":"p",` +
			`"endedAt":"2030-01-01T12:00:00.25Z","failure":"f","confirmedBy":"m"}}},"d/u4":{"bootID":"b"}},` +
			`"failedTests":["n/t"]}`: {FailedTests: []string{"n/t"}, Rules: record.Entries{
			"a/u1": {Phase: record.PhaseNew, Taint: a.Taint, HeldSince: t0.Add(quarter)},
			"b/u2": {
				Taint:   record.TaintID{Key: v1alpha1.AutoscalerStatusTaintPrefix + "b", Effect: "NoExecute"},
				Footing: record.FootingYielding, Overdue: true, Tests: map[string]record.TestEntry{"t": {
					Result: record.TestResultFailed, DueAt: t0, Cause: record.CauseRecheck, Template: "n/t", Attempt: 2,
					PodSpec: "p", EndedAt: t0.Add(quarter), Failure: "f", ConfirmedBy: "m",
				}},
			},
			"c/u3": {Phase: record.PhaseInService},
			"d/u4": {BootID: "b"},
		}},
	} {
		got, err := record.Read(aNode(annotated(v1alpha1.RecordAnnotation, stored)))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s gives the error %v, and (-want +got):\n%s", stored, err, diff)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	plan := gate.Decide(aNode(joining), with(a, aRule("c", bootstrap, expr("true"))),
		gate.Facts{Observer: check.NodeOnly{}}, t0.Add(250*time.Millisecond))
	want := map[string]*string{
		"readiness.k8s.io/record":                                    new(`{"version":2,"rules":{"a/` + string(a.UID[28:]) + `":"new a o5v0j9iy"}}`),
		"readiness.k8s.io/bootstrap-completed-" + string(uidOf("c")): new(`{"rule-name":"c"}`),
	}
	if diff := cmp.Diff(want, plan.Annotations); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
}

func TestTheRecordOfTenHoldsIsUnder700Bytes(t *testing.T) {
	var rules []*gate.Rule
	for i := range 10 {
		rules = append(rules, aRule(fmt.Sprint("network-readiness-", i), sharing(fmt.Sprint("network-ready-", i))))
	}
	plan := gate.Decide(aNode(joining), rules, gate.Facts{}, t0)
	if record := *plan.Annotations[v1alpha1.RecordAnnotation]; len(plan.Taints) != 10 || len(record) >= 700 {
		t.Errorf("%d taints take %d bytes: %s", len(plan.Taints), len(record), record)
	}
}

func TestAnEntryFromRegistrationIsAdopted(t *testing.T) {
	story := func(record string) []step {
		return []step{
			{rules: with(a), node: does(tainted("a"), annotated(v1alpha1.RecordAnnotation, record)), want: "a [record] ~a"},
			{want: "a [record]"},
		}
	}
	play(t, map[string][]step{
		"version 1": story(`{"version":1,"rules":{"` + string(a.UID) +
			`":{"rule":"a","taint":{"key":"readiness.k8s.io/a","effect":"NoSchedule"},"joining":true}}}`),
		"version 2": story(`{"version":2,"rules":{"` + string(a.Key) + `":"new readiness.k8s.io/a:NoSchedule"}}`),
	})
}
