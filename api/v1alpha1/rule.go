package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NodeReadinessRule keeps a taint on each selected node until the node meets
// the rule's conditions and checks.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nrr
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="app.kubernetes.io/managed-by=node-readiness-controller"
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=".spec.enforcementMode"
// +kubebuilder:printcolumn:name="Taint",type=string,JSONPath=".spec.taint.key"
// +kubebuilder:printcolumn:name="Effect",type=string,JSONPath=".spec.taint.effect"
// +kubebuilder:printcolumn:name="DryRun",type=boolean,JSONPath=".spec.dryRun"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Matched",type=integer,JSONPath=".status.nodes.matched"
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=".status.nodes.held"
// +kubebuilder:printcolumn:name="Overdue",type=integer,JSONPath=".status.nodes.overdue"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:selectablefield:JSONPath=".spec.enforcementMode"
// +kubebuilder:selectablefield:JSONPath=".spec.taint.key"
// +kubebuilder:selectablefield:JSONPath=".spec.dryRun"
type NodeReadinessRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which nodes the rule selects, what they must pass, and the taint that holds them.
	Spec NodeReadinessRuleSpec `json:"spec"`

	// What the controller last saw. A new rule starts at observedGeneration 0,
	// so that GitOps tools wait for the controller.
	// +kubebuilder:default={observedGeneration: 0}
	// +optional
	Status NodeReadinessRuleStatus `json:"status,omitzero"`
}

// NodeReadinessRuleList is a list of rules.
//
// +kubebuilder:object:root=true
type NodeReadinessRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReadinessRule `json:"items"`
}

// A rule that was stored under a laxer schema must still get its status, and have its other fields edited. The API
// server forgives a stored fault only while the object that a validation sits on is unchanged, and up to 1.32 not at
// all when the status is written. So each validation that such a rule can break looks at oldSelf.

// NodeReadinessRuleSpec is the desired behavior of a rule.
//
// +kubebuilder:validation:XValidation:rule="(has(self.conditions) && size(self.conditions) > 0) || (has(self.checks) && size(self.checks) > 0) || (oldSelf.hasValue() && size(oldSelf.value().?conditions.orValue([])) + size(oldSelf.value().?checks.orValue([])) == 0)",message="add at least one entry to conditions or checks",fieldPath=".conditions",optionalOldSelf=true
// +kubebuilder:validation:XValidation:rule="!(self.enforcementMode == 'bootstrap-only' && has(self.conditionPolicy) && self.conditionPolicy == 'anyOf') || (oldSelf.hasValue() && oldSelf.value().enforcementMode == 'bootstrap-only' && has(oldSelf.value().conditionPolicy) && oldSelf.value().conditionPolicy == 'anyOf')",message="conditionPolicy anyOf cannot be used with bootstrap-only: use allOf, or enforcementMode continuous",fieldPath=".conditionPolicy",optionalOldSelf=true
// +kubebuilder:validation:XValidation:rule="!(self.enforcementMode == 'bootstrap-only' && has(self.conditions) && self.conditions.exists(c, has(c.defaultStatus))) || (oldSelf.hasValue() && oldSelf.value().enforcementMode == 'bootstrap-only' && has(oldSelf.value().conditions) && oldSelf.value().conditions.exists(c, has(c.defaultStatus)))",message="defaultStatus cannot be used with bootstrap-only: remove it, or use enforcementMode continuous",fieldPath=".conditions",optionalOldSelf=true
// +kubebuilder:validation:XValidation:rule="!has(self.quarantine) || self.enforcementMode == 'continuous'",message="quarantine needs enforcementMode continuous: remove it from a bootstrap-only rule",fieldPath=".quarantine"
// +kubebuilder:validation:XValidation:rule="self.?deadline.?action.orValue('Report') != 'Replace' || self.taint.effect != 'PreferNoSchedule'",message="deadline.action Replace cannot be used with a PreferNoSchedule taint, which does not block pods: use action Report, or a rule with effect NoSchedule",fieldPath=".deadline.action"
// +kubebuilder:validation:XValidation:rule="self.taint.effect != 'PreferNoSchedule' || !has(self.checks) || !self.checks.exists(c, has(c.test))",message="a test needs a taint that blocks pods: use the effect NoSchedule, not PreferNoSchedule",fieldPath=".checks"
// +kubebuilder:validation:XValidation:rule="self.enforcementMode == 'continuous' || !has(self.checks) || !self.checks.exists(c, has(c.test) && has(c.test.retest))",message="retest needs enforcementMode continuous: remove it from a bootstrap-only rule",fieldPath=".checks"
// +kubebuilder:validation:XValidation:rule="!has(self.repair) || self.enforcementMode == 'continuous'",message="repair needs enforcementMode continuous: for new nodes alone, use deadline.action Replace",fieldPath=".repair"
// +kubebuilder:validation:XValidation:rule="!has(self.repair) || self.?deadline.?action.orValue('Report') != 'Replace'",message="a rule has repair or deadline.action Replace, not both: repair covers new nodes too",fieldPath=".repair"
// +kubebuilder:validation:XValidation:rule="!has(self.repair) || self.taint.effect != 'PreferNoSchedule'",message="repair needs a taint that blocks pods: use the effect NoSchedule, not PreferNoSchedule",fieldPath=".repair"
type NodeReadinessRuleSpec struct {
	// The nodes that the rule applies to.
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || ((has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0))",message="nodeSelector must not be empty: add matchLabels or matchExpressions (for every node, key kubernetes.io/hostname with operator Exists)",optionalOldSelf=true
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (!has(self.matchExpressions) || self.matchExpressions.all(e, !has(e.values) || e.values.all(v, v.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))))",message="each of the values must be a valid label value: at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit",fieldPath=".matchExpressions",optionalOldSelf=true
	NodeSelector LabelSelector `json:"nodeSelector"`

	// Whether a node is held whenever it fails (continuous), or only until it
	// first passes (bootstrap-only). Immutable.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="enforcementMode is immutable: create a new rule, then delete this one"
	EnforcementMode EnforcementMode `json:"enforcementMode"`

	// The taint that holds a node. Immutable.
	// +kubebuilder:validation:XValidation:rule="self.key == oldSelf.key && self.effect == oldSelf.effect && (has(self.value) ? self.value : \"\") == (has(oldSelf.value) ? oldSelf.value : \"\")",message="taint is immutable: create a new rule, then delete this one"
	Taint Taint `json:"taint"`

	// The Node conditions that a node must meet.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conditions []ConditionRequirement `json:"conditions,omitempty"`

	// Whether all conditions must be met, or any one. Checks must always all pass.
	// +kubebuilder:default=allOf
	// +optional
	ConditionPolicy ConditionPolicy `json:"conditionPolicy,omitempty"`

	// What else must be true of the node, such as a Ready pod of a DaemonSet. The controller reads this itself.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Checks []Check `json:"checks,omitempty"`

	// Hold no node, and report what would happen in status.dryRunResults.
	// +kubebuilder:default=false
	// +optional
	DryRun bool `json:"dryRun,omitempty"`

	// How long a held node must keep passing before it is released.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="releaseAfter must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	ReleaseAfter *metav1.Duration `json:"releaseAfter,omitempty"`

	// How long a node in service must keep failing before it is tainted.
	// Joining nodes are tainted at once. Without it, a node gets a minute when its ResourceSlices
	// vanish, and under NoExecute when an agent's pod is being replaced.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="holdAfter must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	HoldAfter *metav1.Duration `json:"holdAfter,omitempty"`

	// The maximum number of nodes in service that the rule taints: a count, or a percentage of the
	// selected nodes in service, rounded up. It does not apply to joining nodes. Without it, the
	// limit is 10% for NoExecute, a quarantine, a test, a daemonSets check, and a rule that no node has met.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^([1-9][0-9]?|100)%$')",message="maxHeld must be a positive count without quotes, such as 5, or a percentage from 1% to 100%"
	// +optional
	MaxHeld *intstr.IntOrString `json:"maxHeld,omitempty"`

	// What happens to a node that is held too long.
	// +optional
	Deadline *Deadline `json:"deadline,omitempty"`

	// Hold a node again after it reboots, until it passes. The node is treated as joining.
	// +optional
	RearmOnReboot bool `json:"rearmOnReboot,omitempty"`

	// Keep holding a node in service that fails too often, until a recheck. Only for continuous rules.
	// +optional
	Quarantine *Quarantine `json:"quarantine,omitempty"`

	// Have a held node that keeps failing rebooted or replaced. Only for continuous rules.
	// +optional
	Repair *Repair `json:"repair,omitempty"`
}

// Quarantine says how often a node in service may fail before it is held until a recheck.
//
// +kubebuilder:validation:XValidation:rule="self.failures <= 1 || has(self.within)",message="quarantine.within is required with more than one failure: add a duration, such as 1h",fieldPath=".within"
type Quarantine struct {
	// How many times a node must go from passing to failing. With 1, its first failure puts it in quarantine.
	// +kubebuilder:validation:XValidation:rule="self >= 1 && self <= 100",message="quarantine.failures must be a count from 1 to 100, such as 3"
	Failures int32 `json:"failures"`

	// The period in which those failures are counted. Required unless failures is 1.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="quarantine.within must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	Within metav1.Duration `json:"within,omitzero"`
}

// EnforcementMode says for how long a rule watches a node.
//
// +kubebuilder:validation:Enum=bootstrap-only;continuous
type EnforcementMode string

// The enforcement modes.
const (
	EnforcementModeBootstrapOnly EnforcementMode = "bootstrap-only"
	EnforcementModeContinuous    EnforcementMode = "continuous"
)

// ConditionPolicy says how many of a rule's conditions must be met.
//
// +kubebuilder:validation:Enum=allOf;anyOf
type ConditionPolicy string

// The condition policies.
const (
	ConditionPolicyAllOf ConditionPolicy = "allOf"
	ConditionPolicyAnyOf ConditionPolicy = "anyOf"
)

// Taint is the taint that a rule puts on a node. Taints match by key and effect.
type Taint struct {
	// A name under readiness.k8s.io/, startup-taint.cluster-autoscaler.kubernetes.io/
	// or status-taint.cluster-autoscaler.kubernetes.io/.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (self.startsWith('readiness.k8s.io/') || self.startsWith('startup-taint.cluster-autoscaler.kubernetes.io/') || self.startsWith('status-taint.cluster-autoscaler.kubernetes.io/'))",message="taint.key must start with readiness.k8s.io/, startup-taint.cluster-autoscaler.kubernetes.io/ or status-taint.cluster-autoscaler.kubernetes.io/",optionalOldSelf=true
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (!self.contains('/') || self.matches('^[^/]*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="taint.key must have one slash, followed by a name of at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit",optionalOldSelf=true
	Key string `json:"key"`

	// The value of a taint that the rule adds. A taint that is already on the node keeps its value.
	// +optional
	Value LabelValue `json:"value,omitempty"`

	// What the taint does to pods that do not tolerate it.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`

	// Ignored. It is accepted for compatibility.
	// +kubebuilder:validation:Format=date-time
	// +optional
	TimeAdded string `json:"timeAdded,omitempty"`
}

// ConditionRequirement is a node condition and the status it must have.
type ConditionRequirement struct {
	// The type of the node condition.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`

	// The status that meets the requirement. Quote it in YAML.
	// +kubebuilder:validation:Enum="True";"False";Unknown
	RequiredStatus corev1.ConditionStatus `json:"requiredStatus"`

	// The status to assume while the node does not report the condition. Defaults to Unknown.
	// Only for continuous rules.
	// +kubebuilder:validation:Enum="True";"False";Unknown
	// +optional
	DefaultStatus corev1.ConditionStatus `json:"defaultStatus,omitempty"`

	// The condition fails if its lastHeartbeatTime is older than this, whatever its status is.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="maxHeartbeatAge must be a positive duration, such as 30s, 5m or 1h30m"
	// +optional
	MaxHeartbeatAge *metav1.Duration `json:"maxHeartbeatAge,omitempty"`
}

// Deadline says what happens to a node that is held too long.
type Deadline struct {
	// How long a node may be held before it is overdue.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) > duration('0s')",message="deadline.after must be a positive duration, such as 30s, 5m or 1h30m"
	After metav1.Duration `json:"after"`

	// Report labels the overdue node and keeps it held. Release removes the taint. Replace does
	// what Report does, and also asks to replace a node that has never passed.
	// +kubebuilder:default=Report
	// +optional
	Action DeadlineAction `json:"action,omitempty"`

	// With Replace, how many replacements the rule may ask for. Defaults to 3. One comes back when a
	// new node of the same machine type passes, or after 24 hours.
	// +kubebuilder:validation:XValidation:rule="self >= 1",message="deadline.maxReplacements must be at least 1: to replace no node, use action Report"
	// +optional
	MaxReplacements *int32 `json:"maxReplacements,omitempty"`
}

// DefaultMaxReplacements stands in for an unset maxReplacements. The schema has no default, as
// that would add the field to rules with other actions.
const DefaultMaxReplacements = 3

// DeadlineAction is what happens to an overdue node.
//
// +kubebuilder:validation:Enum=Report;Release;Replace
type DeadlineAction string

// The deadline actions.
const (
	DeadlineActionReport  DeadlineAction = "Report"
	DeadlineActionRelease DeadlineAction = "Release"
	DeadlineActionReplace DeadlineAction = "Replace"
)
