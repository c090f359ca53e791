package v1alpha1

// Names of the API and of the controller's own objects.
const (
	// Kind is the rule's kind.
	Kind = "NodeReadinessRule"
	// Resource is the rule's plural resource name.
	Resource = "nodereadinessrules"
	// CRDName is the name of the CustomResourceDefinition.
	CRDName = Resource + ".readiness.node.x-k8s.io"
	// Finalizer keeps a deleted rule until its taints are removed.
	Finalizer = "readiness.node.x-k8s.io/cleanup-taints"
	// LeaseName is the Lease that the leading replica holds.
	LeaseName = "ba65f13e.readiness.node.x-k8s.io"
	// ControllerName is the source of events and the field manager of writes.
	ControllerName = "node-readiness-controller"
)

// Annotations and labels.
const (
	// RecordAnnotation on a Node says which rule owns which taint.
	RecordAnnotation = "readiness.k8s.io/record"
	// CompletionMarkerPrefix, followed by a rule's UID, is the Node annotation
	// that says the node has completed that rule's bootstrap.
	CompletionMarkerPrefix = "readiness.k8s.io/bootstrap-completed-"
	// BypassAnnotation on a rule or a Node removes taints until an RFC 3339 time.
	BypassAnnotation = "readiness.k8s.io/bypass-until"
	// BypassNoteAnnotation, beside a bypass, is JSON that says who asked for it, why, and which taints went.
	BypassNoteAnnotation = "readiness.k8s.io/bypass-note"
	// RecheckAnnotation on a Node asks rules to judge it afresh. It is RecheckAll, or rule names
	// with commas between. The controller removes it in the patch that acts on it.
	RecheckAnnotation = "readiness.k8s.io/recheck"
	// RecheckAll is the value of RecheckAnnotation that names every rule.
	RecheckAll = "*"
	// DoNotRepairAnnotation, if "true", keeps a Node from being rebooted or replaced.
	DoNotRepairAnnotation = "readiness.k8s.io/do-not-repair"
	// OverdueLabel is "true" on a Node that is held past a rule's deadline.
	OverdueLabel = "readiness.k8s.io/overdue"
)

// NodeConditionReplacementRequested is True on a Node while a rule asks for a new node in its place.
const NodeConditionReplacementRequested = "readiness.k8s.io/ReplacementRequested"

// The permitted prefixes of a taint key. No other taint is ever touched.
const (
	TaintPrefix                  = "readiness.k8s.io/"
	AutoscalerStartupTaintPrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
	AutoscalerStatusTaintPrefix  = "status-taint.cluster-autoscaler.kubernetes.io/"
)

// Types of a rule's status conditions.
const (
	// ConditionReady says that this generation is in force, or previewed in dry run.
	ConditionReady = "Ready"
	// ConditionConflict says that another rule gives a node the same taint.
	ConditionConflict = "Conflict"
	// ConditionLimited says that maxHeld or the default limit keeps failing nodes untainted.
	ConditionLimited = "Limited"
	// ConditionBypassed says that the rule's bypass annotation is in force.
	ConditionBypassed = "Bypassed"
	// ConditionReplacementPaused says that the rule has used up its maxReplacements.
	ConditionReplacementPaused = "ReplacementPaused"
)

// Reasons of a rule's status conditions.
const (
	ReasonEnforced            = "Enforced"
	ReasonDryRun              = "DryRun"
	ReasonDeleting            = "Deleting"
	ReasonInvalidRule         = "InvalidRule"
	ReasonInvalidExpression   = "InvalidExpression"
	ReasonWatchForbidden      = "WatchForbidden"
	ReasonWatchNotSynced      = "WatchNotSynced"
	ReasonWatchFailed         = "WatchFailed"
	ReasonAPINotServed        = "APINotServed"
	ReasonDaemonSetNotFound   = "DaemonSetNotFound"
	ReasonTaintNotTolerated   = "TaintNotTolerated"
	ReasonAnnotationsFull     = "AnnotationsFull"
	ReasonMemoryLimitReached  = "MemoryLimitReached"
	ReasonTaskForbidden       = "TaskForbidden"
	ReasonNodesFailing        = "NodesFailing"
	ReasonSharedTaint         = "SharedTaint"
	ReasonNoConflict          = "NoConflict"
	ReasonMaxHeldReached      = "MaxHeldReached"
	ReasonDefaultLimitReached = "DefaultLimitReached"
	ReasonWithinLimit         = "WithinLimit"
	ReasonBypassed            = "Bypassed"
	ReasonNotBypassed         = "NotBypassed"
	ReasonInvalidBypass       = "InvalidBypass"
)

// Reasons of events on a Node. ReasonBypassed and ReasonInvalidBypass are used there too.
const (
	ReasonTaintAdded       = "TaintAdded"
	ReasonTaintRemoved     = "TaintRemoved"
	ReasonTaintAdopted     = "TaintAdopted"
	ReasonDeadlineExceeded = "ReadinessDeadlineExceeded"
	ReasonNodeQuarantined  = "NodeQuarantined"
	ReasonQuarantineEnded  = "QuarantineEnded"
	ReasonNodeRebooted     = "NodeRebooted"
	ReasonRechecked        = "Rechecked"
	ReasonHeldNodeDeleted  = "HeldNodeDeleted"
	ReasonInvalidRecheck   = "InvalidRecheck"
)

// Reasons that concern the deadline action Replace.
const (
	// ReasonReplacementForbidden is one of Ready=False.
	ReasonReplacementForbidden = "ReplacementForbidden"
	// ReasonBudgetUsedUp and ReasonWithinBudget are those of ReplacementPaused.
	ReasonBudgetUsedUp = "BudgetUsedUp"
	ReasonWithinBudget = "WithinBudget"
	// These are reasons of events on a Node.
	ReasonReplacementRequested = "ReplacementRequested"
	ReasonReplacementWithdrawn = "ReplacementWithdrawn"
	ReasonReplacementVetoed    = "ReplacementVetoed"
)

// Reasons of a failure, in failedNodes, events and metrics.
const (
	ReasonEvaluationError  = "EvaluationError"
	ReasonAddTaintError    = "AddTaintError"
	ReasonRemoveTaintError = "RemoveTaintError"
)

// ReasonDuplicateInstall is the reason of the event that reports a second live controller.
const ReasonDuplicateInstall = "DuplicateInstall"
