//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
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

// ample is a timeout that no test reaches.
const ample = 5 * time.Minute

// TestNodeTests runs test checks on real kubelets. Each case has a node of its own, and they run at once.
func TestNodeTests(t *testing.T) {
	e := begin(t)
	e.installForTests()
	for name, run := range map[string]func(*guest){
		"passes":     testPasses,
		"fails":      testFailsAndIsRechecked,
		"times-out":  testTimesOut,
		"no-image":   testCannotPull,
		"no-command": testCannotStart,
		"mesh":       testIsOutlived,
		"busy":       testWaitsForWork,
		"reboots":    testAcrossReboot,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := env{e.For(t)}.addGuest(name)
			run(g)
			g.DeleteAndWait(g.Rule(name))
			g.awaitNoTestPod()
		})
	}
}

var pairsAndRetests = flag.Bool("pairs-and-retests", false, "run TestPairsAndRetests, which takes minutes")

// TestPairsAndRetests runs one part after the other, so that no traffic disturbs the times of the second.
func TestPairsAndRetests(t *testing.T) {
	if !*pairsAndRetests {
		t.Skip("`make e2e-pairs-and-retests` runs it")
	}
	e := begin(t)
	e.installForTests()
	t.Run("pairs", func(t *testing.T) { testPairs(t, env{e.For(t)}) })
	t.Run("retests", func(t *testing.T) { testRetests(t, env{e.For(t)}) })
}

// testPasses runs the disk smoke test's recipe, while a workload waits for the node.
func testPasses(g *guest) {
	remove := g.workloadIn(g.name, "gated")
	g.awaitKeptOff("gated")
	g.kubectl("apply", "-f", testcluster.RepoPath("examples/recipes/disk-smoke-test/template.yaml"))
	g.Create(g.newTestRule("disk-smoke-test", ample))
	g.awaitTasks("Succeeded")
	g.awaitRunning("gated")
	g.AwaitEvent(g.name, v1alpha1.ReasonTestPassed)
	g.awaitNoTestPod()
	remove()

	var record struct {
		Version int `json:"version"`
	}
	stored := g.Node(g.name).Annotations[v1alpha1.RecordAnnotation]
	g.Must(json.Unmarshal([]byte(stored), &record))
	g.Must(harness.Want(record.Version == 2, "the record is %s", stored))
}

func testFailsAndIsRechecked(g *guest) {
	const output = "warming up\nGPU 5 is faulty"
	template := g.newTemplate("sh", "-c", `[ -n "$REPAIRED" ] || { echo "`+output+`"; exit 3; }`)
	// The repair must not be an edit of the template, which would have the test run again by itself.
	repair := &corev1.ConfigMap{
		ObjectMeta: template.ObjectMeta, Data: map[string]string{"REPAIRED": "yes"},
	}
	template.Template.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: repair.Name}, Optional: new(true),
	}}}
	rule := g.newTestRule(template.Name, ample)
	g.Create(template, rule)
	g.awaitReason(`failed on attempt 2 of 2: container "main" exited with 3: warming up GPU 5 is faulty`)
	last := g.awaitTasks("Failed", "Failed")[1]
	g.Must(harness.Want(strings.TrimSpace(last.Status.Output) == output, "the output is %q", last.Status.Output))
	g.wantTestLogs(last, output)

	g.Create(repair)
	g.kubectl("annotate", "node", g.name, v1alpha1.RecheckAnnotation+"="+rule.Name)
	g.awaitTasks("Failed", "Failed", "Succeeded")
	g.AwaitReleased(g.name, rule)
}

// testTimesOut has one attempt exit well when it is stopped, which must not count, and one that has to be killed.
func testTimesOut(g *guest) {
	const script = "echo waiting for the fabric; sleep 1000 & wait"
	template := g.newTemplate("sh", "-c", "trap 'exit 0' TERM; "+script)
	rule := g.newTestRule(template.Name, 10*time.Second)
	rule.Spec.Checks[0].Test.Retries = new(int32(0))
	wantTimeout := func(task v1alpha1.NodeReadinessTask, exitCode int32) {
		g.T.Helper()
		g.awaitReason("failed on attempt 1 of 1: it did not end within 10s")
		pod := &corev1.Pod{}
		g.Must(g.Client.Get(g.T.Context(), client.ObjectKey{Namespace: template.Namespace, Name: task.Name}, pod))
		exit := pod.Status.ContainerStatuses[0].State.Terminated
		g.Must(harness.Want(pod.Status.Reason == "DeadlineExceeded" && exit != nil && exit.ExitCode == exitCode,
			"the pod's status is %+v", pod.Status))
		g.wantTestLogs(task, "waiting for the fabric")
	}
	g.Create(template, rule)
	wantTimeout(g.awaitTasks("Failed TimedOut")[0], 0)

	g.Update(template, func() { template.Template.Spec.Containers[0].Command[2] = script })
	wantTimeout(g.awaitTasks("Failed TimedOut", "Failed TimedOut")[1], 137)
}

// testCannotPull runs the pre-pull recipe. Its image is swapped, first for one that its registry does not serve.
func testCannotPull(g *guest) {
	template := testcluster.NewPodTemplate("image-pre-pull")
	g.kubectl("apply", "-f", testcluster.RepoPath("examples/recipes/image-pre-pull/template.yaml"))
	setImage := func(image string) {
		g.Update(template, func() { template.Template.Spec.Containers[0].Image = image })
	}
	listener, err := net.Listen("tcp", nodeIP+":0")
	g.Must(err)
	registry := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler()}}
	registry.Start()
	defer registry.Close()
	setImage(listener.Addr().String() + "/missing:1")
	rule := g.newTestRule(template.Name, ample)
	g.Create(rule)
	g.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonTestPodNotStarting)
	g.awaitReason("cannot pull image")
	setImage(busybox)
	g.awaitTasks("Canceled NotNeeded", "Succeeded")
	g.AwaitReleased(g.name, rule)
}

// testCannotStart has a command that is not in the image. No node has passed it, so the node is not at fault.
func testCannotStart(g *guest) {
	const setback = "Canceled PodNotStarting"
	template := g.newTemplate("no-such-command")
	rule := g.newTestRule(template.Name, ample)
	g.Create(template, rule)
	tasks := g.awaitTasks(setback, setback, setback)
	for i, wait := range []time.Duration{2 * time.Second, 8 * time.Second} {
		next := tasks[i+1]
		earliest := tasks[i].Status.FinishedAt.Add(wait).Truncate(time.Second)
		g.Must(harness.Want(!next.CreationTimestamp.Time.Before(earliest) && next.Spec.Test.Attempt == 1,
			"task %d should be attempt 1, from %s on, but is %+v", i+2, earliest, next))
	}
	g.awaitReason(`unknown, because container "main" could not start`)
	g.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonTestPodNotStarting)

	g.Update(template, func() { template.Template.Spec.Containers[0].Command = []string{"true"} })
	g.AwaitReleased(g.name, rule)
}

// testIsOutlived has admission add a container that never ends.
func testIsOutlived(g *guest) {
	template := g.newTemplate("sh", "-c", untilDone)
	template.Template.Labels = map[string]string{"mesh": "inject"}
	g.kubectl("apply", "-f", testdata("mesh.yaml"))
	g.Eventually("the policy is in force", func() error {
		pod := testcluster.NewPod(template.Namespace, "probe", "", template.Template.Labels)
		err := g.Client.Create(g.T.Context(), pod, client.DryRunAll)
		return harness.Want(err == nil && len(pod.Spec.Containers) == 2, "a pod gets %v (%v)", pod.Spec.Containers, err)
	})
	rule := g.newTestRule(template.Name, ample)
	g.Create(template, rule)
	task := g.awaitTasks("Running")[0]
	g.kubectl("wait", "-n", template.Namespace, "pod/"+task.Name,
		`--for=jsonpath={.status.containerStatuses[?(@.name=="proxy")].ready}=true`)

	g.letEnd(template.Namespace, task.Name)
	g.awaitTasks("Succeeded")
	g.AwaitReleased(g.name, rule)
	g.awaitNoTestPod()
	g.kubectl("delete", "-f", testdata("mesh.yaml"))
}

// testWaitsForWork rechecks a node in service on which a Job runs.
func testWaitsForWork(g *guest) {
	template := g.newTemplate("true")
	rule := g.newTestRule(template.Name, ample)
	g.Create(template, rule)
	first := g.awaitTasks("Succeeded")[0]
	g.AwaitReleased(g.name, rule)
	g.kubectl("apply", "-f", testdata("training.yaml"))
	g.awaitRunning("training")
	g.awaitNoTestPod()
	work := g.pods("workload=training")[0]

	g.kubectl("annotate", "node", g.name, v1alpha1.RecheckAnnotation+"="+rule.Name)
	g.awaitReason("default/" + work.Name)
	g.Consistently("the test waits", 3*time.Second, func() error {
		tasks, pods := g.tasks(), g.TestPods(g.name)
		return harness.Want(len(tasks) == 1 && tasks[0].UID == first.UID && len(pods) == 0,
			"there are the tasks %+v, and %d test pods", tasks, len(pods))
	})

	g.letEnd(work.Namespace, work.Name)
	g.kubectl("wait", "--for=condition=Complete", "job/training", "--timeout=2m")
	g.AwaitReleased(g.name, rule)
	tasks := g.tasks()
	second := tasks[len(tasks)-1]
	workEnded := g.pods("workload=training")[0].Status.ContainerStatuses[0].State.Terminated.FinishedAt
	g.Must(harness.Want(second.UID != first.UID && second.Status.Phase == v1alpha1.TaskSucceeded &&
		!second.CreationTimestamp.Before(&workEnded), "the work ended at %s, and the last task is %+v", workEnded, second))
	g.kubectl("delete", "-f", testdata("training.yaml"), "--cascade=foreground")
}

// testAcrossReboot cuts the power in mid-test, and again after the pass.
func testAcrossReboot(g *guest) {
	template := g.newTemplate("sh", "-c", untilDone)
	rule := g.newTestRule(template.Name, ample)
	rule.Spec.RearmOnReboot = true
	g.Create(template, rule)
	before := g.awaitTasks("Running")[0]

	g.powerOff()
	g.powerOn()
	after := g.awaitTasks("Canceled Interrupted", "Running")[1]
	g.awaitReason("attempt 1 of 2 is running (interruptions: 1 of 3)")
	bootID := g.Node(g.name).Status.NodeInfo.BootID
	g.Must(harness.Want(after.Spec.BootID == bootID && before.Spec.BootID != bootID,
		"the node has the boot ID %s, and its tasks %s and %s", bootID, before.Spec.BootID, after.Spec.BootID))
	g.letEnd(template.Namespace, after.Name)
	g.awaitTasks("Canceled Interrupted", "Succeeded")
	g.AwaitReleased(g.name, rule)
	g.awaitNoTestPod()

	g.powerOff()
	g.powerOn()
	again := g.awaitTasks("Canceled Interrupted", "Succeeded", "Running")[2]
	g.Must(g.IsTainted(g.name, rule, true)())
	g.letEnd(template.Namespace, again.Name)
	g.AwaitReleased(g.name, rule)
}
