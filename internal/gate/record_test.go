package gate_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// This text is stored on users' nodes. It must open whole in every release: add cases, and change none.
func TestRecordVersion1Opens(t *testing.T) {
	const stored = `{"version":1,"rules":{` +
		`"u1":{"rule":"a","taint":{"key":"readiness.k8s.io/a","effect":"NoSchedule"},` +
		`"heldSince":"2030-01-01T12:00:00.25Z",` +
		`"overdue":true,"joining":true,"bootID":"b","rebootedAt":"2030-01-01T12:00:00Z"},` +
		`"u2":{"rule":"b","waived":true,"passed":true}}}`
	got, err := gate.ReadRecord(aNode(annotated(v1alpha1.RecordAnnotation, stored)))
	want := gate.Record{
		"u1": {
			Rule: "a", Taint: a.Taint, HeldSince: t0.Add(250 * time.Millisecond), Overdue: true, Joining: true,
			BootID: "b", RebootedAt: t0,
		},
		"u2": {Rule: "b", Waived: true, Passed: true},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, record (-want +got):\n%s", err, diff)
	}
}

func TestStoredFormats(t *testing.T) {
	plan := gate.Decide(aNode(joining), with(a, aRule("c", bootstrap, expr("true"))),
		gate.Facts{Observer: check.NodeOnly{}}, t0)
	want := map[string]*string{
		"readiness.k8s.io/record": new(`{"version":1,"rules":{"` + string(a.UID) +
			`":{"rule":"a","taint":{"key":"readiness.k8s.io/a","effect":"NoSchedule"},` +
			`"heldSince":"2030-01-01T12:00:00Z","joining":true}}}`),
		"readiness.k8s.io/bootstrap-completed-" + string(uidOf("c")): new(`{"rule-name":"c"}`),
	}
	if diff := cmp.Diff(want, plan.Annotations); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
}

func TestAnEntryFromRegistrationIsAdopted(t *testing.T) {
	record := `{"version":1,"rules":{"` + string(a.UID) +
		`":{"rule":"a","taint":{"key":"readiness.k8s.io/a","effect":"NoSchedule"},"joining":true}}}`
	play(t, map[string][]step{"once": {
		{rules: with(a), node: does(tainted("a"), annotated(v1alpha1.RecordAnnotation, record)),
			want: "a [record] ~a"}, {want: "a [record]"},
	}})
}

// This text is stored on users' nodes too.
func TestTheKeysThatVersion1GainedOpen(t *testing.T) {
	const stored = `{"version":1,"rules":{` +
		`"u1":{"rule":"a","joining":true,"rebootedAt":"2030-01-01T12:00:00Z",` +
		`"heartbeats":{"A":"2030-01-01T12:03:00Z","B":""},"neverPassed":true,"opened":true},` +
		`"u2":{"rule":"b","failures":["2030-01-01T12:00:00Z"],"passingUnder":7},` +
		`"u3":{"rule":"c","quarantine":{"since":"2030-01-01T12:00:00Z","cause":"it failed"}}}}`
	got, err := gate.ReadRecord(aNode(annotated(v1alpha1.RecordAnnotation, stored)))
	want := gate.Record{
		"u1": {
			Rule: "a", Joining: true, RebootedAt: t0, NeverPassed: true, Opened: true,
			Heartbeats: map[string]string{"A": at(3 * time.Minute), "B": ""},
		},
		"u2": {Rule: "b", Failures: []time.Time{t0}, PassingUnder: 7},
		"u3": {Rule: "c", Quarantine: gate.Quarantine{Since: t0, Cause: "it failed"}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, record (-want +got):\n%s", err, diff)
	}
}
