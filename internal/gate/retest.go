package gate

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// followLabels notes the labels of retest.onLabelChange that have a new value. One that is missing keeps its last.
func (d *decision) followLabels(r *ruling) {
	if r.spent() {
		return
	}
	before := r.entry.Labels
	r.entry.Labels = nil
	for _, check := range r.Rule.Spec.Checks {
		if check.Test == nil {
			continue
		}
		for _, key := range check.Test.RetestOrDefault().OnLabelChange {
			r.noteLabel(key, before[key], cmp.Or(d.node.Labels[key], before[key]))
		}
	}
}

func (r *ruling) noteLabel(key, before, value string) {
	if value == "" {
		return
	}
	if r.entry.Labels == nil {
		r.entry.Labels = map[string]string{}
	}
	r.entry.Labels[key] = value
	if before != "" && before != value {
		r.newLabels = append(r.newLabels, key)
	}
}

func (r *ruling) hasNewLabel(test *v1alpha1.TestCheck) bool {
	return slices.ContainsFunc(test.RetestOrDefault().OnLabelChange, func(key string) bool {
		return slices.Contains(r.newLabels, key)
	})
}

// testOnRecovery makes tests due in the write that holds the node, which may pass again before the next decision.
func (d *decision) testOnRecovery(r *ruling) {
	if r.withoutTests != Fail || r.Phase.Joining() || r.spent() {
		return
	}
	for _, test := range r.Tests {
		if test.Spec.RetestOrDefault().OnRecovery && !test.State.Due() && test.State != TestFailed {
			entry := r.entry.Tests[test.Check].Again(record.CauseRecovery, d.now)
			entry.Template = test.Spec.Template()
			r.entry.SetTest(test.Check, entry)
		}
	}
}

// StaysAsPartnerUntil is zero unless another node needs this one for a test in pairs.
func (v *Verdict) StaysAsPartnerUntil() (until time.Time) {
	for i := range v.Tests {
		until = latest(until, v.Tests[i].StaysUntil)
	}
	return until
}

func (r *ruling) staysAsPartner() bool {
	return r.State == StateSettling && !r.StaysAsPartnerUntil().IsZero()
}

// offerNode says, of each test that passes, whether it may run on the node all the same. A test that is due goes first.
func (d *decision) offerNode(rulings []ruling, occupied bool) {
	for i := range rulings {
		r := &rulings[i]
		for j := range r.Tests {
			test := &r.Tests[j]
			if !test.Spec.RunsUntainted() || test.State.Due() || test.State == TestFailed {
				continue
			}
			if r.staysAsPartner() {
				test.Tolerations = testTolerations(rulings, test)
			}
			d.offerFor(r, test, occupied)
		}
	}
}

func (d *decision) offerFor(r *ruling, test *TestStatus, occupied bool) {
	test.Obstacle = cmp.Or(r.whyNotSpare(test), test.Obstacle)
	if test.Obstacle == "" {
		test.Obstacle = d.nodeObstacle(test, occupied)
	}
	switch {
	case r.withoutTests == Fail: // The test may be what breaks the node.
		test.Stop, test.Interrupts = r.firstFailure(), true
	case marks.NotReady(d.node):
		test.Stop, test.Interrupts = "the node is not Ready", true
		test.Obstacle = "the node is Ready"
	case test.Work != "":
		test.Stop = "the node has work: " + test.Work
	case test.Obstacle != "":
		test.Stop = "it must wait until " + test.Obstacle
	}
	test.Spare = test.Stop == ""
	if test.Spare && test.Retest != nil && test.Retest.State == TestWaiting {
		test.Retest.State = TestQueued
	}
}

// whyNotSpare completes "the test starts once ...".
func (r *ruling) whyNotSpare(test *TestStatus) string {
	switch {
	case r.Rule.Spec.DryRun:
		return "the dry run ends"
	case r.State == StateBypassed:
		return "the bypass ends"
	case r.Outcome != Pass:
		return "the rule's other conditions and checks pass"
	case r.Held && !r.staysAsPartner():
		return "the rule has released the node"
	case test.Work != "":
		return "the node's work has ended: " + test.Work
	}
	return ""
}
