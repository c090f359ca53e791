package extensions_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const delay = 4 * time.Second

func TestRearmOnReboot(t *testing.T) {
	e := shared(t)
	rule, checked := harness.NewRule("reboot", "reboot"), checkRule("reboot-check", check{Name: "true", Expression: "true"})
	checked.Spec.NodeSelector = rule.Spec.NodeSelector
	for _, r := range []*harness.Rule{rule, checked} {
		r.Spec.EnforcementMode, r.Spec.RearmOnReboot = v1alpha1.EnforcementModeBootstrapOnly, true
		r.Spec.HoldAfter = span(time.Hour)
	}
	e.Create(checked)
	node := join(e, rule)
	e.AwaitHeld(node.Name, rule)
	e.SetAgent(node.Name, yes)
	e.AwaitReleased(node.Name, rule)
	patchStatus(e, node.Name, `{"nodeInfo":{"bootID":"first-boot"}}`)
	e.Eventually("the first boot ID is recorded for both rules", func() error {
		record := e.Node(node.Name).Annotations[v1alpha1.RecordAnnotation]
		return harness.Want(strings.Count(record, "first-boot") == 2, "the record is %s", record)
	})
	wantMarked(e, node.Name, rule, true)

	rebooted := time.Now()
	patchStatus(e, node.Name, `{"nodeInfo":{"bootID":"second-boot"}}`)
	awaitUnmet(e, rule, node.Name, "no heartbeat since the reboot", true)
	awaitUnmet(e, checked, node.Name, "rebooted", true)
	wantMarked(e, node.Name, rule, false)
	e.Consistently("the old heartbeat does not count", lull, e.IsTainted(node.Name, rule, true))
	e.SetAgent(node.Name, yes)
	e.AwaitReleased(node.Name, rule)
	wantMarked(e, node.Name, rule, true)
	e.AwaitReleased(node.Name, checked)
	notBefore(e, rebooted.Add(30*time.Second))
}

func TestMaxHeartbeatAge(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("heartbeat", "heartbeat")
	rule.Spec.Conditions[0].MaxHeartbeatAge = span(delay)
	node := join(e, rule)
	e.AwaitHeld(node.Name, rule)
	history := e.RecordTaint(node.Name, rule)
	for range 2 { // The second time, nothing changes but the heartbeat.
		beat := time.Now().Truncate(time.Second)
		e.SetAgent(node.Name, yes)
		history.Next() // The release, however short it was.
		e.Must(history.Next().NotBefore(beat.Add(delay)))
	}
	awaitWords(e, node.Name, v1alpha1.ReasonTaintAdded, "last heartbeat")
	e.AwaitMetric("node_readiness_blocked_nodes",
		map[string]string{"rule": rule.Name, "kind": "condition", "name": harness.AgentReady}, 1)
}

func TestTimersNeedAnUnbrokenRun(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("timers", "timers")
	rule.Spec.ReleaseAfter, rule.Spec.HoldAfter = span(delay), span(time.Hour)
	node := join(e, rule)
	e.AwaitHeld(node.Name, rule) // A joining node does not wait for holdAfter.
	e.Update(rule, func() { rule.Spec.HoldAfter = span(delay) })
	history := e.RecordTaint(node.Name, rule)
	// Each report has a reason of its own, so a change of the taint shows which one it answers.
	sent := map[string]time.Time{}
	report := func(status corev1.ConditionStatus) {
		condition := testcluster.Condition(harness.AgentReady, status)
		condition.Reason = fmt.Sprint("Report", len(sent))
		sent[condition.Reason] = time.Now()
		e.Must(e.SetConditions(t.Context(), node.Name, condition))
	}
	for _, step := range []struct{ run, pause corev1.ConditionStatus }{{yes, no}, {no, yes}} {
		report(step.run)
		time.Sleep(lull) // A timer that missed the break would end this much too early.
		report(step.pause)
		report(step.run)
		change := history.Next()
		answered := change.Node.Status.Conditions[slices.IndexFunc(change.Node.Status.Conditions, isAgent)]
		e.Must(harness.Want(answered.Status == step.run, "the taint changed while the agent was %s", answered.Status))
		e.Must(change.NotBefore(sent[answered.Reason].Add(delay)))
	}
}

func isAgent(condition corev1.NodeCondition) bool { return condition.Type == harness.AgentReady }

func awaitOverdue(e *harness.Env, node string, want bool) {
	e.T.Helper()
	e.Eventually("the overdue label is right", func() error {
		labels := e.Node(node).Labels
		return harness.Want((labels[v1alpha1.OverdueLabel] == "true") == want, "the labels are %v", labels)
	})
}

func TestDeadlineReport(t *testing.T) {
	e := shared(t)
	rule, start := harness.NewRule("overdue", "overdue"), time.Now()
	rule.Spec.Deadline = &v1alpha1.Deadline{After: *span(2 * time.Second)}
	node := join(e, rule)
	awaitOverdue(e, node.Name, true)
	notBefore(e, start.Add(2*time.Second))
	e.AwaitStatus(rule.Name, "an overdue, held node", func(s status) bool { return s.Nodes.Overdue == 1 && s.Nodes.Held == 1 })
	awaitGauge(e, rule, "overdue_nodes", 1)
	e.SetAgent(node.Name, no)
	awaitUnmet(e, rule, node.Name, "is False", true)

	e.SetAgent(node.Name, yes)
	e.AwaitReleased(node.Name, rule)
	awaitOverdue(e, node.Name, false)
	awaitGauge(e, rule, "overdue_nodes", 0)
	e.AwaitEvent(node.Name, v1alpha1.ReasonTaintRemoved)
	awaitWords(e, node.Name, v1alpha1.ReasonDeadlineExceeded, harness.AgentReady)
	events := e.Events(node.Name, v1alpha1.ReasonDeadlineExceeded)
	e.Must(harness.Want(len(events) == 1 && events[0].Count <= 1 && events[0].Type == corev1.EventTypeWarning,
		"want one warning, got %v", events))
}

func TestDeadlineRelease(t *testing.T) {
	e := shared(t)
	rule, bootstrap, start := harness.NewRule("waived", "waived"), harness.NewRule("waived-bootstrap", "waived"), time.Now()
	rule.Spec.Deadline = &v1alpha1.Deadline{After: *span(delay), Action: v1alpha1.DeadlineActionRelease}
	bootstrap.Spec.Deadline, bootstrap.Spec.EnforcementMode = rule.Spec.Deadline, v1alpha1.EnforcementModeBootstrapOnly
	e.Create(bootstrap)
	node := join(e, rule)
	e.AwaitEvent(node.Name, v1alpha1.ReasonDeadlineExceeded)
	notBefore(e, start.Add(delay))
	e.AwaitReleased(node.Name, rule)
	e.AwaitReleased(node.Name, bootstrap)
	wantMarked(e, node.Name, bootstrap, true)
	e.SetAgent(node.Name, no)
	awaitUnmet(e, rule, node.Name, "is False", false)
	e.Must(harness.Want(e.Node(node.Name).Labels[v1alpha1.OverdueLabel] == "", "a released node is labelled"))

	e.SetAgent(node.Name, yes)
	e.AwaitStatus(rule.Name, "a node that passes", func(s status) bool {
		return s.Nodes.Overdue == 0 && len(s.NodeEvaluations[0].Unmet) == 0
	})
	e.SetAgent(node.Name, no)
	e.AwaitHeld(node.Name, rule)
}

func bypass(e *harness.Env, object client.Object, until string) {
	e.Must(e.Client.Patch(e.T.Context(), object, client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.BypassAnnotation, until))))
}

func TestBypass(t *testing.T) {
	for _, on := range []string{"rule", "node"} {
		t.Run(on, func(t *testing.T) {
			e, name := shared(t), "bypass-"+on
			rule := harness.NewRule(name, name)
			rule.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
			target := map[string]client.Object{"rule": rule, "node": join(e, rule)}[on]
			e.AwaitHeld(name, rule)
			bypass(e, target, "tomorrow")
			awaitWords(e, name, v1alpha1.ReasonInvalidBypass, `"tomorrow"`)
			e.Must(e.IsTainted(name, rule, true)())

			bypass(e, target, "2999-01-01T00:00:00+01:00")
			awaitWords(e, name, v1alpha1.ReasonBypassed, "2998-12-31T23:00:00Z")
			e.AwaitReleased(name, rule)
			awaitGauge(e, rule, "bypassed_nodes", 1)
			if on == "rule" {
				e.AwaitCondition(name, v1alpha1.ConditionBypassed, metav1.ConditionTrue, v1alpha1.ReasonBypassed)
			}
			e.SetAgent(name, yes)
			e.AwaitStatus(name, "a node that passes", func(s status) bool {
				return len(s.NodeEvaluations) == 1 && len(s.NodeEvaluations[0].Unmet) == 0
			})
			wantMarked(e, name, rule, false)

			e.SetAgent(name, no)
			awaitUnmet(e, rule, name, "is False", false)
			until := time.Now().Add(2 * time.Second)
			bypass(e, target, until.Format(time.RFC3339Nano))
			e.AwaitHeld(name, rule)
			notBefore(e, until)
			awaitGauge(e, rule, "bypassed_nodes", 0)
			e.AwaitCondition(name, v1alpha1.ConditionBypassed, metav1.ConditionFalse, v1alpha1.ReasonNotBypassed)
		})
	}
}

func TestRestartCutsNoTimerShort(t *testing.T) {
	e := own(t)
	stale, failing, settling, late := harness.NewRule("stale", "stale"), harness.NewRule("failing", "failing"),
		harness.NewRule("settling", "settling"), harness.NewRule("late", "late")
	stale.Spec.Conditions[0].MaxHeartbeatAge = span(delay)
	failing.Spec.HoldAfter, settling.Spec.ReleaseAfter = span(delay), span(delay)
	late.Spec.Deadline = &v1alpha1.Deadline{After: *span(time.Hour)}
	e.CreateInService(harness.NewNode("stale", "stale"), harness.NewNode("failing", "failing"))
	e.RunManager()
	e.AwaitHeld(join(e, settling).Name, settling)
	e.AwaitHeld(join(e, late).Name, late)
	record := e.Node("late").Annotations[v1alpha1.RecordAnnotation]
	e.Manager.Kill()

	// The conditions claim to be old, but no one has watched them.
	old := testcluster.Condition(harness.AgentReady, yes)
	old.LastHeartbeatTime.Time = time.Now().Add(-time.Hour)
	old.LastTransitionTime = old.LastHeartbeatTime
	e.Must(errors.Join(e.SetConditions(t.Context(), "stale", old), e.SetConditions(t.Context(), "settling", old)))
	e.Create(stale, failing)
	due := time.Now().Add(delay)
	e.RunManager()
	e.Eventually("the timers end", func() error {
		left := []error{
			e.IsTainted("stale", stale, true)(), e.IsTainted("failing", failing, true)(),
			e.IsTainted("settling", settling, false)(),
		}
		if slices.Contains(left, nil) {
			notBefore(e, due)
		}
		return errors.Join(left...)
	})
	after := e.Node("late").Annotations[v1alpha1.RecordAnnotation]
	e.Must(harness.Want(after == record && !e.Entry("late", late).HeldSince.IsZero(),
		"the start of the hold went from %s to %s", record, after))
}
