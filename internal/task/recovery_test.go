package task

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestAnOverdueNodeGetsItsTimeForOneRebootAfterARestartOfTheController(t *testing.T) {
	const after = 10 * time.Minute
	rule := &gate.Rule{}
	rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: after}, Action: v1alpha1.DeadlineActionReplace}
	overdue := &gate.Verdict{
		Rule: rule, Overdue: true, Outcome: gate.Fail,
		Findings: []gate.Finding{{Observation: gate.Observation{Outcome: gate.Fail}}},
	}
	need := &RequestNeed{Rule: rule}
	for _, step := range []struct {
		what, bootID string
		at, from     time.Duration
	}{
		{"the controller starts", "a", 0, 0},
		{"the node reboots", "b", 9 * time.Minute, 9 * time.Minute},
		{"it reboots again", "c", 18 * time.Minute, 9 * time.Minute},
	} {
		need.recovery.follow(overdue, step.bootID, t0.Add(step.at))
		if got, want := new(Node).NotBefore(need, time.Time{}), t0.Add(step.from+after); !got.Equal(want) {
			t.Errorf("%s: it may be replaced at %s, want %s", step.what, got, want)
		}
	}
}
