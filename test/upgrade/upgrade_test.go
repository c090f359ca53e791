//go:build e2e

// Package upgrade_test moves a live cluster from the release of format version 1 to this one. `make test-upgrade`
// builds that release, and names its folder in RELEASE_V1.
package upgrade_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const lull = 3 * time.Second

func TestMain(m *testing.M) { harness.Main(m) }

// cluster has one rule for each kind of thing that is stored.
type cluster struct {
	*harness.Env
	flapping, tested, replacing *harness.Rule
	template                    *corev1.PodTemplate
	failedPod, runningPod       *corev1.Pod
}

func TestAnUpgradeLosesNothing(t *testing.T) {
	release := os.Getenv("RELEASE_V1")
	if release == "" {
		t.Fatal("run this with make test-upgrade")
	}
	c := &cluster{Env: harness.Bare(t, testcluster.Options{Scheduler: true})}
	old := c.startRelease(release)
	c.quarantine()
	c.runTests()
	c.spendBudget()
	old.Kill()
	c.Must(harness.Want(strings.HasPrefix(c.record("running"), `{"version":1,`), "the record is %s", c.record("running")))
	heldSince, recorded, upgraded := c.Entry("failed", c.tested).HeldSince, c.RecordNodes(), time.Now()

	c.Must(c.Install(t.Context()))
	c.Eventually("the new schema is in force", func() error {
		probe := harness.NewTestRule("probe")
		probe.Spec.Checks[0].Test.WaitFor = "Lunch"
		return harness.Want(c.Client.Create(t.Context(), probe, client.DryRunAll) != nil, "it drops waitFor")
	})
	c.RunManager()

	c.AwaitTask(c.runningPod.Name, v1alpha1.TaskRunning)
	c.AwaitStatus(c.tested.Name, "a date from the upgrade", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return len(s.Tests) == 1 && !s.Tests[0].AddedAt.Time.Before(upgraded.Truncate(time.Second))
	})
	c.Eventually("the request has its task", func() error {
		tasks := c.TasksOf(c.replacing, v1alpha1.TaskActionReplace)
		return harness.Want(len(tasks) == 1 && tasks[0].Status.Phase == v1alpha1.TaskRunning, "there are %+v", tasks)
	})
	c.Consistently("all is as it was", lull, func() error { return c.unchanged(heldSince) })
	for _, node := range recorded() {
		c.Must(harness.Want((len(node.Spec.Taints) == 0) == (node.Name == "passed"), "%s had %v", node.Name, node.Spec.Taints))
	}
	c.goOn()
}

func (c *cluster) startRelease(dir string) *testcluster.Manager {
	ctx := c.T.Context()
	c.Must(c.InstallCRD(ctx, filepath.Join(dir, testcluster.CRDFile)))
	c.Must(c.EnsureNamespace(ctx, testcluster.Namespace))
	for _, file := range []string{"rbac/role.yaml", "rbac/account.yaml", "components/replace/role.yaml"} {
		c.Must(c.ApplyFiles(ctx, filepath.Join(dir, "config", file)))
	}
	c.Must(c.AllowTests(ctx))
	old, err := c.LaunchManager(filepath.Join(dir, "manager"), c.Account())
	c.Must(err)
	c.T.Cleanup(old.Kill)
	c.Must(old.AwaitReady(ctx))
	return old
}

func (c *cluster) record(node string) string {
	return c.Node(node).Annotations[v1alpha1.RecordAnnotation]
}

func (c *cluster) awaitRecord(node, words string) {
	c.T.Helper()
	c.Eventually(node+" has "+words+" on record", func() error {
		return harness.Want(strings.Contains(c.record(node), words), "it has %s", c.record(node))
	})
}

func (c *cluster) quarantine() {
	c.flapping = harness.NewRule("flapping", "flapping")
	c.flapping.Spec.Quarantine = &v1alpha1.Quarantine{Failures: 1}
	c.Create(c.flapping, harness.NewNode("quarantined", c.flapping.Name))
	c.AwaitHeld("quarantined", c.flapping)
	c.SetAgent("quarantined", corev1.ConditionTrue)
	c.AwaitReleased("quarantined", c.flapping)
	c.SetAgent("quarantined", corev1.ConditionFalse)
	c.awaitRecord("quarantined", "quarantine")
	c.SetAgent("quarantined", corev1.ConditionTrue)
}

func (c *cluster) runTests() {
	c.tested, c.template = harness.NewTestRule("tested"), testcluster.NewPodTemplate("tested")
	c.Create(c.template, c.tested)
	for _, name := range []string{"passed", "failed", "running"} {
		c.Create(harness.NewNode(name, c.tested.Name))
	}
	c.AwaitGone(c.EndTest("passed", 0, ""))
	c.failedPod = c.EndTest("failed", 1, "bad GPU")
	c.awaitRecord("failed", "bad GPU")
	c.runningPod = c.AwaitTestPod("running")
	c.Must(c.StartPod(c.T.Context(), c.runningPod))
	c.awaitRecord("running", "startedAt")
}

func (c *cluster) spendBudget() {
	c.replacing = harness.NewRule("replacing", "replacing")
	c.replacing.Spec.Deadline = &v1alpha1.Deadline{
		After: metav1.Duration{Duration: time.Second}, Action: v1alpha1.DeadlineActionReplace, MaxReplacements: new(int32(1)),
	}
	c.Create(c.replacing, harness.NewNode("requested", c.replacing.Name))
	c.AwaitEvent("requested", v1alpha1.ReasonReplacementRequested)
	c.Create(harness.NewNode("spared", c.replacing.Name))
	c.awaitRecord("spared", "overdue")
}

func (c *cluster) requested(node string) bool {
	return strings.Contains(fmt.Sprint(c.Node(node).Status.Conditions), v1alpha1.NodeConditionReplacementRequested)
}

func (c *cluster) unchanged(heldSince time.Time) error {
	failed, budget := c.Entry("failed", c.tested), c.Rule(c.replacing.Name).Status.Replacements
	failure, pass := failed.Tests["burn-in"], c.Entry("passed", c.tested).Tests["burn-in"]
	pods := c.TestPods("")
	switch {
	case !c.Entry("quarantined", c.flapping).Quarantine.Active():
		return fmt.Errorf("the quarantine is lost: %s", c.record("quarantined"))
	case pass.Result != record.TestResultPassed || pass.PodSpec == "":
		return fmt.Errorf("the pass is %+v", pass)
	case failure.Result != record.TestResultFailed || !strings.Contains(failure.Failure, "bad GPU") || failure.PodSpec != pass.PodSpec:
		return fmt.Errorf("the failure is %+v", failure)
	case !failed.HeldSince.Equal(heldSince):
		return fmt.Errorf("the hold began at %s, and now at %s", heldSince, failed.HeldSince)
	case len(pods) != 2 || pods[0].DeletionTimestamp != nil || pods[1].DeletionTimestamp != nil:
		return fmt.Errorf("there are %d pods, or one is being deleted", len(pods))
	case budget.Used != 1 || !c.requested("requested") || c.requested("spared"):
		return fmt.Errorf("the budget is %+v", budget)
	}
	return nil
}

// goOn shows that what was stored still does its job.
func (c *cluster) goOn() {
	c.Must(c.EndPod(c.T.Context(), c.runningPod, 0, ""))
	c.AwaitReleased("running", c.tested)

	c.Update(c.template, func() { c.template.Template.Spec.Containers[0].Image = "example.com/app:2" })
	c.AwaitGone(c.failedPod)
	c.EndTest("failed", 0, "")
	c.AwaitTainted(c.tested.Name, c.tested)
	c.Must(harness.Want(len(c.TasksOf(c.tested, v1alpha1.TaskActionTest)) == 2, "a node that had passed was tested again"))

	good := harness.NewNode("good", c.replacing.Name)
	good.Status.Conditions = append(good.Status.Conditions, testcluster.Condition(harness.AgentReady, corev1.ConditionTrue))
	c.Create(good)
	c.AwaitEvent("spared", v1alpha1.ReasonReplacementRequested)
}
