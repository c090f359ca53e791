package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Names of the evaluation's API.
const (
	EvaluationKind     = "NodeReadinessEvaluation"
	EvaluationResource = "nodereadinessevaluations"
	EvaluationCRDName  = EvaluationResource + ".readiness.node.x-k8s.io"
)

// Types and reasons of an evaluation's status conditions.
const (
	ConditionEvaluated = "Evaluated"
	ConditionAvailable = "Available"

	ReasonEvaluationSuccessful = "EvaluationSuccessful"
	ReasonNodeAvailable        = "NodeAvailable"
	ReasonTaintsActive         = "TaintsActive"
)

// Reasons of a rule in an evaluation.
const (
	ReasonNodeReady              = "NodeReady"
	ReasonTaintPendingRemoval    = "TaintPendingRemoval"
	ReasonConditionsNotSatisfied = "ConditionsNotSatisfied"
)

// The limits of an evaluation's schema that a writer has to mind.
const (
	MaxEvaluatedRules    = 100
	MaxEvaluationMessage = 10240
	MaxHistoryEntries    = 50
	MaxEndedHolds        = 50
)

// NodeReadinessEvaluation is what the rules have found on one node. It has the Node's name, and is owned by it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nre
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=node-readiness-controller"
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=".spec.nodeName"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=".status.state"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:selectablefield:JSONPath=".spec.nodeName"
// +kubebuilder:selectablefield:JSONPath=".status.state"
type NodeReadinessEvaluation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The node that is evaluated.
	Spec NodeReadinessEvaluationSpec `json:"spec"`

	// What the controller last saw.
	// +optional
	Status NodeReadinessEvaluationStatus `json:"status,omitzero"`
}

// NodeReadinessEvaluationList is a list of evaluations.
//
// +kubebuilder:object:root=true
type NodeReadinessEvaluationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReadinessEvaluation `json:"items"`
}

// NodeReadinessEvaluationSpec names the node.
type NodeReadinessEvaluationSpec struct {
	// The node's name. Immutable.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="nodeName is immutable"
	NodeName string `json:"nodeName"`
}

// NodeReadinessEvaluationStatus is where a node stands with its rules, and how it got there.
type NodeReadinessEvaluationStatus struct {
	// NotAvailable while the taint of a listed rule is on the node.
	// +optional
	State NodeState `json:"state,omitempty"`

	// Evaluated and Available.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The rules that select the node, but for those in dry run or being deleted.
	// +listType=map
	// +listMapKey=ruleName
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Rules []RuleEvaluation `json:"rules,omitempty"`

	// The latest events of the node, oldest first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	// +optional
	History []HistoryEntry `json:"history,omitempty"`

	// When each rule has held the node, and for what: the holds that go on, and the last 50 that have ended.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=150
	// +optional
	Holds []Hold `json:"holds,omitempty"`

	// The node's last boot ID. It shows a reboot that no controller has seen.
	// +optional
	BootID string `json:"bootID,omitempty"`
}

// NodeState says whether the rules let pods onto a node.
//
// +kubebuilder:validation:Enum=Available;NotAvailable
type NodeState string

// The states of a node.
const (
	NodeStateAvailable    NodeState = "Available"
	NodeStateNotAvailable NodeState = "NotAvailable"
)

// RuleStatus says whether a node passes a rule.
//
// +kubebuilder:validation:Enum=Satisfied;Unsatisfied
type RuleStatus string

// The statuses of a rule.
const (
	RuleStatusSatisfied   RuleStatus = "Satisfied"
	RuleStatusUnsatisfied RuleStatus = "Unsatisfied"
)

// RuleEvaluation is what one rule has found on the node.
type RuleEvaluation struct {
	// The rule's name.
	RuleName string `json:"ruleName"`
	// The rule's UID.
	RuleUID types.UID `json:"ruleUID"`
	// Whether the node passes the rule.
	RuleStatus RuleStatus `json:"ruleStatus"`
	// Whether the rule's taint is on the node.
	TaintStatus TaintStatus `json:"taintStatus"`
	// The key of the rule's taint.
	TaintKey string `json:"taintKey"`
	// The effect of the rule's taint.
	TaintEffect corev1.TaintEffect `json:"taintEffect"`
	// The rule's conditionPolicy.
	ConditionPolicy ConditionPolicy `json:"conditionPolicy"`

	// NodeReady, TaintPendingRemoval or ConditionsNotSatisfied.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Reason string `json:"reason,omitempty"`
	// The same, in words.
	// +kubebuilder:validation:MaxLength=10240
	// +optional
	Message string `json:"message,omitempty"`

	// One result for each of the rule's conditions.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	ReadinessConditions []ConditionResult `json:"readinessConditions,omitempty"`
	// One result for each of the rule's checks.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Checks []CheckResult `json:"checks,omitempty"`

	// When this entry last changed.
	LastEvaluatedAt metav1.Time `json:"lastEvaluatedAt"`
	// When the rule with this UID first evaluated the node.
	// +optional
	FirstEvaluatedAt *metav1.Time `json:"firstEvaluatedAt,omitempty"`
	// When this hold was first seen. Cleared when it ends.
	// +optional
	TaintObservedAt *metav1.Time `json:"taintObservedAt,omitempty"`
	// The same, but unset for a taint that the rule adopted.
	// +optional
	TaintAddedAt *metav1.Time `json:"taintAddedAt,omitempty"`
	// When the last hold ended. Cleared by the next.
	// +optional
	TaintRemovedAt *metav1.Time `json:"taintRemovedAt,omitempty"`

	// The node's last start-up. Unset if the rule first met the node in service.
	// +optional
	Startup *Startup `json:"startup,omitempty"`
}

// CheckResult is what one check has found.
type CheckResult struct {
	// The check's name.
	Name string `json:"name"`
	// Pass, Fail or Unknown.
	Outcome string `json:"outcome"`
	// What was seen.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// Startup times a node's way from its creation or reboot to its release by one rule.
//
// +structType=atomic
type Startup struct {
	// Created or Rebooted.
	Trigger StartupTrigger `json:"trigger"`
	// When the node was created, or its reboot was seen.
	StartedAt metav1.Time `json:"startedAt"`
	// When the node first passed the rule and was let go. Unset until then.
	// +optional
	ReleasedAt *metav1.Time `json:"releasedAt,omitempty"`
	// The rule's conditions and checks.
	// +listType=atomic
	// +optional
	Requirements []StartupRequirement `json:"requirements,omitempty"`
}

// StartupTrigger is what began a start-up.
type StartupTrigger string

// The triggers.
const (
	StartupCreated  StartupTrigger = "Created"
	StartupRebooted StartupTrigger = "Rebooted"
)

// StartupRequirement times one condition or check.
type StartupRequirement struct {
	// Condition or Check.
	Kind RequirementKind `json:"kind"`
	// The condition's type or the check's name.
	Name string `json:"name"`
	// When it first passed since the start. Unset until then.
	// +optional
	FirstPassedAt *metav1.Time `json:"firstPassedAt,omitempty"`
}

// HistoryEntry is an event of the node, kept for longer than the API server keeps events.
type HistoryEntry struct {
	// When it happened.
	Time metav1.Time `json:"time"`
	// The event's reason, such as TaintAdded.
	Reason string `json:"reason"`
	// The event's message.
	Message string `json:"message"`
}

// Hold is a time during which one rule held the node for one cause.
type Hold struct {
	// The rule's name.
	Rule string `json:"rule"`

	// What the node was held for.
	Cause HoldCause `json:"cause"`

	// When that began.
	From metav1.Time `json:"from"`

	// When it ended. Unset until then.
	// +optional
	To *metav1.Time `json:"to,omitempty"`

	// What was seen at first, if the node was quarantined, or failed a condition or a check in service or overdue.
	// +optional
	Failure string `json:"failure,omitempty"`
}

// HoldCause is the first thing that a held node lacks.
type HoldCause struct {
	// Quarantine, Condition, Check, FailedTest, Test (one that is due), ReleaseAfter or Unknown.
	Kind HoldKind `json:"kind"`

	// The condition's type or the check's name.
	// +optional
	Name string `json:"name,omitempty"`
}

// HoldKind is what sort of thing a held node lacks.
type HoldKind string

// The kinds. A hold has the first that applies.
const (
	HoldQuarantine   HoldKind = "Quarantine"
	HoldCondition    HoldKind = "Condition"
	HoldCheck        HoldKind = "Check"
	HoldFailedTest   HoldKind = "FailedTest"
	HoldTest         HoldKind = "Test"
	HoldReleaseAfter HoldKind = "ReleaseAfter"
	HoldUnknown      HoldKind = "Unknown"
)
