package evaluation_test

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/startup"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

const (
	durations = "node_readiness_startup_duration_seconds"
	passes    = "node_readiness_startup_requirement_seconds"
	driver    = "example.com/DriverReady"
)

func needsDriver(rule *harness.Rule) *harness.Rule {
	rule.Spec.Conditions = append(rule.Spec.Conditions, v1alpha1.ConditionRequirement{Type: driver, RequiredStatus: yes})
	return rule
}

// awaitAgentPassed waits for a start-up in which the first requirement has passed.
func (e env) awaitAgentPassed(node string, trigger v1alpha1.StartupTrigger) *v1alpha1.Startup {
	e.T.Helper()
	return e.await(node, "has the first pass", func(found *evaluation) bool {
		if len(found.Status.Rules) == 0 {
			return false
		}
		s := found.Status.Rules[0].Startup
		return s != nil && s.Trigger == trigger && s.Requirements[0].FirstPassedAt != nil
	}).Status.Rules[0].Startup
}

// histogram returns the sum and the last bucket of a rule's series for one trigger.
func (e env) histogram(family, rule, trigger string) (sum, last float64) {
	for _, series := range e.Metrics()[family].GetMetric() {
		set := labels{}
		for _, label := range series.GetLabel() {
			set[label.GetName()] = label.GetValue()
		}
		if buckets := series.GetHistogram().GetBucket(); set["rule"] == rule && set["trigger"] == trigger {
			return series.GetHistogram().GetSampleSum(), buckets[len(buckets)-2].GetUpperBound() // Before +Inf.
		}
	}
	return 0, 0
}

func testStartup(mode v1alpha1.EnforcementMode) func(env) {
	return func(e env) {
		rule := needsDriver(newRule(string(mode)))
		rule.Spec.EnforcementMode, rule.Spec.RearmOnReboot = mode, true
		node := e.join(rule)
		boot := func(trigger v1alpha1.StartupTrigger) *v1alpha1.Startup {
			nextSecond()
			e.SetAgent(node.Name, yes)
			halfway := e.awaitAgentPassed(node.Name, trigger)
			equal(e, "the release, halfway", nil, halfway.ReleasedAt)
			nextSecond()
			e.SetAgent(node.Name, no) // Only the first pass counts.
			e.SetAgent(node.Name, yes)
			e.set(node.Name, driver, yes)
			s := e.released(node.Name).Rules[0].Startup
			agent, slower := s.Requirements[0].FirstPassedAt, s.Requirements[1].FirstPassedAt
			equal(e, "the agent's first pass", halfway.Requirements[0].FirstPassedAt, agent)
			e.Must(harness.Want(s.StartedAt.Before(agent) && agent.Before(slower) && s.ReleasedAt != nil &&
				!s.ReleasedAt.Before(slower), "the start-up is out of order: %+v", s))

			of := labels{"rule": rule.Name, "trigger": strings.ToLower(string(trigger))}
			e.AwaitMetric(durations, of, 1)
			e.AwaitMetric(passes, of, 2)
			sum, last := e.histogram(durations, rule.Name, of["trigger"])
			took := s.ReleasedAt.Sub(s.StartedAt.Time).Seconds()
			e.Must(harness.Want(sum > took-1 && sum < took+1, "the histogram has %v s, the evaluation %v s", sum, took))
			equal(e, "the last bucket", 7200, last)
			return s
		}
		created := boot("Created")
		equal(e, "the start", node.CreationTimestamp.Unix(), created.StartedAt.Unix())

		nextSecond()
		patch := []byte(`{"status":{"nodeInfo":{"bootID":"second"}}}`)
		_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), node.Name, patch)
		e.Must(err)
		e.held(node.Name)
		rebooted := boot("Rebooted")
		equal(e, "the reboot is a new start", true, created.ReleasedAt.Before(&rebooted.StartedAt))
		shown := report[startup.NodeReport](e, "startup", node.Name).Startups
		e.Must(harness.Want(len(shown) == 1 && shown[0].Trigger == "Rebooted" && shown[0].Released &&
			len(shown[0].Steps) == 2 && shown[0].Steps[1].Name == driver, "the plugin shows %+v", shown))
	}
}

// The plugin's write puts a node that passes in service, so no decision of the controller ends its start-up.
func testStartupEndedByHand(e env) {
	rule := newRule("by-hand")
	rule.Spec.ReleaseAfter = &metav1.Duration{Duration: time.Hour}
	node := e.join(rule).Name
	e.SetAgent(node, yes)
	e.awaitAgentPassed(node, "Created")
	e.plugin(0, "release", node, "--for", "1h")
	e.await(node, "has the release", func(found *evaluation) bool {
		return found.Status.Rules[0].Startup.ReleasedAt != nil
	})
	e.AwaitMetric(durations, labels{"rule": rule.Name}, 1)
}

func testStartupEndedByDeadline(e env) {
	rule := needsDriver(newRule("cut-short"))
	rule.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	node := e.join(rule).Name
	e.SetAgent(node, yes)
	e.awaitAgentPassed(node, "Created")
	e.Update(rule, func() {
		rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Second}, Action: "Release"}
	})
	e.released(node)
	e.AwaitMetric(durations, labels{"rule": rule.Name}, 1)
	out, _ := e.plugin(0, "startup", node)
	e.contains(out, driver+" (released without it)")
}

// A hold of a node in service is no start-up, and a dry run times nothing.
func testNoStartup(e env) {
	rule, preview := newRule("old"), harness.NewRule("old-preview", "old-preview")
	preview.Spec.DryRun = true
	e.CreateInService(harness.NewNode(rule.Name, rule.Name))
	e.Create(rule, preview, harness.NewNode(preview.Name, preview.Name))
	e.SetAgent(preview.Name, yes)
	e.SetAgent(rule.Name, no)
	e.held(rule.Name)
	e.SetAgent(rule.Name, yes)
	equal(e, "the start-up", nil, e.released(rule.Name).Rules[0].Startup)
	for _, name := range []string{rule.Name, preview.Name} {
		e.AwaitMetric(durations, labels{"rule": name}, 0)
		e.AwaitMetric(passes, labels{"rule": name}, 0)
	}
	out, _ := e.plugin(0, "startup", rule.Name)
	e.contains(out, "no start-up on record")
}

// storeStartup stores a node whose network and driver passed after so many seconds. Below 0 the driver has not.
func (e env) storeStartup(name, pool string, start time.Time, network, drivers int) {
	after := func(seconds int) *metav1.Time {
		if seconds < 0 {
			return nil
		}
		return new(metav1.NewTime(start.Add(time.Duration(seconds) * time.Second)))
	}
	stored := &evaluation{ObjectMeta: metav1.ObjectMeta{Name: name}}
	stored.Spec.NodeName = name
	e.Create(harness.NewNode(name, pool), stored)
	for rule, seconds := range map[string]int{"cni": network, "gpu": drivers} {
		stored.Status.Rules = append(stored.Status.Rules, v1alpha1.RuleEvaluation{
			RuleName: rule, RuleStatus: "Satisfied", TaintStatus: "Absent", ConditionPolicy: "allOf",
			TaintEffect: "NoSchedule", LastEvaluatedAt: metav1.Now(),
			Startup: &v1alpha1.Startup{
				Trigger: "Created", StartedAt: *after(0), ReleasedAt: after(seconds),
				Requirements: []v1alpha1.StartupRequirement{{Kind: "Check", Name: "agent", FirstPassedAt: after(seconds)}},
			},
		})
	}
	e.Must(e.Client.Status().Update(e.T.Context(), stored))
}

// testFleet needs a cluster in which no controller writes evaluations, as it stores times of its own.
func testFleet(e env) {
	now := time.Now()
	for i := 1; i <= 10; i++ {
		e.storeStartup(fmt.Sprint("gpu-", i), "gpu", now.Add(-time.Hour), 25, 10*i)
	}
	e.storeStartup("stuck", "other", now.Add(-10*time.Minute), 5, -1)
	e.storeStartup("yesterday", "other", now.Add(-24*time.Hour), 1, 2)
	var fleet startup.FleetReport
	e.Eventually("the API server's cache has all", func() error {
		fleet = report[startup.FleetReport](e, "startup")
		return harness.Want(fleet.Startups == 12, "it has %d", fleet.Startups)
	})
	equal(e, "done and waiting", []int{11, 1}, []int{fleet.Release.Done, fleet.Release.Waiting})
	equal(e, "the slowest", "stuck gpu-10", fleet.Slowest[0].Node+" "+fleet.Slowest[1].Node)
	equal(e, "start-ups in 2 hours", 11, report[startup.FleetReport](e, "startup", "--since", "2h").Startups)
	equal(e, "those of a pool", 1,
		report[startup.FleetReport](e, "startup", "--since", "2h", "-l", "pool=other").Startups)

	var rows []string
	for _, r := range report[startup.FleetReport](e, "startup", "-l", "pool=gpu").Requirements {
		rows = append(rows, fmt.Sprint(r.Rule, " ", r.MedianSeconds, r.P90Seconds, r.P99Seconds, r.Last))
	}
	equal(e, "median, p90, p99 and how often last", []string{"gpu 50 90 100 8", "cni 25 25 25 2"}, rows)
	out, _ := e.plugin(0, "startup", "-l", "pool=gpu")
	e.contains(out, "50s 1m30s 1m40s 10 0 8 (80%) gpu: agent", "gpu-10 1m40s created gpu: agent")
	out, _ = e.plugin(0, "startup", "gpu-10")
	e.contains(out, "0s 1m40s", " ###### 25s cni: agent "+strings.Repeat("#", 24)+" 1m40s gpu: agent")
	out, _ = e.plugin(0, "startup", "stuck")
	e.contains(out, "gpu: agent (not yet)")
	out, _ = e.plugin(0, "startup", "-l", "pool=none")
	e.contains(out, "No start-up is on record")

	e.refuses("nowhere", "startup", "nowhere")
	e.refuses("--selector does not parse", "startup", "-l", "a b")
	e.refuses("--since must be", "startup", "--since=-1h")
	e.refuses("not both", "startup", "stuck", "-l", "pool=gpu")
}
