package v1alpha1

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// TestCheck runs a pod on a node before the node is released.
//
// +kubebuilder:validation:XValidation:rule="!has(self.pair) || !has(self.measurements) || !self.measurements.exists(m, has(m.maxBelowPeers) || has(m.maxAbovePeers))",message="the number of a pair belongs to two nodes, so it cannot be compared with peers: use min and max",fieldPath=".measurements"
// +kubebuilder:validation:XValidation:rule="!has(self.pair) || !has(self.retest) || !has(self.retest.every)",message="retest.every cannot be used with pair: remove one of them",fieldPath=".retest"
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
	// A test in pairs does not use it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Retries *int32 `json:"retries,omitempty"`

	// The maximum number of this test's runs at the same time. Defaults to 50.
	// The node that has been held longest goes first.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`

	// When the node is idle enough for the test: with no work on it (EmptyNode, the default), with no work that
	// uses a device (FreeDevices), or always (Nothing).
	// +optional
	WaitFor WaitFor `json:"waitFor,omitempty"`

	// Limits for the numbers that the test writes to its termination log, as lines such as tflops=612.5.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Measurements []Measurement `json:"measurements,omitempty"`

	// The labels in which a node's peers agree with it. Defaults to node.kubernetes.io/instance-type.
	// +optional
	PeerLabels LabelKeys `json:"peerLabels,omitempty"`

	// Run the test on two nodes at once, as for a test of their link.
	// +optional
	Pair *Pair `json:"pair,omitempty"`

	// When a node in service is tested again. Only for continuous rules.
	// +optional
	Retest *Retest `json:"retest,omitempty"`
}

// LabelKeys names some labels of a node.
//
// +kubebuilder:validation:MaxItems=8
// +kubebuilder:validation:items:MaxLength=317
// +kubebuilder:validation:items:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
type LabelKeys []string

// Pair says which nodes are tested together.
type Pair struct {
	// The labels in which both nodes must agree, such as topology.kubernetes.io/zone.
	// +optional
	SameLabels LabelKeys `json:"sameLabels,omitempty"`

	// What becomes of a node that finds no partner within the timeout, and has never failed. With Wait, the default,
	// it stays held. With Skip it is released, as untested.
	// +optional
	IfAlone IfAlone `json:"ifAlone,omitempty"`
}

// IfAlone is what becomes of a node with no partner.
//
// +kubebuilder:validation:Enum=Wait;Skip
type IfAlone string

// The values of ifAlone. An empty one is IfAloneWait.
const (
	IfAloneWait IfAlone = "Wait"
	IfAloneSkip IfAlone = "Skip"
)

// Retest says when a node in service is tested again.
type Retest struct {
	// Test a node that has no pass, or whose last one is nearly this old, as soon as it is idle. The node is not
	// tainted for that, and the test makes way for any work.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="retest.every must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	Every *metav1.Duration `json:"every,omitempty"`

	// Hold and test a node when one of these labels takes a new value.
	// +optional
	OnLabelChange LabelKeys `json:"onLabelChange,omitempty"`

	// Test a node that another requirement has held, before it returns to service.
	// +optional
	OnRecovery bool `json:"onRecovery,omitempty"`
}

// RetestPriorityClass is that of a test's pod on a node that is not tainted for it.
const RetestPriorityClass = "node-readiness-retest"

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

// RetestOrDefault returns when the test is run again. By default it never is.
func (t *TestCheck) RetestOrDefault() Retest { return ptr.Deref(t.Retest, Retest{}) }

// RunsUntainted says that the test may run on a node that the rule does not hold: as a retest, or as a partner.
func (t *TestCheck) RunsUntainted() bool { return t.Pair != nil || t.RetestOrDefault().Every != nil }

// PeerLabelsOrDefault returns the labels that tell one kind of machine from another.
func (t *TestCheck) PeerLabelsOrDefault() LabelKeys {
	if len(t.PeerLabels) == 0 {
		return LabelKeys{corev1.LabelInstanceTypeStable}
	}
	return t.PeerLabels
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
	ReasonTestSkipped     = "TestSkipped"
	ReasonTestRequeued    = "TestRequeued"
)

// Reasons for Ready=False of a rule whose test cannot run.
const (
	ReasonPodTemplateNotFound = "PodTemplateNotFound"
	ReasonBadMeasurement      = "BadMeasurement"
	ReasonCannotMakeWay       = "CannotMakeWay"
	ReasonTestPodRefused      = "TestPodRefused"
	ReasonTestPodNotStarting  = "TestPodNotStarting"
)
