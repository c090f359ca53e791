package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Names of the task's API.
const (
	TaskKind     = "NodeReadinessTask"
	TaskResource = "nodereadinesstasks"
	TaskCRDName  = TaskResource + ".readiness.node.x-k8s.io"
)

// MaxTaskOutput is how much of a test's output a task keeps, in bytes.
const MaxTaskOutput = 4096

// A task has no status subresource. The controller is its only writer, and so creates it whole in one request.

// NodeReadinessTask is one run of a test on a node or a pair, one reboot or one replacement. The controller creates
// it, and keeps it for a while after it has ended, also if its node and its rule are gone.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nrtask
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=node-readiness-controller"
// +kubebuilder:printcolumn:name="Rule",type=string,JSONPath=".spec.rule"
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=".spec.action"
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=".spec.node"
// +kubebuilder:printcolumn:name="Partner",type=string,JSONPath=".spec.partner",priority=1
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Result",type=string,JSONPath=".status.result"
// +kubebuilder:printcolumn:name="Waiting for",type=string,JSONPath=".status.waitingFor",priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:selectablefield:JSONPath=".spec.rule"
// +kubebuilder:selectablefield:JSONPath=".spec.action"
// +kubebuilder:selectablefield:JSONPath=".spec.node"
// +kubebuilder:selectablefield:JSONPath=".spec.partner"
// +kubebuilder:selectablefield:JSONPath=".status.phase"
type NodeReadinessTask struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What is done, to which node, and for which rule.
	Spec NodeReadinessTaskSpec `json:"spec"`

	// Why the task began, what it waits for, and how it ended.
	// +optional
	Status NodeReadinessTaskStatus `json:"status,omitzero"`
}

// NodeReadinessTaskList is a list of tasks.
//
// +kubebuilder:object:root=true
type NodeReadinessTaskList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReadinessTask `json:"items"`
}

// NodeReadinessTaskSpec is what a task does, and what was known when it was created.
type NodeReadinessTaskSpec struct {
	// The rule's name.
	Rule string `json:"rule"`

	// The rule's UID.
	RuleUID types.UID `json:"ruleUID"`

	// What is done to the node.
	Action TaskAction `json:"action"`

	// The node's name.
	Node string `json:"node"`

	// The node's UID.
	NodeUID types.UID `json:"nodeUID"`

	// The other node of a pair. It has rank 1.
	// +optional
	Partner string `json:"partner,omitempty"`

	// The node's labels, so that a selector still finds the task when the node is gone.
	// +optional
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`

	// The node's label node.kubernetes.io/instance-type.
	// +optional
	MachineType string `json:"machineType,omitempty"`

	// The node's boot ID.
	// +optional
	BootID string `json:"bootID,omitempty"`

	// Since when the rule had held the node.
	// +optional
	HeldSince *metav1.Time `json:"heldSince,omitempty"`

	// What the node was held for. Set for a reboot and a replacement.
	// +optional
	HeldFor HoldCause `json:"heldFor,omitzero"`

	// Which of the steps of a repair this is, from 1.
	// +optional
	Step int32 `json:"step,omitempty"`

	// The test check that is run, or for whose failure the node is rebooted or replaced.
	// +optional
	Check string `json:"check,omitempty"`

	// Set for the action Test.
	// +optional
	Test *TestRun `json:"test,omitempty"`
}

// TestRun is the pod that a task runs.
type TestRun struct {
	// The namespace of the PodTemplate, and of the pod. The pod has the task's name.
	Namespace string `json:"namespace"`

	// The name of the PodTemplate.
	PodTemplate string `json:"podTemplate"`

	// A digest of the template's pod spec and of the test's measurements. A pass or a failure counts only under the
	// same one.
	PodSpec string `json:"podSpec"`

	// A digest of the template's pod spec alone. Numbers are compared only under the same one.
	// +optional
	TemplateDigest string `json:"templateDigest,omitempty"`

	// The node's values of the labels in which its peers agree with it, or in a pair its partner.
	// +optional
	Group string `json:"group,omitempty"`

	TestTurn `json:",inline"`

	// The partner's side of a pair.
	// +optional
	Partner *PartnerTurn `json:"partner,omitempty"`

	// Rank is 1 in the controller's copy that shows a task from its partner's side. It is never stored.
	Rank int32 `json:"-"`
}

// PartnerTurn is the other node of a pair. Its pod has the task's name, with -rank1 at the end.
type PartnerTurn struct {
	// The partner's UID.
	NodeUID types.UID `json:"nodeUID"`

	// The partner's label node.kubernetes.io/instance-type.
	// +optional
	MachineType string `json:"machineType,omitempty"`

	// The partner's boot ID.
	// +optional
	BootID string `json:"bootID,omitempty"`

	TestTurn `json:",inline"`
}

// TestTurn is what a run is to one node.
type TestTurn struct {
	// When the test became due on the node. All of its attempts have the same time.
	// +optional
	DueAt metav1.MicroTime `json:"dueAt,omitzero"`

	// Which attempt this is, from 1. A node that only serves as a partner has none.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`

	// The node is not tainted for the run, so its pod makes way for any work.
	// +optional
	Untainted bool `json:"untainted,omitempty"`

	// How many tasks of this attempt have ended with no result before.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`

	// How many of those were interrupted. The third interruption is a failed attempt.
	// +optional
	Interruptions int32 `json:"interruptions,omitempty"`

	// How many in a row had an unknown result. Each one lengthens the wait before the next.
	// +optional
	Setbacks int32 `json:"setbacks,omitempty"`
}

// NodeReadinessTaskStatus is how far a task is.
type NodeReadinessTaskStatus struct {
	// Where the task stands. A Canceled task has no result, and counts against no node.
	// +optional
	Phase TaskPhase `json:"phase,omitempty"`

	// Why the task began.
	// +optional
	Cause string `json:"cause,omitempty"`

	// What keeps the task from going on, if anything does.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`

	// One word for waitingFor, or for the result.
	// +optional
	Reason TaskReason `json:"reason,omitempty"`

	// How the task ended.
	// +optional
	Result string `json:"result,omitempty"`

	// The last 4 KiB of what the test wrote: its termination message, or after a failure the end of its log.
	// +optional
	Output string `json:"output,omitempty"`

	// The numbers that the test wrote, if it exited with 0.
	// +listType=atomic
	// +optional
	Measurements []Measured `json:"measurements,omitempty"`

	// Since when those numbers have waited for peers, if they had to.
	// +optional
	MeasuredAt *metav1.MicroTime `json:"measuredAt,omitempty"`

	// When the test's pod was first seen running, or the request was made.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`

	// When the task ended.
	// +optional
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
}

// TaskAction is what a task does to its node.
//
// +kubebuilder:validation:Enum=Test;Reboot;Replace
type TaskAction string

// The actions.
const (
	TaskActionTest    TaskAction = "Test"
	TaskActionReboot  TaskAction = "Reboot"
	TaskActionReplace TaskAction = "Replace"
)

// TaskPhase is where a task stands.
//
// +kubebuilder:validation:Enum=Pending;Running;Succeeded;Failed;Canceled
type TaskPhase string

// The phases.
const (
	TaskPending   TaskPhase = "Pending"
	TaskRunning   TaskPhase = "Running"
	TaskSucceeded TaskPhase = "Succeeded"
	TaskFailed    TaskPhase = "Failed"
	TaskCanceled  TaskPhase = "Canceled"
)

// Finished says that the phase is the task's last.
func (p TaskPhase) Finished() bool { return p == TaskSucceeded || p == TaskFailed || p == TaskCanceled }

// TaskReason is what a task waits for, or how it ended.
type TaskReason string

// The reasons.
const (
	// TaskPodRefused is a pod that the API server would not create.
	TaskPodRefused TaskReason = "PodRefused"
	// TaskPodNotStarting is a pod that cannot be scheduled, pull its image or start its command.
	TaskPodNotStarting TaskReason = "PodNotStarting"
	// TaskPodRemoved is a pod that was deleted, evicted or preempted.
	TaskPodRemoved TaskReason = "PodRemoved"
	// TaskInterrupted is a test during which the node rebooted, or failed another requirement.
	TaskInterrupted TaskReason = "Interrupted"
	// TaskNodeUnreachable is a test whose kubelet does not report. It takes no place under maxConcurrent.
	TaskNodeUnreachable TaskReason = "NodeUnreachable"
	// TaskNotNeeded is a task that its rule has stopped asking for, or that its node may not have now.
	TaskNotNeeded TaskReason = "NotNeeded"
	// TaskTimedOut is a test that ran for longer than its timeout, or a reboot that did not happen within it.
	TaskTimedOut TaskReason = "TimedOut"
	// TaskAwaitingPeers is a test that has its numbers, and too few peers yet. It takes no place under maxConcurrent.
	TaskAwaitingPeers TaskReason = "AwaitingPeers"
	// TaskBadMeasurement is a test that exited with 0, and did not write a number in a form that can be read.
	TaskBadMeasurement TaskReason = "BadMeasurement"
	// TaskOutOfRange is a number below its min or above its max.
	TaskOutOfRange TaskReason = "OutOfRange"
	// TaskOutlier is a number that is too far from those of the node's peers.
	TaskOutlier TaskReason = "Outlier"
	// TaskVetoed is a reboot or a replacement that something on the node keeps from being requested.
	TaskVetoed TaskReason = "Vetoed"
)
