package rules_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func listed(s status) (names []string) {
	for _, evaluation := range s.NodeEvaluations {
		names = append(names, evaluation.NodeName)
	}
	return names
}

func TestStatusFollowsNodesThatJoinAndLeave(t *testing.T) {
	e := shared(t)
	rule := newRule("listed")
	names := e.CreatePool(rule.Name, 2)
	e.SetAgent(names[0], yes)
	e.Create(rule)
	s := awaitCounts(e, rule, 1, 1)
	equal(e, "evaluations, held nodes first", []v1alpha1.NodeEvaluation{{
		NodeName: names[1], TaintStatus: "Present",
		ConditionResults: []v1alpha1.ConditionResult{
			{Type: harness.AgentReady, CurrentStatus: "Unknown", RequiredStatus: yes},
		},
		Unmet: []v1alpha1.Unmet{
			{Kind: "Condition", Name: harness.AgentReady, Reason: "not reported, want True"},
		},
	}, {
		NodeName: names[0], TaintStatus: "Absent",
		ConditionResults: []v1alpha1.ConditionResult{
			{Type: harness.AgentReady, CurrentStatus: yes, RequiredStatus: yes},
		},
	}}, s.NodeEvaluations)
	equal(e, "applied nodes", listed(s), s.AppliedNodes)

	e.Create(harness.NewNode("listed-2", rule.Name))
	equal(e, "nodes", []string{names[1], "listed-2", names[0]}, listed(awaitCounts(e, rule, 2, 1)))
	e.DeleteAndWait(e.Node(names[1]))
	e.Relabel(names[0], "elsewhere")
	s = awaitCounts(e, rule, 1, 0)
	equal(e, "nodes", []string{"listed-2"}, listed(s))
	equal(e, "applied nodes", listed(s), s.AppliedNodes)
}

func TestStatusIsWrittenRarely(t *testing.T) {
	e := shared(t)
	rule := newRule("rarely")
	node := hold(e, rule)
	awaitCounts(e, rule, 1, 0)
	watcher, err := e.Client.Watch(t.Context(), &v1alpha1.NodeReadinessRuleList{},
		client.MatchingFields{"metadata.name": rule.Name})
	e.Must(err)
	defer watcher.Stop()
	<-watcher.ResultChan() // The rule as it is.

	start, writes := time.Now(), 0
	for range 30 {
		e.SetAgent(node, no)
		e.AwaitHeld(node, rule)
		e.SetAgent(node, yes)
		e.AwaitReleased(node, rule)
	}
	e.Must(e.SetConditions(t.Context(), node, testcluster.Condition(harness.AgentReady, no)))
	awaitSeen(e, rule, node, no)
	// A slow machine only raises the bound.
	bound := 1 + int(time.Since(start).Seconds())
	for quiet := time.Now(); time.Since(quiet) < lull && writes <= bound; {
		select {
		case <-watcher.ResultChan():
			writes, quiet = writes+1, time.Now()
		case <-time.After(lull / 10):
			e.SetAgent(node, no) // A heartbeat.
		}
	}
	e.Must(harness.Want(writes >= 1 && writes <= bound, "the status was written %d times, want 1 to %d", writes, bound))
}

func TestStatusIsBounded(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	const size, limit = 60, 50
	small, large := newRule("bounded"), harness.NewRule("large", "bounded")
	large.Spec.Conditions = nil
	for i := range 32 {
		large.Spec.Conditions = append(large.Spec.Conditions,
			v1alpha1.ConditionRequirement{Type: fmt.Sprintf("%0316d", i), RequiredStatus: yes})
	}
	names := e.CreatePool(small.Name, size)
	for _, name := range names[:size-1] {
		e.SetAgent(name, yes)
	}
	e.Create(small, large)
	e.RunManager(fmt.Sprint("--status-node-limit=", limit))

	s := awaitCounts(e, small, 1, size-1)
	equal(e, "listed, applied and omitted", []int{limit, limit, size - limit},
		[]int{len(s.NodeEvaluations), len(s.AppliedNodes), int(s.OmittedNodes)})
	equal(e, "the first node", names[size-1], s.NodeEvaluations[0].NodeName)

	// Each node's entry takes over 24 KiB, so the size bites before the count.
	e.Update(large, func() { large.Spec.DryRun = true })
	s = e.AwaitStatus(large.Name, "a preview", func(s status) bool { return s.DryRunResults != nil }).Status
	stored, err := json.Marshal(e.Rule(large.Name))
	e.Must(err)
	count := len(s.NodeEvaluations)
	e.Must(harness.Want(len(stored) < 1<<20 && count > 0 && count < limit && count+int(s.OmittedNodes) == size,
		"%d bytes list %d nodes and omit %d", len(stored), count, s.OmittedNodes))
}

func TestStatusListsFewNodesDuringALongBurst(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	const size, limit, few = 60, 50, 20
	rule := harness.Unlimited(newRule("burst"))
	names := e.CreatePool(rule.Name, size)
	e.Create(rule)
	e.RunManager(fmt.Sprint("--status-node-limit=", limit))
	awaitCounts(e, rule, size, 0)

	e.Within(2*time.Minute, "the status lists few nodes", func() error {
		for _, agent := range []corev1.ConditionStatus{yes, no} {
			e.SetAgent(names[0], agent)
			e.Eventually("the taint follows", e.IsTainted(names[0], rule, agent == no))
		}
		s := e.Rule(rule.Name).Status
		return harness.Want(len(s.NodeEvaluations) == few && s.OmittedNodes == size-few && s.Nodes.Matched == size,
			"it lists %d nodes and omits %d", len(s.NodeEvaluations), s.OmittedNodes)
	})
	e.AwaitStatus(rule.Name, "the full list", func(s status) bool { return len(s.NodeEvaluations) == limit })
}

func TestColumnsAndFieldSelectors(t *testing.T) {
	e := shared(t)
	rule := bootstrapRule("columns")
	hold(e, rule)
	awaitCounts(e, rule, 1, 0)
	body, err := e.Clientset.RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String(), v1alpha1.Resource).
		Param("fieldSelector", "spec.enforcementMode=bootstrap-only,spec.dryRun=false,"+
			"spec.taint.key="+rule.Spec.Taint.Key).
		SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(t.Context())
	e.Must(err)
	var table metav1.Table
	e.Must(json.Unmarshal(body, &table))
	e.Must(harness.Want(len(table.Rows) == 1, "the selector gave %d rules", len(table.Rows)))
	var cells []string
	for i, column := range table.ColumnDefinitions {
		cells = append(cells, fmt.Sprint(column.Name, "=", table.Rows[0].Cells[i]))
	}
	contains(e, strings.Join(cells, " "), "Name=columns Mode=bootstrap-only Taint=readiness.k8s.io/columns "+
		"Effect=NoSchedule DryRun=false Ready=True Matched=1 Held=1 Overdue=0 Age=")
}

func TestEventsAndMetricsKeepTheirNames(t *testing.T) {
	e := shared(t)
	rule := bootstrapRule("names")
	added, adopted := hold(e, rule), "names-adopted"
	e.Create(harness.NewNode(adopted, rule.Name, harness.TaintOf(rule)))
	awaitCounts(e, rule, 2, 0)
	e.SetAgent(added, yes)
	awaitCounts(e, rule, 1, 1)

	for _, want := range []struct{ node, reason, action, words string }{
		{added, "TaintAdded", "AddTaint", "added by"},
		{added, "TaintRemoved", "RemoveTaint", "removed by"},
		{adopted, "TaintAdopted", "AdoptTaint", "is now managed by"},
	} {
		event := e.AwaitEvent(want.node, want.reason)
		headline, why, _ := strings.Cut(event.Message, ": ")
		equal(e, want.reason, []string{
			"Node", corev1.EventTypeNormal, want.action, "node-readiness-controller",
			"Taint 'readiness.k8s.io/names:NoSchedule' " + want.words + " rule 'names'",
		},
			[]string{event.InvolvedObject.Kind, event.Type, event.Action, event.Source.Component, headline})
		e.Must(harness.Want(why != "", "%q does not say why", event.Message))
	}

	labels := func(pairs ...string) map[string]string {
		all := map[string]string{"rule": rule.Name}
		for pair := range slices.Chunk(pairs, 2) {
			all[pair[0]] = pair[1]
		}
		return all
	}
	for _, want := range []struct {
		family string
		labels map[string]string
		value  float64
	}{
		{"taint_operations_total", labels("operation", "add"), 1},
		{"taint_operations_total", labels("operation", "remove"), 1},
		{"reconciliation_latency_seconds", labels("operation", "add_taint"), 1},
		{"reconciliation_latency_seconds", labels("operation", "remove_taint"), 1},
		{"bootstrap_completed_total", labels(), 1},
		{"bootstrap_duration_seconds", labels(), 1},
		{"failures_total", labels("reason", "EvaluationError"), 0},
		{"rule_nodes", labels("state", "held"), 1},
		{"rule_nodes", labels("state", "released"), 1},
		{"nodes_by_state", labels("state", "ready"), 1},
		{"nodes_by_state", labels("state", "bootstrapping"), 1},
		{"nodes_by_state", labels("state", "not_ready"), 0},
		{"build_info", nil, 1},
	} {
		e.AwaitMetric("node_readiness_"+want.family, want.labels, want.value)
	}
	metrics := e.Metrics()
	for family, labels := range map[string]map[string]string{
		"rules_total": nil, "evaluation_duration_seconds": labels(),
		"rule_last_reconciliation_timestamp_seconds": labels(),
		"condition_failures_total":                   labels("condition", harness.AgentReady),
	} {
		if sum, _ := metrics.Sum("node_readiness_"+family, labels); sum <= 0 {
			t.Errorf("%s%v is %v", family, labels, sum)
		}
	}

	e.Update(rule, func() { rule.Spec.Conditions[0].Type = "example.com/Other" })
	awaitCounts(e, rule, 1, 1)
	_, series := e.Metrics().Sum("node_readiness_condition_failures_total", labels("condition", harness.AgentReady))
	equal(e, "series of a condition that was edited out", 0, series)

	e.DeleteAndWait(rule)
	e.Eventually("the rule's series are gone", func() error {
		metrics := e.Metrics()
		for family := range metrics {
			if _, series := metrics.Sum(family, labels()); series > 0 {
				return fmt.Errorf("%s has %d", family, series)
			}
		}
		return nil
	})
}
