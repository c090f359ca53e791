package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Rule is a NodeReadinessRule, parsed once for any number of decisions. It must
// not be changed while one runs.
type Rule struct {
	Name       string
	UID        types.UID
	Key        record.RuleKey
	Generation int64
	Created    time.Time
	Deleting   bool
	Spec       v1alpha1.NodeReadinessRuleSpec
	Taint      record.TaintID
	Bypass     bypass.Bypass
	// Invalid says why the rule cannot be evaluated at all. Its taints then stay as they are.
	Invalid *Problem
	// Requirements is a digest of what the rule asks. Proven says that, by its status, a node has met that.
	Requirements string
	Proven       bool
	// TestsAdded has the tests whose date is known, by name.
	TestsAdded map[string]time.Time
	// Unlimited says that the rule's CRD has no maxHeld. Nobody could lift a default limit, so there is none.
	Unlimited bool

	selector           labels.Selector
	programs           map[string]Programs
	invalidExpressions []Problem
}

// Compile parses a rule. It never fails: what is wrong shows in Problems.
func Compile(source *v1alpha1.NodeReadinessRule) *Rule {
	r := &Rule{
		Name: source.Name, UID: source.UID, Key: record.KeyOf(source.Name, source.UID),
		Generation: source.Generation, Created: source.CreationTimestamp.Time, TestsAdded: TestsAdded(source),
		Deleting: source.DeletionTimestamp != nil, Spec: source.Spec,
		Taint:        record.TaintID{Key: source.Spec.Taint.Key, Effect: source.Spec.Taint.Effect},
		Bypass:       bypass.Parse(source.Annotations),
		Requirements: requirementsDigest(&source.Spec), Unlimited: source.ResourceVersion != "" && LacksMaxHeld(&source.Status),
	}
	r.Proven = r.Requirements == ptr.Deref(source.Status.ProvenRequirements, "")
	r.Invalid = r.parse()
	r.compileExpressions()
	return r
}

// TestsAdded returns when each of a rule's tests was added. The controller dates a test in the status when it first
// sees it. A rule that nobody has seen or edited yet has had its tests all along.
func TestsAdded(source *v1alpha1.NodeReadinessRule) map[string]time.Time {
	added := map[string]time.Time{}
	untouched := source.Generation == 1 && source.Status.ObservedGeneration == 0
	for _, check := range source.Spec.Checks {
		i := slices.IndexFunc(source.Status.Tests, func(date v1alpha1.TestDate) bool { return date.Name == check.Name })
		switch {
		case check.Test == nil:
		case i >= 0:
			added[check.Name] = source.Status.Tests[i].AddedAt.UTC()
		case untouched:
			added[check.Name] = source.CreationTimestamp.UTC()
		}
	}
	return added
}

// CompileAll compiles the rules that still have a say.
func CompileAll(sources []v1alpha1.NodeReadinessRule) []*Rule {
	var rules []*Rule
	for i := range sources {
		if !Finalized(&sources[i]) {
			rules = append(rules, Compile(&sources[i]))
		}
	}
	slices.SortFunc(rules, ByName)
	return rules
}

// Finalized says that a rule is deleted and only someone else's finalizer keeps it.
// It counts as gone, or it would lift start-up taints for as long as it lingers.
func Finalized(source *v1alpha1.NodeReadinessRule) bool {
	return source.DeletionTimestamp != nil && !slices.Contains(source.Finalizers, v1alpha1.Finalizer)
}

// ByName orders rules.
func ByName(a, b *Rule) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID)) }

// parse finds what a laxer schema may have let in. A taint that the API server
// would refuse matters most: it would fail the one patch that all rules share.
func (r *Rule) parse() *Problem {
	if err := record.ValidateTaint(r.Taint, string(r.Spec.Taint.Value)); err != nil {
		return invalid(fmt.Sprintf("spec.taint is not valid (%v)", err), "create the rule again with another taint")
	}
	selector, err := r.Spec.NodeSelector.Parse()
	if err != nil {
		return invalid(fmt.Sprintf("spec.nodeSelector is not valid (%v)", err), "correct it")
	}
	r.selector = selector
	return nil
}

func invalid(cause, fix string) *Problem {
	return &Problem{Reason: v1alpha1.ReasonInvalidRule, Cause: cause, Fix: fix}
}

// Problems lists what is wrong with the rule itself.
func (r *Rule) Problems() []Problem {
	var problems []Problem
	if r.Invalid != nil {
		problems = append(problems, *r.Invalid)
	}
	return append(problems, r.invalidExpressions...)
}

// Selects says whether the rule applies to a node. An invalid rule selects none.
func (r *Rule) Selects(node *corev1.Node) bool {
	return r.Invalid == nil && r.selector.Matches(labels.Set(node.Labels))
}

// Enforcing says that the rule adds and lifts taints.
func (r *Rule) Enforcing() bool { return r.Invalid == nil && !r.Deleting && !r.Spec.DryRun }

// BootstrapOnly says that the rule holds a node only until it first passes.
func (r *Rule) BootstrapOnly() bool {
	return r.Spec.EnforcementMode == v1alpha1.EnforcementModeBootstrapOnly
}

// Timed says that the rule must see every version of a node: to know for how long it has passed or
// failed, or how often. A heartbeat needs no more than its latest version.
func (r *Rule) Timed() bool {
	return r.Spec.ReleaseAfter != nil || r.Spec.HoldAfter != nil || r.Spec.Quarantine != nil || r.Spec.Repair != nil
}

// ReadsBeyondDigest says that the rule reads parts of a node that Digest leaves out.
func (r *Rule) ReadsBeyondDigest() bool {
	ages := func(c v1alpha1.ConditionRequirement) bool { return c.MaxHeartbeatAge != nil }
	awaitsHeartbeats := r.Spec.RearmOnReboot || r.Spec.Repair != nil
	return len(r.programs) > 0 || awaitsHeartbeats || slices.ContainsFunc(r.Spec.Conditions, ages)
}

// NodeTaint returns the taint as the rule adds it.
func (r *Rule) NodeTaint() corev1.Taint {
	return corev1.Taint{Key: r.Taint.Key, Value: string(r.Spec.Taint.Value), Effect: r.Taint.Effect}
}
