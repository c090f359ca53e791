package plan

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/manifest"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Report is the command's result.
type Report struct {
	// Valid says that no error was found. Unseen says what could not be checked.
	Valid bool `json:"valid"`
	// Errors belong to no one rule.
	Errors []string `json:"errors,omitempty"`
	Rules  []*Rule  `json:"rules"`
	// Skipped counts the objects of other kinds.
	Skipped int `json:"skipped"`
	command.Gaps
}

// Action is what applying does to a rule.
type Action string

// The actions.
const (
	ActionCreate Action = "Create"
	ActionUpdate Action = "Update"
	ActionNone   Action = "Unchanged"
)

// Rule is the plan for one rule.
type Rule struct {
	Name string `json:"name"`
	File string `json:"file"`
	// Action is empty for a rule that could not be read.
	Action Action `json:"action,omitempty"`
	// Validated says that the API server has judged the rule.
	Validated bool     `json:"validated"`
	DryRun    bool     `json:"dryRun"`
	Errors    []string `json:"errors,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// Clashes names the enforcing rules with the same taint, on selectors that can overlap.
	Clashes []string `json:"clashes,omitempty"`
	// Nodes is nil for an invalid rule, and if the nodes could not be listed.
	Nodes     *Nodes     `json:"nodes,omitempty"`
	Evictions []Eviction `json:"evictions,omitempty"`
	// EvictionsUncertain says that a limit will spare some of those pods' nodes.
	EvictionsUncertain bool                `json:"evictionsUncertain,omitempty"`
	LockedOut          []*cluster.Workload `json:"lockedOut,omitempty"`
	// WaitsFor has the DaemonSets that the rule's checks name or select.
	WaitsFor []*cluster.Workload `json:"waitsFor,omitempty"`

	source manifest.Rule
	// applied is the rule as it would be stored.
	applied *v1alpha1.NodeReadinessRule
	// written is that rule compiled. settled is the same rule enforced, once its timers have run.
	written, settled *gate.Rule
}

// Nodes says what a rule would do to which nodes.
type Nodes struct {
	// Statuses counts all nodes by the status that they would have.
	Statuses nodestate.Tally `json:"statuses"`
	Total    int             `json:"total"`
	Selected int             `json:"selected"`
	Taint    []string        `json:"taint"`
	Release  []string        `json:"release"`
	// Keep has the taint already, and stays held.
	Keep []string `json:"keep"`
	// Spare fails, but the limit has no room. Which nodes get the room is the controller's choice.
	Spare []string `json:"spare"`
	// Unknown is in service, and stays untainted while a requirement is unknown.
	Unknown []string `json:"unknown"`
	// Unread depends on a check that this program could not read, so it may be tainted or released.
	Unread []string `json:"unread,omitempty"`
	// Replace is overdue, and has failed since it was created. The budget may still keep it.
	Replace []string `json:"replace,omitempty"`
	// ReplaceAwaitsWork is overdue too, but not idle. NotReplaced has a veto, or may not be at fault.
	ReplaceAwaitsWork []string `json:"replaceAwaitsWork,omitempty"`
	NotReplaced       []Spared `json:"notReplaced,omitempty"`
	// ReplaceUnread is overdue, and this program could not read all that decides about its replacement.
	ReplaceUnread []string `json:"replaceUnread,omitempty"`
	// Bypassed gets no taint until its own bypass, or the rule's, has ended.
	Bypassed []string `json:"bypassed,omitempty"`
	// Quarantined counts as failing until a recheck, whatever the rule is edited to.
	Quarantined []string `json:"quarantined,omitempty"`
	// Unschedulable is the part of Taint, Keep and Spare that is in service, and takes no pods anyway.
	Unschedulable []string `json:"unschedulable,omitempty"`
	// Test is held and idle, with a run of a test due.
	Test []string `json:"test,omitempty"`
	// TestAwaitsWork has a test due, and is not idle. TestAwaitsTurn has one due, and the limit has no room.
	TestAwaitsWork []string `json:"testAwaitsWork,omitempty"`
	TestAwaitsTurn []string `json:"testAwaitsTurn,omitempty"`
	// Retest is idle, with a retest due. RetestAwaitsWork has one due, and is not idle.
	Retest           []string `json:"retest,omitempty"`
	RetestAwaitsWork []string `json:"retestAwaitsWork,omitempty"`
	// NewlyDue has a test or a retest due only because of the edit of a stored rule.
	NewlyDue []string `json:"newlyDue,omitempty"`
	// NoPartner is the only selected node with its values of a test's pair.sameLabels.
	NoPartner []string `json:"noPartner,omitempty"`
	// Weighed counts the stored numbers that have a limit, and Outliers has those that are outside it.
	Weighed  int       `json:"weighed,omitempty"`
	Outliers []Outlier `json:"outliers,omitempty"`
	Repairs  []Repair  `json:"repairs,omitempty"`

	// reason is why the first of the nodes to taint fails.
	reason string
	// limit is the one that spares nodes.
	limit gate.Limit
}

func newReport(files *manifest.Manifest) *Report {
	report := &Report{Errors: files.Faults, Skipped: files.Skipped, Rules: []*Rule{}}
	for _, source := range files.Rules {
		report.Rules = append(report.Rules, &Rule{
			Name: source.Object.Name, File: source.File, DryRun: source.Object.Spec.DryRun,
			Errors: source.Faults, Warnings: source.Warnings, source: source,
		})
	}
	return report
}

// conclude returns the number of errors.
func (r *Report) conclude() int {
	faults := len(r.Errors)
	for _, rule := range r.Rules {
		faults += len(rule.Errors)
	}
	r.Valid = faults == 0
	return faults
}

func (r *Rule) sound() bool { return len(r.Errors) == 0 }

// compile gives the rule the identity that it would have: the stored one's, or a new one.
func (r *Rule) compile(stored *v1alpha1.NodeReadinessRule, now time.Time) {
	object := r.source.Object.DeepCopy()
	r.Action = ActionCreate
	object.ResourceVersion = ""
	object.Status = v1alpha1.NodeReadinessRuleStatus{}
	object.UID, object.CreationTimestamp = uuid.NewUUID(), metav1.NewTime(now.Truncate(time.Second))
	if stored != nil {
		r.Action, object.ObjectMeta = ActionUpdate, *stored.ObjectMeta.DeepCopy()
		object.Status = stored.Status
		object.DeletionTimestamp, object.Annotations = nil, map[string]string{}
		maps.Copy(object.Annotations, stored.Annotations)
		maps.Copy(object.Annotations, r.source.Object.Annotations)
		if equality.Semantic.DeepEqual(defaulted(object.Spec), defaulted(stored.Spec)) {
			r.Action = ActionNone
		} else {
			// What an edit turns into a failure does not count towards a quarantine.
			object.Generation++
		}
		if stored.DeletionTimestamp != nil {
			r.Warnings = append(r.Warnings,
				"the stored rule is being deleted, and applying does not stop that: apply again once it is gone")
		}
	}
	r.applied, r.written = object.DeepCopy(), gate.Compile(object)
	object.Spec.DryRun, object.Spec.HoldAfter, object.Spec.ReleaseAfter = false, &metav1.Duration{}, nil
	r.settled = gate.Compile(object)
}

func defaulted(spec v1alpha1.NodeReadinessRuleSpec) *v1alpha1.NodeReadinessRuleSpec {
	out := spec.DeepCopy()
	out.ConditionPolicy = cmp.Or(out.ConditionPolicy, v1alpha1.ConditionPolicyAllOf)
	if out.Deadline != nil {
		out.Deadline.Action = cmp.Or(out.Deadline.Action, v1alpha1.DeadlineActionReport)
	}
	return out
}

// checkLocally finds what the controller would report, where the API server has refused nothing.
func (r *Rule) checkLocally() {
	if !r.sound() {
		return
	}
	for _, problem := range r.written.Problems() {
		r.Errors = append(r.Errors, problem.Message())
	}
	if fault := r.written.Bypass.Fault; fault != "" {
		r.Warnings = append(r.Warnings, fault)
	}
}
