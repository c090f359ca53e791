package evaluation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/startup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// reasonLimit bounds a check's reason, so that the largest rules stay well within what etcd takes.
const reasonLimit = 512

// ruleState is one rule's entry in 48 bytes.
type ruleState struct {
	rule *gate.Rule
	// result is the entry as JSON, without its times. Nodes that are alike share it.
	result unique.Handle[string]
	// hold is nil unless the rule holds the node.
	hold *hold
	// timing is of the last start-up that this process has seen.
	timing                               *startup.Timing
	firstSeen, resultChanged, taintSince second
	joining, tainted, weAdded            bool
	// sawTaintChange says that this process saw the taint come or go, at taintSince. Otherwise that is a guess,
	// and a stored time is better.
	sawTaintChange bool
}

// second is a Unix time.
type second uint32

func secondOf(t time.Time) second { return second(min(max(t.Unix(), 0), math.MaxUint32)) }

// undecided says that this is the first verdict.
func (r ruleState) undecided() bool { return r.result == unique.Handle[string]{} }

func (r ruleState) sameNews(other ruleState) bool {
	r.rule = other.rule
	return r == other
}

// entry returns the rule's result, without its times.
func (r ruleState) entry() (entry v1alpha1.RuleEvaluation) {
	_ = json.Unmarshal([]byte(r.result.Value()), &entry) // It was encoded in this process.
	return entry
}

// observation is one decision. The node is as it is stored, whether or not the plan is.
type observation struct {
	node    *corev1.Node
	plan    *gate.Plan
	stored  bool
	timings startup.Timings
	now     time.Time
}

// rules returns the states that follow from the earlier ones, by rule name.
func (o *observation) rules(before []ruleState) []ruleState {
	rules := make([]ruleState, 0, len(o.plan.Verdicts))
	for i := range o.plan.Verdicts {
		v := &o.plan.Verdicts[i]
		if !v.Selected || !v.Rule.Enforcing() {
			continue
		}
		r := ruleState{firstSeen: secondOf(o.now)}
		if j := slices.IndexFunc(before, func(r ruleState) bool { return r.rule.UID == v.Rule.UID }); j >= 0 {
			r = before[j]
		}
		r.rule = v.Rule
		o.update(&r, v)
		rules = append(rules, r)
	}
	return rules
}

func (o *observation) update(r *ruleState, v *gate.Verdict) {
	tainted := v.Rule.Taint.In(o.node.Spec.Taints)
	// The plan can put back a taint that was removed just before it, and then that is a new hold.
	written := o.stored && tainted != v.WasTainted
	changed := written || !r.undecided() && tainted != r.tainted
	if changed || r.undecided() {
		r.tainted, r.sawTaintChange, r.taintSince = tainted, changed, secondOf(o.now)
		r.weAdded = written && v.Held
		if tainted && !changed && !v.HeldSince.IsZero() {
			r.taintSince = secondOf(v.HeldSince)
		}
	}
	r.hold = o.hold(r, v)
	r.timing = o.timing(r.timing, v)
	r.joining = v.Phase.Joining() && (!v.Startup.Ends || !o.stored)

	encoded, _ := json.Marshal(result(v, tainted)) // It has only strings.
	if result := unique.Make(string(encoded)); result != r.result {
		r.result, r.resultChanged = result, secondOf(o.now)
	}
}

// timing returns the known one unless there is news, so that states can be compared.
func (o *observation) timing(known *startup.Timing, v *gate.Verdict) *startup.Timing {
	switch timing := o.timings.Of(v.Rule.UID); {
	case timing != nil && !timing.Equal(known):
		return timing
	case known != nil && !v.Phase.Joining(): // The tracker keeps no start-up in which nothing has passed.
		return known.InService(v, o.now)
	}
	return known
}

func result(v *gate.Verdict, tainted bool) v1alpha1.RuleEvaluation {
	rule := v.Rule
	entry := v1alpha1.RuleEvaluation{
		RuleName: rule.Name, RuleUID: rule.UID, TaintKey: rule.Taint.Key, TaintEffect: rule.Taint.Effect,
		ConditionPolicy: cmp.Or(rule.Spec.ConditionPolicy, v1alpha1.ConditionPolicyAllOf),
		RuleStatus:      v1alpha1.RuleStatusSatisfied, TaintStatus: v1alpha1.TaintStatusAbsent,
		Reason: v1alpha1.ReasonNodeReady, Message: text.Plain(message(v), v1alpha1.MaxEvaluationMessage),
	}
	if tainted {
		entry.TaintStatus, entry.Reason = v1alpha1.TaintStatusPresent, v1alpha1.ReasonTaintPendingRemoval
	}
	if v.Outcome != gate.Pass {
		entry.RuleStatus, entry.Reason = v1alpha1.RuleStatusUnsatisfied, v1alpha1.ReasonConditionsNotSatisfied
	}
	for i, finding := range v.Findings {
		if finding.Kind != v1alpha1.RequirementCondition {
			entry.Checks = append(entry.Checks, v1alpha1.CheckResult{
				Name: finding.Name, Outcome: string(finding.Outcome), Reason: text.Plain(finding.Reason, reasonLimit),
			})
			continue
		}
		want := rule.Spec.Conditions[i]
		entry.ReadinessConditions = append(entry.ReadinessConditions, v1alpha1.ConditionResult{
			Type: want.Type, CurrentStatus: cmp.Or(finding.Status, corev1.ConditionUnknown),
			RequiredStatus: want.RequiredStatus, DefaultStatus: want.DefaultStatus,
		})
	}
	return entry
}

// notHeld says why a node that does not pass is not held.
var notHeld = map[gate.State]string{
	gate.StateGrace:   "it has not failed for long enough",
	gate.StateWaiting: "the limit on held nodes is reached",
	gate.StateBusy:    "the taint would evict its work",
	gate.StateSpared:  "a fact is unknown",
	gate.StateWaived:  "the deadline released the node",
}

func message(v *gate.Verdict) string {
	if v.Outcome == gate.Pass || v.Held {
		return v.Why() + repairWords(v.Repair)
	}
	var parts []string
	for _, finding := range v.Unmet() {
		parts = append(parts, finding.String())
	}
	return strings.Join(parts, "; ") + ". Not held: " + cmp.Or(notHeld[v.State], v.Why())
}

func repairWords(repair gate.RepairStatus) string {
	switch {
	case repair.Requested:
		return fmt.Sprintf(". Repair: step %d (%s) is requested", repair.Step, repair.Action)
	case repair.State == gate.RepairRecovering:
		return ". Repair: the node has rebooted, and has its time to pass"
	case repair.State == "":
		return ""
	case repair.Action == "":
		return ". Repair: no step is left"
	}
	return fmt.Sprintf(". Repair: step %d (%s) is next", repair.Step, repair.Action)
}
