package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestCheck runs a pod on a node before the node is released.
type TestCheck struct {
	// The namespace of the PodTemplate and of the test pod. The controller needs a Role there.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="namespace must be the name of a namespace, such as node-tests"
	Namespace string `json:"namespace"`

	// The name of the PodTemplate to run.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="podTemplate must be the name of a PodTemplate, such as gpu-burn"
	PodTemplate string `json:"podTemplate"`

	// How long an attempt's containers may run. Time spent pulling an image does not count. Defaults to 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="timeout must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// How many times to retry a failed test. Defaults to 1, so that one flake condemns no node.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Retries *int32 `json:"retries,omitempty"`

	// The maximum number of this test's pods at the same time. Defaults to 50.
	// The node that has been held longest goes first.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`

	// When the node is idle enough for the test: with no work on it (EmptyNode, the default), with no work that
	// uses a device (FreeDevices), or always (Nothing).
	// +optional
	WaitFor WaitFor `json:"waitFor,omitempty"`
}

// WaitFor says when a node is idle.
//
// +kubebuilder:validation:Enum=EmptyNode;FreeDevices;Nothing
type WaitFor string

// The values of waitFor. An empty one is WaitForEmptyNode.
const (
	WaitForEmptyNode   WaitFor = "EmptyNode"
	WaitForFreeDevices WaitFor = "FreeDevices"
	WaitForNothing     WaitFor = "Nothing"
)

// The defaults of a test.
const (
	DefaultTestTimeout       = 10 * time.Minute
	DefaultTestMaxConcurrent = 50
	DefaultTestRetries       = 1
)

// TimeoutOrDefault returns how long an attempt may run.
func (t *TestCheck) TimeoutOrDefault() time.Duration {
	if t.Timeout == nil {
		return DefaultTestTimeout
	}
	return t.Timeout.Duration
}

// Attempts returns how many attempts must fail before the test has failed.
func (t *TestCheck) Attempts() int64 {
	if t.Retries == nil {
		return DefaultTestRetries + 1
	}
	return int64(*t.Retries) + 1
}

// Template returns the PodTemplate as namespace/name.
func (t *TestCheck) Template() string { return t.Namespace + "/" + t.PodTemplate }

// MaxConcurrentOrDefault returns how many pods of the check may exist at once.
func (t *TestCheck) MaxConcurrentOrDefault() int {
	if t.MaxConcurrent == nil {
		return DefaultTestMaxConcurrent
	}
	return int(*t.MaxConcurrent)
}

// Labels of a test's pod.
const (
	// TestRuleLabel holds the UID of the rule. A rule's name may be too long for a label.
	TestRuleLabel = "readiness.k8s.io/test-rule"
	// TestCheckLabel holds the name of the check.
	TestCheckLabel = "readiness.k8s.io/test-check"
)

// Annotations of a test's pod.
const (
	// TestTaskAnnotation holds the UID of the pod's task.
	TestTaskAnnotation = "readiness.k8s.io/test-task"
	// TestContainersAnnotation names the template's own containers, with commas between. Others were injected.
	TestContainersAnnotation = "readiness.k8s.io/test-containers"
)

// Reasons of events on a Node about its tests.
const (
	ReasonTestPassed      = "TestPassed"
	ReasonTestFailed      = "TestFailed"
	ReasonTestInterrupted = "TestInterrupted"
	ReasonTestRequeued    = "TestRequeued"
)

// Reasons for Ready=False of a rule whose test cannot run.
const (
	ReasonPodTemplateNotFound = "PodTemplateNotFound"
	ReasonTestPodRefused      = "TestPodRefused"
	ReasonTestPodNotStarting  = "TestPodNotStarting"
)
