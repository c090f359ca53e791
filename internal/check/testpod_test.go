package check

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestOnlyAContainerThatRanAndFailedBlamesTheNode(t *testing.T) {
	const (
		exited = `containerStatuses: [{name: main, state: {terminated: {exitCode: 137, reason: `
		end    = `}}}]}`
	)
	for status, want := range map[string]struct {
		phase  gate.TestPodPhase
		detail string
	}{
		`{phase: Failed, ` + exited + `OOMKilled` + end:                       {gate.TestPodFailed, "137 (OOMKilled)"},
		`{phase: Failed, reason: DeadlineExceeded, ` + exited + `Error` + end: {gate.TestPodFailed, "activeDeadline"},
		`{phase: Failed, ` + exited + `StartError` + end:                      {gate.TestPodAborted, "could not start"},
		`{phase: Failed, ` + exited + `Unknown` + end:                         {gate.TestPodLost, ""},
		`{phase: Failed, reason: Terminated, ` + exited + `Error` + end:       {gate.TestPodLost, ""},
		`{phase: Failed, reason: Evicted, ` + exited + `Error` + end:          {gate.TestPodAborted, "evicted"},
		`{phase: Failed, reason: UnexpectedAdmissionError}`:                   {gate.TestPodAborted, "did not run it"},
		`{phase: Failed, conditions: [{type: DisruptionTarget, status: "True", reason: PreemptionByScheduler}], ` +
			exited + `Error` + end: {gate.TestPodAborted, "PreemptionByScheduler"},
		`{phase: Failed, initContainerStatuses: [{name: sidecar, state: {terminated: {exitCode: 143}}}], ` +
			exited + `Error` + end: {gate.TestPodFailed, `"main" exited with 137`},
		`{phase: Pending, initContainerStatuses: [{name: sidecar, state: {running: {}}}],
		  containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull` + end: {gate.TestPodRunning, "cannot pull"},
	} {
		source := testPodOn("n")
		if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(status, "\t", "")), &source.Status); err != nil {
			t.Fatal(err)
		}
		if got := ReadTestPod(source); got.Phase != want.phase || !strings.Contains(got.Detail, want.detail) {
			t.Errorf("%s gives phase %d and %q, want %+v", status, got.Phase, got.Detail, want)
		}
	}
}

func TestASuccessThatWasCutShortProvesNothing(t *testing.T) {
	disrupted := []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
	spared := []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionFalse}}
	for _, c := range []struct {
		reason     string
		conditions []corev1.PodCondition
		want       gate.TestPodPhase
	}{
		{"", disrupted, gate.TestPodAborted},
		{"Evicted", nil, gate.TestPodAborted},
		{"Preempting", nil, gate.TestPodAborted},
		{"Terminated", disrupted, gate.TestPodLost},
		{"DeadlineExceeded", nil, gate.TestPodFailed},
		{"", spared, gate.TestPodSucceeded},
	} {
		source := testPodOn("n")
		source.Status = corev1.PodStatus{Phase: corev1.PodSucceeded, Reason: c.reason, Conditions: c.conditions}
		if got := ReadTestPod(source); got.Phase != c.want {
			t.Errorf("%+v gives phase %d", c, got.Phase)
		}
	}
}

func TestASuccessOnAnotherNodeProvesNothing(t *testing.T) {
	source := testPodOn("another")
	source.Status.Phase = corev1.PodSucceeded
	if got := ReadTestPod(source); got.Phase != gate.TestPodAborted {
		t.Errorf("got %+v", got)
	}
}

func testPodOn(node string) *corev1.Pod {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
	}}
	pod := NewTestPod(&gate.TestRun{Rule: &gate.Rule{}, Spec: &v1alpha1.TestCheck{}, Template: template}, "n", "n")
	pod.Spec.NodeName = node
	return pod
}

func TestOutputIsCutToItsEndAndPlain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := string(rapid.SliceOfN(rapid.Byte(), 0, 4096).Draw(t, "noise"))
		got := tail(noise + "\nthe end\n")
		unprintable := strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) })
		if len(got) > outputLimit || !utf8.ValidString(got) || unprintable || !strings.HasSuffix(got, "the end") {
			t.Fatalf("got %q", got)
		}
	})
}
