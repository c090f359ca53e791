package extensions_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// withDeviceTaints serves DeviceTaintRules, in v1alpha3 on Kubernetes 1.34 and in v1 on 1.37.
func withDeviceTaints(t *testing.T) *harness.Env {
	return own(t, "--feature-gates=DRADeviceTaints=true", "--runtime-config=resource.k8s.io/v1alpha3=true")
}

// deviceTaintRule is in the version that the cluster prefers.
func deviceTaintRule(e *harness.Env, name, effect, selector string) *unstructured.Unstructured {
	kind := schema.GroupKind{Group: resourcev1.GroupName, Kind: "DeviceTaintRule"}
	mapping, err := e.Client.RESTMapper().RESTMapping(kind)
	e.Must(err)
	rule := &unstructured.Unstructured{}
	spec := "spec: {deviceSelector: " + selector + ", taint: {key: example.com/lost, effect: " + effect + "}}"
	e.Must(yaml.Unmarshal([]byte(spec), &rule.Object))
	rule.SetGroupVersionKind(mapping.GroupVersionKind)
	rule.SetName(name)
	return rule
}

func TestTaintedDevicesDoNotCount(t *testing.T) {
	e := withDeviceTaints(t)
	const driver = "gpu.example.com"
	// None of these is about the node's devices. They are there before the manager lists.
	e.Create(
		deviceTaintRule(e, "other-driver", "NoSchedule", "{driver: other.example.com}"),
		deviceTaintRule(e, "other-pool", "NoSchedule", "{pool: other}"),
		deviceTaintRule(e, "other-device", "NoSchedule", "{device: other}"),
		deviceTaintRule(e, "no-selector", "NoSchedule", "null"),
	)
	e.RunManager()
	rule := checkRule("gpus", sliceCheck(driver, 2))
	node := join(e, rule)
	gpus := slice(node, driver, 1, 2)
	gpus.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "lost", Effect: "NoSchedule"}}
	e.Create(gpus)
	awaitUnmet(e, rule, node.Name, "1 of 2 devices of gpu.example.com, not counting 1 tainted", true)
	// The status follows the taint, and the next step must not take this one's reason for its own.
	awaitAllUsable := func() {
		e.AwaitReleased(node.Name, rule)
		awaitPassing(e, rule, 1)
	}
	e.Update(gpus, func() { gpus.Spec.Devices[0].Taints = nil })
	awaitAllUsable()

	for _, tc := range []struct{ effect, selector, words string }{
		{"NoSchedule", "{driver: gpu.example.com, pool: gpus, device: device-1}", "not counting 1 tainted"},
		{"NoExecute", "{}", "not counting 2 tainted"},
	} {
		taint := deviceTaintRule(e, "lost", tc.effect, tc.selector)
		e.Create(taint)
		awaitUnmet(e, rule, node.Name, tc.words, true)
		e.DeleteAndWait(taint)
		awaitAllUsable()
	}

	byClass := deviceTaintRule(e, "by-class", "NoSchedule", "{deviceClassName: old-gpus}")
	e.Create(byClass)
	// From Kubernetes 1.35 the API server drops this field.
	if _, kept, _ := unstructured.NestedString(byClass.Object, "spec", "deviceSelector", "deviceClassName"); kept {
		awaitUnmet(e, rule, node.Name, "2 that DeviceTaintRule by-class may taint", false)
	}
}

func TestDeviceTaintRulesThatMayNotBeReadAreNone(t *testing.T) {
	e := withDeviceTaints(t)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nrr-manager-role"}}
	e.Update(role, func() {
		for i := range role.Rules {
			role.Rules[i].Resources = slices.DeleteFunc(role.Rules[i].Resources, func(resource string) bool {
				return resource == "devicetaintrules"
			})
		}
	})
	e.Create(deviceTaintRule(e, "all", "NoSchedule", "{}"))
	var asked atomic.Int32
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if path.Base(r.URL.Path) == "devicetaintrules" && strings.Contains(r.URL.Path, "/v1/") {
			asked.Add(1)
		}
		apiServer.ServeHTTP(w, r)
	})
	start, rule := time.Now(), checkRule("gpus", sliceCheck("gpu.example.com", 1))
	node := join(e, rule)
	e.AwaitHeld(node.Name, rule)
	e.Create(slice(node, "gpu.example.com", 1, 1))
	e.AwaitReleased(node.Name, rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	e.Consistently("it asks only now and then", 2*lull, func() error {
		most := 1 + int32(time.Since(start)/(30*time.Second))
		return harness.Want(asked.Load() <= most, "it asked %d times", asked.Load())
	})
}

func TestDevicesOfAnIncompletePoolDoNotCount(t *testing.T) {
	e := shared(t)
	const driver = "incomplete.example.com"
	rule := checkRule("incomplete", sliceCheck(driver, 1))
	node := join(e, rule)
	half := func() *resourcev1.ResourceSlice {
		s := slice(node, driver, 1, 1)
		s.Spec.Pool.ResourceSliceCount = 2
		return s
	}
	first, second := half(), half()
	e.Create(first)
	awaitUnmet(e, rule, node.Name, "0 of 1 devices of "+driver+" so far", true)
	// The slice that completes the pool is another node's.
	second.Spec.NodeName = new("incomplete-other")
	e.Create(second)
	e.AwaitReleased(node.Name, rule)
	e.DeleteAndWait(second)
	awaitUnmet(e, rule, node.Name, "so far", false)

	whole := slice(node, driver, 1, 1)
	whole.Spec.Pool.Name = "whole"
	e.Create(whole)
	e.AwaitStatus(rule.Name, "a complete pool is enough", func(s status) bool {
		return !slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool { return len(n.Unmet) > 0 })
	})
}
