package evaluation_test

import (
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// times names those of an entry that are set.
func times(entry v1alpha1.RuleEvaluation) (names []string) {
	for name, at := range map[string]*metav1.Time{
		"first": entry.FirstEvaluatedAt, "last": &entry.LastEvaluatedAt,
		"observed": entry.TaintObservedAt, "added": entry.TaintAddedAt, "removed": entry.TaintRemovedAt,
	} {
		if !at.IsZero() {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func conditions(s status) (list []string) {
	for _, c := range s.Conditions {
		list = append(list, c.Type+"="+string(c.Status)+" "+c.Reason)
	}
	return list
}

func testFields(e env) {
	rule := newRule("fields")
	rule.Spec.Conditions = append(rule.Spec.Conditions,
		v1alpha1.ConditionRequirement{Type: "Deadlock", RequiredStatus: no, DefaultStatus: no})
	rule.Spec.Checks = []v1alpha1.Check{
		{Name: "labelled", Expression: `"ok" in node.metadata.labels`, MessageExpression: `"no label"`},
	}
	node := e.join(rule)
	first := e.held(node.Name)
	want := v1alpha1.RuleEvaluation{
		RuleName: "fields", RuleUID: rule.UID, RuleStatus: "Unsatisfied", TaintStatus: "Present",
		TaintKey: "readiness.k8s.io/fields", TaintEffect: "NoSchedule", ConditionPolicy: "allOf",
		Reason: "ConditionsNotSatisfied",
		ReadinessConditions: []v1alpha1.ConditionResult{
			{Type: harness.AgentReady, CurrentStatus: "Unknown", RequiredStatus: yes},
			{Type: "Deadlock", CurrentStatus: "Unknown", RequiredStatus: no, DefaultStatus: no},
		},
		Checks: []v1alpha1.CheckResult{{Name: "labelled", Outcome: "Fail", Reason: "no label"}},
	}
	apart := cmpopts.IgnoreFields(want, "Message", "Startup", "LastEvaluatedAt", "FirstEvaluatedAt",
		"TaintObservedAt", "TaintAddedAt", "TaintRemovedAt")
	equal(e, "rules", []v1alpha1.RuleEvaluation{want}, first.Rules, apart)
	e.contains(first.Rules[0].Message, harness.AgentReady, "no label")
	equal(e, "times", []string{"added", "first", "last", "observed"}, times(first.Rules[0]))
	equal(e, "conditions", []string{"Evaluated=True EvaluationSuccessful", "Available=False TaintsActive"},
		conditions(first))

	var list v1alpha1.NodeReadinessEvaluationList
	e.Must(e.Client.List(e.T.Context(), &list,
		client.MatchingFields{"spec.nodeName": node.Name, "status.state": "NotAvailable"}))
	e.Must(harness.Want(len(list.Items) == 1, "the field selectors find %d evaluations", len(list.Items)))
	stored := &list.Items[0]
	equal(e, "owners", []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)},
	}, stored.OwnerReferences)
	equal(e, "managedFields, which double the cost of a write", nil, stored.ManagedFields)
	stored.Spec.NodeName = "other"
	err := e.Client.Update(e.T.Context(), stored)
	e.Must(harness.Want(err != nil && strings.Contains(err.Error(), "immutable"), "another nodeName gave %v", err))

	nextSecond()
	e.Update(node, func() { node.Labels["ok"] = "" })
	e.SetAgent(node.Name, yes)
	second := e.released(node.Name)
	want.RuleStatus, want.TaintStatus, want.Reason = "Satisfied", "Absent", "NodeReady"
	want.ReadinessConditions[0].CurrentStatus, want.Checks[0].Outcome = yes, "Pass"
	equal(e, "rules", []v1alpha1.RuleEvaluation{want}, second.Rules, apart, cmpopts.IgnoreFields(want.Checks[0], "Reason"))
	equal(e, "times", []string{"first", "last", "removed"}, times(second.Rules[0]))
	equal(e, "conditions", []string{"Evaluated=True EvaluationSuccessful", "Available=True NodeAvailable"},
		conditions(second))
	equal(e, "lastEvaluatedAt has moved", true, first.Rules[0].LastEvaluatedAt.Before(&second.Rules[0].LastEvaluatedAt))

	e.SetAgent(node.Name, no)
	third := e.held(node.Name).Rules[0]
	equal(e, "times", []string{"added", "first", "last", "observed"}, times(third))
	equal(e, "firstEvaluatedAt", first.Rules[0].FirstEvaluatedAt, third.FirstEvaluatedAt)
	equal(e, "the hold is a new one", true, first.Rules[0].TaintAddedAt.Before(third.TaintAddedAt))
}

func testListedRules(e env) {
	const name = "listed"
	lists := func(rules ...string) status {
		return e.await(name, "lists its rules", func(found *evaluation) bool {
			return found.Status.State != "" && slices.EqualFunc(found.Status.Rules, rules,
				func(entry v1alpha1.RuleEvaluation, rule string) bool { return entry.RuleName == rule })
		}).Status
	}
	e.Create(harness.NewNode(name, name))
	equal(e, "the state with no rule", "Available", lists().State)

	rule, preview := newRule(name), harness.NewRule("listed-preview", name)
	rule.Finalizers, preview.Spec.DryRun = []string{"example.com/keep"}, true
	e.Create(preview, rule)
	lists(name)
	e.Update(preview, func() { preview.Spec.DryRun = false })
	lists(name, preview.Name)
	e.Must(e.Client.Delete(e.T.Context(), rule))
	lists(preview.Name)
	e.Relabel(name, "elsewhere")
	equal(e, "the state outside the pool", "Available", lists().State)
}

func testAdoptedAndSettling(e env) {
	rule := newRule("adopted")
	rule.Spec.ReleaseAfter = &metav1.Duration{Duration: time.Hour}
	e.Create(rule, harness.NewNode(rule.Name, rule.Name, harness.TaintOf(rule)))
	e.awaitHistory(rule.Name, "TaintAdopted")
	equal(e, "times", []string{"first", "last", "observed"}, times(e.held(rule.Name).Rules[0]))
	e.SetAgent(rule.Name, yes)
	entry := e.await(rule.Name, "is satisfied", func(found *evaluation) bool {
		return found.Status.Rules[0].RuleStatus == "Satisfied"
	}).Status.Rules[0]
	equal(e, "reason and taint", "TaintPendingRemoval Present", entry.Reason+" "+string(entry.TaintStatus))
}

func testWritesFollowChange(e env) {
	node := e.join(newRule("quiet"))
	e.SetAgent(node.Name, no)
	e.await(node.Name, "has the condition", func(found *evaluation) bool {
		return len(found.Status.History) > 0 && found.Status.Rules[0].ReadinessConditions[0].CurrentStatus == no
	})
	before := e.writes(node.Name)
	nextSecond()
	e.set(node.Name, string(corev1.NodeReady), yes)
	e.Update(node, func() { node.Labels["unrelated"] = "label" })
	heartbeat := e.Node(node.Name)
	for i := range heartbeat.Status.Conditions {
		heartbeat.Status.Conditions[i].LastHeartbeatTime = metav1.Now()
	}
	e.Must(e.Client.Status().Update(e.T.Context(), heartbeat))
	e.wantNoWrite(node.Name, before)

	sentBefore := len(e.sent("/quiet"))
	e.SetAgent(node.Name, yes)
	e.awaitHistory(node.Name, "TaintAdded", "TaintRemoved")
	e.wantNoWrite(node.Name, before+1)
	order := slices.DeleteFunc(e.sent("/quiet")[sentBefore:], func(request string) bool {
		return strings.HasPrefix(request, "GET") || strings.Contains(request, v1alpha1.Resource) ||
			strings.Contains(request, "events")
	})
	equal(e, "the writes of a release", []string{
		"PATCH /api/v1/nodes/quiet", "PUT /apis/readiness.node.x-k8s.io/v1alpha1/nodereadinessevaluations/quiet/status",
	}, order)
}

func testRepair(e env) {
	node := e.join(newRule("repair"))
	e.awaitHistory(node.Name, "TaintAdded")
	stored := e.await(node.Name, "exists", func(*evaluation) bool { return true })
	stored.Status.State, stored.Status.Rules = "Available", nil
	e.Must(e.Client.Status().Update(e.T.Context(), stored))
	equal(e, "rules", 1, len(e.held(node.Name).Rules))
	e.Must(e.Client.Delete(e.T.Context(), stored))
	equal(e, "rules", 1, len(e.held(node.Name).Rules))
}

// No garbage collector runs here, so the earlier node's evaluation is still there when the next one joins.
func testRecreatedNode(e env) {
	rule := newRule("again")
	node := e.join(rule)
	e.SetAgent(node.Name, yes)
	e.AwaitReleased(node.Name, rule)
	e.SetAgent(node.Name, no)
	e.awaitHistory(node.Name, "TaintAdded", "TaintRemoved", "TaintAdded")
	e.DeleteAndWait(node)
	closing := e.AwaitEvent(node.Name, "HeldNodeDeleted")
	e.contains(closing.Message, "rule 'again'", harness.AgentReady)
	equal(e, "the node of the closing event", node.UID, closing.InvolvedObject.UID)
	out, _ := e.plugin(0, "history", node.Name)
	e.contains(out, "TaintRemoved", "HeldNodeDeleted")

	nextSecond()
	next := harness.NewNode(node.Name, rule.Name)
	e.Create(next)
	e.await(node.Name, "is the new node's", func(found *evaluation) bool {
		return len(found.OwnerReferences) == 1 && found.OwnerReferences[0].UID == next.UID
	})
	e.awaitHistory(node.Name, "TaintAdded")
	startup := e.held(node.Name).Rules[0].Startup
	e.Must(harness.Want(startup.StartedAt.Equal(&next.CreationTimestamp) && startup.ReleasedAt == nil,
		"the start-up is %+v", startup))

	e.SetAgent(node.Name, yes)
	e.released(node.Name)
	e.DeleteAndWait(next)
	e.Consistently("a released node gets no closing event", lull, func() error {
		events := e.Events(node.Name, "HeldNodeDeleted")
		return harness.Want(len(events) == 1 && events[0].Count <= 1, "the events are %+v", events)
	})
}
