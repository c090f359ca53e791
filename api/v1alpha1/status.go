package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The node lists are atomic: they have one writer, and tracking an owner for each
// entry would double the object's size and the API server's cost of writing it.

// NodeReadinessRuleStatus is what the controller last saw.
type NodeReadinessRuleStatus struct {
	// The generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready, Conflict, Limited, Bypassed and, where they apply, ReplacementPaused and RepairPaused. Ready means
	// that the rule is enforced, not that all nodes pass.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Counts of all the rule's nodes, including those that the lists omit.
	// +optional
	Nodes *NodeCounts `json:"nodes,omitempty"`

	// The nodes that the rule is enforced on.
	// +listType=atomic
	// +optional
	AppliedNodes []string `json:"appliedNodes,omitempty"`

	// What the rule found on each selected node; failed and held nodes first.
	// +listType=atomic
	// +optional
	NodeEvaluations []NodeEvaluation `json:"nodeEvaluations,omitempty"`

	// The nodes that the controller could not update.
	// +listType=atomic
	// +optional
	FailedNodes []NodeFailure `json:"failedNodes,omitempty"`

	// How many nodes the lists omit.
	// +optional
	OmittedNodes int32 `json:"omittedNodes,omitempty"`

	// What the rule would do without dryRun. Set only in a dry run.
	// +optional
	DryRunResults *DryRunResults `json:"dryRunResults,omitempty"`

	// A digest of the last requirements that a node has met. Until one has met the present ones, they may be
	// mistyped, so the default limit applies.
	// +kubebuilder:default=""
	// +optional
	ProvenRequirements *string `json:"provenRequirements,omitempty"`

	// When each of the rule's tests was added.
	// +listType=atomic
	// +optional
	Tests []TestDate `json:"tests,omitempty"`

	// How many of its maxReplacements the rule has used. It is stored only here.
	// +optional
	Replacements *ReplacementBudget `json:"replacements,omitempty"`
}

// TestDate says since when a rule has had a test.
type TestDate struct {
	// The check's name.
	Name string `json:"name"`

	// When the check was added. The test is due on each node that was created since.
	AddedAt metav1.Time `json:"addedAt"`
}

// ReplacementBudget says how many replacements a rule has asked for.
type ReplacementBudget struct {
	// The rule's maxReplacements.
	Limit int32 `json:"limit"`

	// The replacements that the rule has asked for, and not got back.
	Used int32 `json:"used"`

	// One entry for each of those, oldest first.
	// +listType=atomic
	// +optional
	Charges []ReplacementCharge `json:"charges,omitempty"`

	// The reboots and replacements for a test that no node of that machine type has passed since. While one is
	// listed, no other such node is rebooted or replaced.
	// +listType=atomic
	// +optional
	Unconfirmed []UnconfirmedReplacement `json:"unconfirmed,omitempty"`

	// The nodes that the rule asks to replace now.
	// +listType=atomic
	// +optional
	Requests []ReplacementRequest `json:"requests,omitempty"`
}

// ReplacementCharge is one replacement that is used.
type ReplacementCharge struct {
	// When it was asked for. It comes back 24 hours later, at the latest.
	At metav1.MicroTime `json:"at"`

	// The node's label node.kubernetes.io/instance-type, or empty if it had none. A new node of this type that
	// passes gives the replacement back. If the field is absent, any type does.
	// +optional
	MachineType *string `json:"machineType,omitempty"`
}

// UnconfirmedReplacement is a node that was rebooted or replaced for a failure that may not have been its own.
type UnconfirmedReplacement struct {
	// When it was asked for.
	At metav1.MicroTime `json:"at"`

	// The node's UID. That node may go on to its next step.
	// +optional
	NodeUID types.UID `json:"nodeUID,omitempty"`

	// The digest of the test's pod spec.
	PodSpec string `json:"podSpec"`

	// The node's label node.kubernetes.io/instance-type.
	// +optional
	MachineType string `json:"machineType,omitempty"`
}

// Spent says that the rule may make no further request.
func (b *ReplacementBudget) Spent() bool { return b.Used >= b.Limit }

// ReplacementRequest is a node that a rule asks to replace.
type ReplacementRequest struct {
	// The node's name.
	NodeName string `json:"nodeName"`
	// The node's UID.
	NodeUID types.UID `json:"nodeUID"`
}

// NodeCounts counts a rule's nodes.
type NodeCounts struct {
	// Nodes that the rule selects.
	Matched int32 `json:"matched"`
	// Selected nodes that the rule holds.
	Held int32 `json:"held"`
	// Selected nodes that the rule does not hold, including those that are failing but not tainted.
	Released int32 `json:"released"`
	// Nodes that the controller could not update.
	Failed int32 `json:"failed"`
	// Nodes that were held past the deadline and have not passed since.
	Overdue int32 `json:"overdue"`
	// Selected nodes that are in quarantine, held or not.
	// +optional
	Quarantined int32 `json:"quarantined"`
}

// NodeEvaluation is what a rule found on one node.
type NodeEvaluation struct {
	// The node's name.
	NodeName string `json:"nodeName"`

	// One result for each of the rule's conditions.
	// +listType=atomic
	ConditionResults []ConditionResult `json:"conditionResults"`

	// Whether the rule's taint is on the node.
	TaintStatus TaintStatus `json:"taintStatus"`

	// When this entry last changed.
	LastEvaluationTime metav1.Time `json:"lastEvaluationTime"`

	// The conditions and checks that keep the node from passing.
	// +listType=atomic
	// +optional
	Unmet []Unmet `json:"unmet,omitempty"`
}

// ConditionResult compares a node condition with what the rule requires.
type ConditionResult struct {
	// The condition's type.
	Type string `json:"type"`
	// The status on the node; Unknown if the node does not report the condition.
	CurrentStatus corev1.ConditionStatus `json:"currentStatus"`
	// The status that the rule requires.
	RequiredStatus corev1.ConditionStatus `json:"requiredStatus"`
	// The status that is assumed while the node does not report the condition.
	// +optional
	DefaultStatus corev1.ConditionStatus `json:"defaultStatus,omitempty"`
}

// Unmet is a condition or check that does not pass.
type Unmet struct {
	// Condition, Check or Quarantine.
	Kind RequirementKind `json:"kind"`
	// The condition's type or the check's name.
	Name string `json:"name"`
	// What was seen.
	Reason string `json:"reason"`
}

// RequirementKind tells a rule's conditions from its checks.
type RequirementKind string

// The kinds of requirement.
const (
	RequirementCondition RequirementKind = "Condition"
	RequirementCheck     RequirementKind = "Check"
	// RequirementQuarantine is unmet while the node is in quarantine.
	RequirementQuarantine RequirementKind = "Quarantine"
)

// TaintStatus says whether a taint is on a node.
//
// +kubebuilder:validation:Enum=Present;Absent
type TaintStatus string

// The taint statuses.
const (
	TaintStatusPresent TaintStatus = "Present"
	TaintStatusAbsent  TaintStatus = "Absent"
)

// NodeFailure is a node that the controller could not update.
type NodeFailure struct {
	// The node's name.
	NodeName string `json:"nodeName"`
	// AddTaintError, RemoveTaintError or EvaluationError.
	// +optional
	Reason string `json:"reason,omitempty"`
	// The error.
	// +optional
	Message string `json:"message,omitempty"`
	// When this entry last changed.
	LastEvaluationTime metav1.Time `json:"lastEvaluationTime"`
}

// DryRunResults is what a rule would do without dryRun, after holdAfter and releaseAfter.
type DryRunResults struct {
	// Nodes that the rule selects.
	// +optional
	AffectedNodes int32 `json:"affectedNodes"`
	// Nodes that would gain the taint.
	// +optional
	TaintsToAdd int32 `json:"taintsToAdd"`
	// Nodes that would lose the taint.
	// +optional
	TaintsToRemove int32 `json:"taintsToRemove"`
	// Selected nodes that do not report one of the conditions.
	// +optional
	RiskyOperations int32 `json:"riskyOperations"`
	// The same, in words.
	// +optional
	Summary string `json:"summary"`
}
