package model

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// MachineAnnotation has a machine's hidden truth. The kubelet goes by it, and the manager knows nothing of it.
const (
	MachineAnnotation = "example.com/machine"
	GoodMachine       = "good"
)

// The marks that keep a node from being replaced, if "true".
var (
	VetoAnnotations = []string{v1alpha1.DoNotRepairAnnotation, "karpenter.sh/do-not-repair"}
	VetoLabels      = []string{"remediation.medik8s.io/exclude-from-remediation", "node-role.kubernetes.io/control-plane"}
)

// replacement is one for a failed test.
type replacement struct {
	rule, node           types.UID
	podSpec, machineType string
	failedAt, at         time.Time
}

func (n *node) requested() bool {
	return n.condition(v1alpha1.NodeConditionReplacementRequested) != nil
}

func (n *node) vetoed() bool {
	return n.takenOut() || slices.ContainsFunc(VetoLabels, func(key string) bool { return n.Labels[key] == "true" }) ||
		slices.ContainsFunc(VetoAnnotations, func(key string) bool { return n.Annotations[key] == "true" })
}

// asksForReplacement says that a request may stand: the node is overdue, and has been held since it was created.
func (o option) asksForReplacement() bool {
	return o.r.replaces() && o.holds && o.phase == fresh && o.overdue
}

func (o option) wantsReplacement() bool { return o.asksForReplacement() && (o.faulty || o.hasFailed()) }

// checkRequest: a request needs a new node that surely fails, has had its time and is idle, no veto, and a budget.
// All but the rule is read live just before it.
func (v view) checkRequest(n, after *node) error {
	if n.requested() || !after.requested() {
		return nil
	}
	v.Checked["replacements"]++
	if n.vetoed() {
		return errors.New("a replacement was requested in spite of a veto")
	}
	h := v.live().hear(n, n.Annotations[v1alpha1.RecheckAnnotation])
	h.rules = v.unhurried().ruleVersions()
	err := errors.New("a replacement was requested, but no rule has cause to")
	var grounds []option
	for _, r := range h.rules {
		for _, o := range slices.DeleteFunc(h.optionsOf(r).all, func(o option) bool { return !o.wantsReplacement() }) {
			if objection := h.objection(r, o); objection != nil {
				err = fmt.Errorf("rule %s requested a replacement, but %w", r.Name, objection)
			} else {
				grounds = append(grounds, o)
			}
		}
	}
	if len(grounds) == 0 {
		return err
	}
	h.noteReplacement(grounds)
	return nil
}

func (h *hearing) objection(r versions, o option) error {
	after := o.r.Spec.Deadline.After.Duration
	switch {
	case !r.charged(h.n):
		return errors.New("its budget does not list the node")
	case h.busy(h.n, o.r, v1alpha1.WaitForEmptyNode) == pass:
		return errors.New("the node has work")
	case h.n.CreationTimestamp.Time.Before(h.WatchingSince) && h.now.Sub(h.WatchingSince) < after:
		return errors.New("the node has had no time to pass since an outage, or the manager's start")
	case !o.hasFailed() && h.justRebooted(o, after):
		return errors.New("the node has had no time to pass since its reboot")
	case o.faulty:
		return nil
	}
	return h.blame(o)
}

// justRebooted leaves out an overdue node that may have had its time again for another cause, as that is not extended.
func (h *hearing) justRebooted(o option, after time.Duration) bool {
	const promptly = 3 * time.Second
	r, boot := o.r, h.n.booted
	if boot.previous == nil || h.now.Sub(boot.at) >= after {
		return false
	}
	edited := len(h.versionsSince(r.UID, o.heldSince.earliest.Add(-promptly))) > 1
	inTime := boot.at.Add(promptly).Before(o.heldSince.earliest.Add(after)) && !edited
	if inTime && h.Troubled.Before(boot.at.Add(-promptly)) && o.heldSince.latest.Before(boot.at) {
		return true
	}
	quietSince := boot.at.Add(-after - slowWork)
	earlierBoot := boot.previous.booted
	return (earlierBoot.previous == nil || earlierBoot.at.Before(quietSince)) && h.store.RestoredAt().Before(quietSince) &&
		!slices.ContainsFunc(h.versionsSince(r.UID, quietSince), rule.mayBeUnknown)
}

// blame: under a pod spec that has never passed no node is replaced, and for a failure that may not be its own only
// one of a machine type.
func (h *hearing) blame(o option) error {
	next, own := h.replacementFor(o)
	if !h.hasPassed(next.podSpec) {
		return errors.New("no node has passed its pod spec")
	}
	another := func(u replacement) bool {
		alike := u.rule == next.rule && u.podSpec == next.podSpec && u.machineType == next.machineType
		return alike && u.node != next.node && u.at.After(h.store.RestoredAt()) &&
			!h.passedSince(u.podSpec, u.machineType, "", u.failedAt)
	}
	if !own && slices.ContainsFunc(h.unconfirmed, another) {
		return errors.New("one of its machine type was replaced for that test, and none has passed since")
	}
	return nil
}

func (h *hearing) replacementFor(o option) (next replacement, own bool) {
	check, _ := o.r.testIndex()
	return replacement{
		rule: o.r.UID, node: h.n.UID, podSpec: o.tests[check].podSpec, machineType: h.n.machineType(),
		failedAt: h.failedAt(h.n, o.r.UID, check, o.standing), at: h.now,
	}, h.mayBeOwnFailure(h.n, o.r.UID, check, o.standing)
}

// noteReplacement remembers one that can only have been for a failure that may not be the node's own.
func (h *hearing) noteReplacement(grounds []option) {
	if slices.ContainsFunc(grounds, func(o option) bool { return o.faulty || o.r.UID != grounds[0].r.UID }) {
		return
	}
	h.Checked["replacements for a test"]++
	if h.n.Annotations[MachineAnnotation] == GoodMachine {
		h.Checked["good machines replaced for a test"]++
	}
	first, _ := h.replacementFor(grounds[0])
	for _, o := range grounds {
		if next, own := h.replacementFor(o); own || next.podSpec != first.podSpec {
			return
		}
	}
	h.unconfirmed = append(h.unconfirmed, first)
}

// checkClaimDeleted: a NodeClaim goes only with a request for its own node, which is idle and has no veto.
func (v view) checkClaimDeleted(claim apiserver.Object) error {
	v.Checked["NodeClaims deleted"]++
	live, rules := v.live(), v.unhurried().ruleVersions()
	stands := func(n *node) bool {
		idle := func(r versions) bool { return live.busy(n, r.rule, v1alpha1.WaitForEmptyNode).may(fail) }
		owned := len(n.OwnerReferences) > 0 && n.OwnerReferences[0].UID == claim.GetUID()
		return owned && n.requested() && !n.vetoed() && slices.ContainsFunc(rules, idle)
	}
	if !live.someNode(stands) {
		return fmt.Errorf("NodeClaim %s was deleted, but its node has no request, or has work or a veto", claim.GetName())
	}
	return nil
}

// checkRequestStands: a request that no rule makes any more is taken back.
func (s rest) checkRequestStands(n *node) error {
	asks := func(o *options) bool { return o.some(option.asksForReplacement) }
	if n.requested() && n.DeletionTimestamp == nil && !slices.ContainsFunc(s.found[n.UID], asks) {
		return errors.New("it has a request for a replacement that no rule makes")
	}
	return nil
}

// lacksRequest: a node that has only ever failed is replaced, while the budget lasts and nothing speaks against it.
func (s rest) lacksRequest(n *node, o option) bool {
	if !o.wantsReplacement() || n.requested() || n.vetoed() || s.busy(n, o.r, v1alpha1.WaitForEmptyNode) == pass {
		return false
	}
	budget := o.r.budget()
	if s.unwritable != "" || budget.Used >= *o.r.Spec.Deadline.MaxReplacements {
		return false
	}
	if o.faulty {
		return true
	}
	check, _ := o.r.testIndex()
	proves := func(t *task) bool {
		same := func(r *run) bool { return r.podSpec == o.tests[check].podSpec }
		return t.Status.Phase == v1alpha1.TaskSucceeded && slices.ContainsFunc(s.runsOfTask(t), same)
	}
	return len(budget.Unconfirmed) == 0 && len(s.tasks(proves)) > 0
}
