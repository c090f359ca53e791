package work

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

var rule = &gate.Rule{Taint: record.TaintID{Key: "readiness.k8s.io/a", Effect: corev1.TaintEffectNoSchedule}}

func TestWhichPodsAreWork(t *testing.T) {
	owned := func(kind, label string) string {
		return "metadata: {labels: {" + label + ": x}, ownerReferences: [{controller: true, kind: " + kind + "}]}, "
	}
	const tolerant, gpu = "tolerations: [{operator: Exists}], ", "[{resources: {limits: {nvidia.com/gpu: 1}}}]"
	deployed := owned("ReplicaSet", "pod-template-hash")
	type busy struct{ emptyNode, freeDevices bool }
	for manifest, want := range map[string]busy{
		"":                           {true, false},
		"status: {phase: Succeeded}": {},
		"status: {phase: Failed}":    {},

		"metadata: {annotations: {kubernetes.io/config.mirror: x}}":                {},
		owned("DaemonSet", "app") + "spec: {containers: " + gpu + "}":              {},
		owned("Node", v1alpha1.TestRuleLabel) + "spec: {containers: " + gpu + "}":  {},
		owned("Job", v1alpha1.TestRuleLabel) + "spec: {" + tolerant + "}":          {true, false},
		owned("ReplicaSet", "app") + "spec: {" + tolerant + "}":                    {true, false},
		deployed + "spec: {" + tolerant + "}":                                      {},
		deployed + "spec: {tolerations: [{key: readiness.k8s.io/a}]}":              {},
		deployed + "spec: {tolerations: [{key: readiness.k8s.io/b}]}":              {true, false},
		deployed + "spec: {" + tolerant + "containers: " + gpu + "}":               {true, true},
		deployed + "spec: {" + tolerant + "resourceClaims: [{name: gpu}]}":         {true, true},
		"spec: {initContainers: " + gpu + "}":                                      {true, true},
		"spec: {containers: [{resources: {limits: {cpu: 1, nvidia.com/gpu: 0}}}]}": {true, false},
	} {
		var source corev1.Pod
		if err := yaml.UnmarshalStrict([]byte("{"+manifest+"}"), &source); err != nil {
			t.Fatal(err)
		}
		source.Spec.NodeName = "n"
		var pods []*Pod
		if pod := Of(&source); pod != nil {
			pods = append(pods, pod)
		}
		got := busy{Describe(pods, "", rule) != "", Describe(pods, v1alpha1.WaitForFreeDevices, rule) != ""}
		if got != want || Describe(pods, v1alpha1.WaitForNothing, rule) != "" {
			t.Errorf("%s: got %+v, want %+v", manifest, got, want)
		}
	}
}

func TestADescriptionNamesAFewPods(t *testing.T) {
	pods := []*Pod{{"ml/d", "n", plain}, {"ml/c", "n", plain}, {"ml/b", "n", plain}, {"ml/a", "n", plain}}
	for count, want := range map[int]string{1: "pod ml/d", 2: "pods ml/c, ml/d", 4: "pods ml/a, ml/b, ml/c and more"} {
		if got := Describe(pods[:count], v1alpha1.WaitForEmptyNode, rule); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAHiddenPodChangesNoDescription(t *testing.T) {
	kinds := []*Traits{
		plain, withDevice, tolerating([]corev1.Toleration{{Key: rule.Taint.Key}}),
		tolerating([]corev1.Toleration{{Key: "readiness.k8s.io/b"}}),
	}
	const size, mixes = 5, 4 * 4 * 4 * 4 * 4
	hidden := 0
	for mix := range mixes {
		var pods []*Pod
		for i := range size {
			pods = append(pods, &Pod{Name: fmt.Sprint("ml/", i), Traits: kinds[mix>>(2*i)%4]})
		}
		for i, pod := range pods {
			if !pod.Hidden(pods) {
				continue
			}
			hidden++
			for _, waitFor := range []v1alpha1.WaitFor{v1alpha1.WaitForEmptyNode, v1alpha1.WaitForFreeDevices} {
				with, without := Describe(pods, waitFor, rule), Describe(append(pods[:i:i], pods[i+1:]...), waitFor, rule)
				if with != without {
					t.Fatalf("mix %d: %s is hidden, and turns %q into %q", mix, pod.Name, without, with)
				}
			}
		}
	}
	if hidden == 0 {
		t.Error("no pod is ever hidden")
	}
}
