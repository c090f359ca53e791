package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
)

// Check is one requirement that needs no node condition. It has exactly one kind.
//
// +kubebuilder:validation:XValidation:rule="[has(self.daemonSet), has(self.daemonSets), has(self.pods), has(self.csiDriver), has(self.allocatable), has(self.resourceSlice), has(self.expression), has(self.test)].exists_one(set, set)",message="a check needs exactly one of daemonSet, daemonSets, pods, csiDriver, allocatable, resourceSlice, expression and test: use one check for each"
// +kubebuilder:validation:XValidation:rule="!has(self.messageExpression) || has(self.expression)",message="messageExpression gives the reason of an expression check: add expression, or remove messageExpression",fieldPath=".messageExpression"
type Check struct {
	// The name of the check in status, events and metrics.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')",message="name must be at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit"
	Name string `json:"name"`

	// Passes when a pod of the DaemonSet on the node is Ready and not terminating.
	// +optional
	DaemonSet *DaemonSetCheck `json:"daemonSet,omitempty"`

	// Passes when every matching DaemonSet that should run on the node has a Ready pod there.
	// +optional
	DaemonSets *DaemonSetsCheck `json:"daemonSets,omitempty"`

	// Passes when a matching pod on the node is Ready and not terminating.
	// +optional
	Pods *PodsCheck `json:"pods,omitempty"`

	// Passes when the node's CSINode lists the driver.
	// +optional
	CSIDriver *CSIDriverCheck `json:"csiDriver,omitempty"`

	// Passes when the node can allocate enough of a resource.
	// +optional
	Allocatable *AllocatableCheck `json:"allocatable,omitempty"`

	// Passes when a DRA driver publishes enough devices for the node.
	// +optional
	ResourceSlice *ResourceSliceCheck `json:"resourceSlice,omitempty"`

	// Passes when this CEL expression over `node` is true.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Expression string `json:"expression,omitempty"`

	// A CEL expression over `node` that gives the reason shown when `expression` is false.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	MessageExpression string `json:"messageExpression,omitempty"`

	// Runs a pod on a new node, or after a recheck, and passes when the pod succeeds.
	// +optional
	Test *TestCheck `json:"test,omitempty"`
}

// DaemonSetCheck waits for a DaemonSet's pod.
type DaemonSetCheck struct {
	// The DaemonSet's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="namespace must be the name of a namespace, such as kube-system"
	Namespace string `json:"namespace"`

	// The DaemonSet's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="name must be a DNS name, such as cilium"
	Name string `json:"name"`

	// Pass on nodes that the DaemonSet's node selector or affinity excludes.
	// +optional
	IfEligible bool `json:"ifEligible,omitempty"`
}

// DaemonSetsCheck waits for the pods of all DaemonSets that match a selector.
type DaemonSetsCheck struct {
	// The labels of the DaemonSets themselves, not of their pods.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="selector must not be empty: add matchLabels or matchExpressions"
	Selector LabelSelector `json:"selector"`

	// The namespaces to look in. Defaults to all.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="each of namespaces must be the name of a namespace, such as kube-system"
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="namespaces must not be empty: name one, or remove the field to look in all"
	// +optional
	Namespaces []string `json:"namespaces,omitempty"`
}

// PodsCheck waits for any pod that matches a selector.
type PodsCheck struct {
	// The pods' namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="namespace must be the name of a namespace, such as kube-system"
	Namespace string `json:"namespace"`

	// The pods' labels.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="selector must not be empty: add matchLabels or matchExpressions"
	Selector LabelSelector `json:"selector"`
}

// CSIDriverCheck waits for a CSI driver to register with the kubelet.
type CSIDriverCheck struct {
	// The driver's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('(?i)^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="name must be a DNS name, such as ebs.csi.aws.com"
	Name string `json:"name"`
}

// AllocatableCheck waits for a resource in the node's status.allocatable.
type AllocatableCheck struct {
	// The resource's name.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')",message="resource must be the name of a resource, such as nvidia.com/gpu"
	Resource string `json:"resource"`

	// Up to 1.33, Kubernetes takes an int-or-string to be 3 MiB long. It refuses the whole CRD if a CEL rule matches
	// this one, or even compares its type with ==.

	// The minimum amount: a positive quantity, such as 8, 500m or 16Gi. Defaults to 1.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^(0*[1-9][0-9]*([.][0-9]+)?|0+[.]0*[1-9][0-9]*)([numkMGTPE]|[KMGTPE]i|e[0-9]{1,2})?$`
	// +kubebuilder:validation:XValidation:rule="type(self) in [string] || self > 0",message="min must be a positive quantity, such as 8, 500m or 16Gi"
	// +optional
	Min *resource.Quantity `json:"min,omitempty"`
}

// ResourceSliceCheck waits for a DRA driver's devices.
type ResourceSliceCheck struct {
	// The driver's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('(?i)^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="driver must be a DNS name, such as gpu.nvidia.com"
	Driver string `json:"driver"`

	// The minimum number of devices. Defaults to 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MinDevices *int32 `json:"minDevices,omitempty"`
}
