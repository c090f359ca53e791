package task

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// podWith has an init container, a sidecar and a main container of its own, and whatever else the status names.
func podWith(t rapid.TB, status string) *corev1.Pod {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{
			{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}, {Name: "init"},
		},
		Containers: []corev1.Container{{Name: "main"}},
	}}
	pod := NewPod(&Task{Spec: v1alpha1.NodeReadinessTaskSpec{RuleUID: "r", Node: "n", Test: &v1alpha1.TestRun{}}}, template, nil)
	pod.Spec.NodeName = "n"
	if strings.Contains(status, "name: mesh,") {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "mesh"})
	}
	if strings.Contains(status, "name: mesh-init,") {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: "mesh-init"})
	}
	if err := yaml.UnmarshalStrict([]byte("{"+status+"}"), &pod.Status); err != nil {
		t.Fatal(err)
	}
	return pod
}

func state(name, state string) string { return "{name: " + name + ", state: {" + state + "}}" }

func exited(name, exit string) string { return state(name, "terminated: {"+exit+"}") }

func mains(states ...string) string {
	return "containerStatuses: [" + strings.Join(states, ", ") + "], "
}

func inits(states ...string) string {
	return "initContainerStatuses: [" + strings.Join(states, ", ") + "], "
}

func TestOnlyAContainerOfTheTemplateDecidesATest(t *testing.T) {
	const disrupted = `conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler}], `
	killed := func(reason string) string { return mains(exited("main", "exitCode: 137, reason: "+reason)) }
	well, meshRuns := exited("main", "exitCode: 0"), state("mesh", "running: {}")
	pulls := state("main", "waiting: {reason: ErrImagePull}")
	for status, want := range map[string]struct {
		state  PodState
		detail string
	}{
		killed("OOMKilled") + "phase: Failed":                       {PodFailed, "137 (OOMKilled)"},
		killed("Error") + "phase: Failed, reason: DeadlineExceeded": {PodExpired, ""},
		killed("StartError") + "phase: Failed":                      {PodUnstartable, "could not start"},
		killed("Unknown") + "phase: Failed":                         {PodLost, ""},
		killed("Error") + "phase: Failed, reason: Terminated":       {PodLost, ""},
		killed("Error") + "phase: Failed, reason: Evicted":          {PodRemoved, "evicted"},
		killed("Error") + disrupted + "phase: Failed":               {PodRemoved, "PreemptionByScheduler"},
		"phase: Failed, reason: UnexpectedAdmissionError":           {PodUnstartable, "did not run"},
		"phase: Failed, reason: OutOfcpu":                           {PodAborted, "OutOfcpu"},

		inits(exited("sidecar", "exitCode: 143")) + killed("Error") + "phase: Failed": {PodFailed, `"main" exited`},
		inits(exited("init", "exitCode: 2")) + "phase: Failed":                        {PodFailed, `"init" exited with 2`},
		inits(exited("mesh-init", "exitCode: 1")) + "phase: Failed":                   {PodAborted, "no container of"},

		inits(state("init", "running: {}")) + "phase: Pending":                            {PodRunning, ""},
		inits(state("sidecar", "running: {}")) + mains(pulls) + "phase: Pending":          {PodWaiting, "cannot pull"},
		inits(exited("init", "exitCode: 0")) + mains(pulls) + "phase: Pending":            {PodWaiting, "cannot pull"},
		mains(pulls, meshRuns) + "phase: Pending":                                         {PodWaiting, "cannot pull"},
		mains(well, meshRuns) + "phase: Running":                                          {PodSucceeded, ""},
		mains(well, exited("mesh", "exitCode: 1")) + "phase: Failed":                      {PodSucceeded, ""},
		mains(exited("main", "exitCode: 1"), meshRuns) + "phase: Running":                 {PodFailed, "exited with 1"},
		mains(well, meshRuns) + "phase: Running, reason: DeadlineExceeded":                {PodRunning, ""},
		mains(state("main", "running: {}")) + "phase: Failed, reason: DeadlineExceeded":   {PodRunning, ""},
		inits(state("init", "running: {}")) + "phase: Failed, reason: DeadlineExceeded":   {PodRunning, ""},
		mains(well) + "phase: Succeeded, reason: DeadlineExceeded":                        {PodExpired, ""},
		mains(well) + disrupted + "phase: Succeeded":                                      {PodRemoved, ""},
		mains(well) + strings.Replace(disrupted, "True", "False", 1) + "phase: Succeeded": {PodSucceeded, ""},
	} {
		if got := ReadPod(podWith(t, status)); got.State != want.state || !strings.Contains(got.Detail, want.detail) {
			t.Errorf("%s gives state %d and %q, want %+v", status, got.State, got.Detail, want)
		}
	}
}

func TestThePullOfAnImageTakesNoneOfATestsTime(t *testing.T) {
	ran := func(name, from, to string) string {
		return exited(name, `startedAt: "2030-01-01T12:`+from+`:00Z", finishedAt: "2030-01-01T12:`+to+`:00Z"`)
	}
	status := inits(ran("sidecar", "00", "59"), ran("init", "00", "01")) + mains(ran("main", "50", "52")) + "phase: Succeeded"
	if took := ReadPod(podWith(t, status)).Took; took != 3*time.Minute {
		t.Errorf("it took %s", took)
	}
}

func TestASuccessOnAnotherNodeProvesNothing(t *testing.T) {
	for _, node := range []string{"another", ""} {
		pod := podWith(t, mains(exited("main", "exitCode: 0"))+"phase: Succeeded")
		pod.Spec.NodeName = node
		if got := ReadPod(pod); got.State != PodAborted {
			t.Errorf("on %q: %+v", node, got)
		}
	}
}

func TestOutputIsCutToItsEndAndKeepsItsLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod := podWith(t, mains(exited("main", "exitCode: 1"))+"phase: Failed")
		noise := string(rapid.SliceOfN(rapid.Byte(), 0, 4096).Draw(t, "noise"))
		pod.Status.ContainerStatuses[0].State.Terminated.Message = noise + "\r\n| GPU 5 | Fail |\r\nthe end\n"
		got := ReadPod(pod).Output
		unprintable := strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
		if len(got) > v1alpha1.MaxTaskOutput || !utf8.ValidString(got) || unprintable ||
			!strings.HasSuffix(got, "| GPU 5 | Fail |\nthe end") {
			t.Fatalf("got %q", got)
		}
	})
}
