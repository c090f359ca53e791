package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Repair says what is asked for a held node that keeps failing. A remediator carries it out.
type Repair struct {
	// What is tried, one step at a time, until the node passes.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:XValidation:rule="!('Replace' in self) || self.indexOf('Replace') == size(self) - 1",message="Replace must be the last step, as in [Reboot, Replace]"
	Steps []RepairStep `json:"steps"`

	// How long a node must have failed before its first step. Defaults to 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="repair.after must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	After *metav1.Duration `json:"after,omitempty"`

	// The time for a reboot to happen, and after any reboot the node's time to pass. Defaults to 30m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="repair.timeout must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// When the node is idle enough for a step: with no work on it (EmptyNode, the default), with no work that uses
	// a device (FreeDevices), or always (Nothing), for a remediator that drains.
	// +optional
	WaitFor WaitFor `json:"waitFor,omitempty"`

	// How many nodes may be in repair at once: a count, or a percentage of the rule's nodes in service, rounded up.
	// Defaults to 1.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^([1-9][0-9]?|100)%$')",message="repair.maxConcurrent must be a positive count without quotes, such as 5, or a percentage from 1% to 100%"
	// +optional
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`

	// How many replacements the rule may ask for. Defaults to 3. One comes back when a new node of the same machine
	// type passes, or after 24 hours.
	// +kubebuilder:validation:XValidation:rule="self >= 1",message="repair.maxReplacements must be at least 1: to replace no node, leave Replace out of steps"
	// +optional
	MaxReplacements *int32 `json:"maxReplacements,omitempty"`
}

// RepairStep is one thing to try.
//
// +kubebuilder:validation:Enum=Reboot;Replace
// +kubebuilder:validation:MaxLength=16
type RepairStep string

// The steps. Each is the action of its task.
const (
	RepairReboot  = RepairStep(TaskActionReboot)
	RepairReplace = RepairStep(TaskActionReplace)
)

// The defaults of a repair.
const (
	DefaultRepairAfter   = 10 * time.Minute
	DefaultRepairTimeout = 30 * time.Minute
)

// AfterOrDefault returns how long a node must have failed.
func (r *Repair) AfterOrDefault() time.Duration {
	return ptr.Deref(r.After, metav1.Duration{Duration: DefaultRepairAfter}).Duration
}

// TimeoutOrDefault returns the time for a reboot, and for the node to pass after one.
func (r *Repair) TimeoutOrDefault() time.Duration {
	return ptr.Deref(r.Timeout, metav1.Duration{Duration: DefaultRepairTimeout}).Duration
}

// ActionAfter returns that of the step which follows so many others, or nothing if none is left.
func (r *Repair) ActionAfter(steps uint8) TaskAction {
	if int(steps) >= len(r.Steps) {
		return ""
	}
	return TaskAction(r.Steps[steps])
}

// The request for a reboot.
const (
	// NodeConditionRebootRequested is True on a Node while a rule asks for its reboot.
	NodeConditionRebootRequested = "readiness.k8s.io/RebootRequested"
	// RebootRequestedLabel goes with that condition. Its value is the boot ID that the node is to leave.
	RebootRequestedLabel = "readiness.k8s.io/reboot-requested"
)

// ConditionRepairPaused says that so many of a rule's nodes fail that it starts no step of a repair.
const ConditionRepairPaused = "RepairPaused"

// Reasons that concern repair.
const (
	// ReasonRepairForbidden is one of Ready=False.
	ReasonRepairForbidden = "RepairForbidden"
	// ReasonManyNodesFail and ReasonFewNodesFail are those of RepairPaused.
	ReasonManyNodesFail = "ManyNodesFail"
	ReasonFewNodesFail  = "FewNodesFail"
	// These are reasons of events on a Node.
	ReasonRebootRequested = "RebootRequested"
	ReasonRebootWithdrawn = "RebootWithdrawn"
	ReasonRepairDelayed   = "RepairDelayed"
	ReasonRepairExhausted = "RepairExhausted"
	// ReasonRepair is that of the condition with which a repair makes a request.
	ReasonRepair = "Repair"
)
