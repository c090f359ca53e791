package startup

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

func TestAStepThatNeverPassed(t *testing.T) {
	at := func(seconds int64) *metav1.Time { return new(metav1.Unix(seconds, 0)) }
	rule := func(name string, policy v1alpha1.ConditionPolicy, released int64, kind v1alpha1.RequirementKind) ruleStartup {
		return ruleStartup{name, policy, &v1alpha1.Startup{
			StartedAt: *at(0), ReleasedAt: at(released), Requirements: []v1alpha1.StartupRequirement{
				{Kind: "Condition", Name: "quick", FirstPassedAt: at(5)}, {Kind: kind, Name: "never"},
			},
		}}
	}
	for want, rules := range map[string][]ruleStartup{
		"[all: never] after 60 s":   {rule("all", "allOf", 60, "Condition")},
		"[any: quick] after 5 s":    {rule("any", "anyOf", 5, "Condition")},
		"[check: never] after 60 s": {rule("check", "anyOf", 60, "Check")},
		"[late: never] after 90 s":  {rule("late", "allOf", 90, "Check"), rule("early", "allOf", 60, "Check")},
	} {
		s := startupsOf("node", rules, time.Unix(1000, 0), 0)[0]
		if got := fmt.Sprintf("%v after %d s", s.last(), s.Steps[len(s.Steps)-1].Seconds); got != want {
			t.Errorf("the last step is %s, want %s", got, want)
		}
	}
}
