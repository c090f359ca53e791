package model

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// twoLeaders is how long two replicas may both lead, after a restore has taken the lease back in time.
const twoLeaders = 15 * time.Second

// The least size of the default limit, for a hold that evicts or does not end by itself, and for any other.
const leastForLasting, leastForOthers = 1, 5

// grant is a taint that a rule added to a node in service.
type grant struct {
	taint       taint
	at          time.Time
	schedulable bool
}

// limit returns maxHeld for so many nodes, or else the default limit with its least size.
func (r rule) limit(nodes, least int) int {
	switch {
	case r.Spec.MaxHeld == nil:
		return max(least, (nodes+9)/10)
	case r.Spec.MaxHeld.Type == intstr.Int:
		return r.Spec.MaxHeld.IntValue()
	}
	percent, _ := strconv.Atoi(strings.TrimSuffix(r.Spec.MaxHeld.StrVal, "%"))
	return (nodes*percent + 99) / 100
}

// usage counts a rule's nodes in service: all, those that it holds, and of those the schedulable ones.
type usage struct{ inService, held, heldSchedulable int }

func (u *usage) addHold(schedulable bool) {
	u.held++
	if schedulable {
		u.heldSchedulable++
	}
}

// hasRoom says whether a limit lets the rule taint one more node in service.
func (u usage) hasRoom(limit int, n *node) bool {
	if n.schedulable() {
		return u.heldSchedulable < limit && u.held < 2*limit
	}
	return u.held < limit
}

func (h *hearing) noteGrant(o *options, stored *node) {
	if !h.n.has(o.rule.taint()) && o.every(func(o option) bool { return o.placed && o.holds && o.footing != free }) {
		stored.limited[o.rule.UID] = grant{o.rule.taint(), h.now, h.n.schedulable()}
	}
}

// hasRoom sets the holds that the manager must know of against the highest limit that it may believe in. A late
// watch does not hide the manager's own writes from it, nor those of the leader before it.
func (h *hearing) hasRoom(r rule, least int) bool {
	u := remember(h.view, question{"usage", r, h.n}, func() usage { return h.leastUsage(r) })
	twoMayLead := h.now.Sub(h.store.RestoredAt()) < twoLeaders
	return twoMayLead || u.hasRoom(r.limit(u.inService, least), h.n)
}

func (h *hearing) leastUsage(r rule) (u usage) {
	for _, l := range h.lives(apiserver.Nodes) {
		if slices.ContainsFunc(l.versions, func(o apiserver.Object) bool { return h.mayServe(r, h.node(o)) }) {
			u.inService++
		}
		seen := h.surelyHeld(r, l)
		if seen == nil {
			continue
		}
		schedulable := !slices.ContainsFunc(seen, func(n *node) bool { return !n.schedulable() })
		// A schedulable node may rightly have got its place after an unschedulable one, and been written first.
		own := seen[len(seen)-1].limited[r.UID]
		if overtook := own.schedulable && !own.at.Before(h.Decided); h.n.schedulable() || !overtook {
			u.addHold(schedulable)
		}
	}
	return u
}

// mayServe says that a node is in service, or is about to be.
func (h *hearing) mayServe(r rule, n *node) bool {
	releases := r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionRelease
	return r.selects(n) && n.under(r.UID).some(func(s standing) bool {
		return !s.phase.joining() || releases || h.requirements(r, n, s.rebooted).may(pass)
	})
}

// surelyHeld returns the versions of another node that the manager may see, if each of them takes a place.
func (h *hearing) surelyHeld(r rule, l *life) (seen []*node) {
	last := h.node(l.versions[len(l.versions)-1])
	if l.deleted || last.UID == h.n.UID {
		return nil
	}
	own, granted := last.limited[r.UID]
	granted = granted && own.at.After(h.store.RestoredAt())
	for _, version := range l.versions {
		n := h.node(version)
		if granted && n.limited[r.UID] != own {
			continue // The manager knows that this version is older than its own write.
		}
		held := granted || !l.created && n.has(r.taint()) && n.under(r.UID).every(holding)
		if !held || !r.selects(n) || n.under(r.UID).some(func(s standing) bool { return h.mayLackPlace(r, n, s) }) {
			return nil
		}
		seen = append(seen, n)
	}
	return seen
}

// mayLackPlace is for a node that the rule holds. The manager may have found more of it than it has written.
func (h *hearing) mayLackPlace(r rule, n *node, s standing) bool {
	rearms := r.Spec.RearmOnReboot && s.bootID != "" && s.bootID != n.Status.NodeInfo.BootID
	young := s.phase != serving && h.Decided.Sub(n.CreationTimestamp.Time) < joiningAge &&
		!n.CreationTimestamp.Before(&r.CreationTimestamp) && !n.complete(r.UID)
	if s.phase.joining() || rearms || young {
		return true
	}
	plain, _ := h.checks(r, n)
	failsFreely := !r.evicts() && h.conditions(r, n, nil).and(plain).may(fail) && h.provable(r)
	mayFailTest := s.awaitsTest() && slices.ContainsFunc(h.runs[n.UID], h.mayHaveFailed)
	return s.footing == free || r.Spec.MaxHeld == nil && (failsFreely || mayFailTest)
}

// provable is false if no node has ever had the conditions that the rule asks for.
func (v view) provable(r rule) bool {
	return remember(v, question{about: "provable", rule: r}, func() bool {
		for _, n := range v.nodes {
			if r.selects(n) && r.statusMet(n) {
				return true
			}
		}
		return false
	})
}

// proven says that a node meets the rule's requirements now. One that did earlier may have gone unseen.
func (s rest) proven(r rule) bool {
	return slices.ContainsFunc(s.cluster, func(n *node) bool {
		met := func(o option) bool { return !o.awaitsTest() && o.rebooted == nil }
		return r.selects(n) && s.requirements(r, n, nil) == pass && s.found[n.UID].of(r.UID).every(met)
	})
}

// lowestLimit returns the strictest limit under which the manager may leave a failing node untainted.
func (s rest) lowestLimit(o option, inService int) int {
	switch {
	case o.failsFreely && s.proven(o.r):
		return math.MaxInt32
	case !o.r.limitsAll() && !o.quarantined && !o.awaitsTest():
		return o.r.limit(inService, leastForOthers)
	}
	return o.r.limit(inService, leastForLasting)
}

func (s rest) mayTakePlace(o option) bool {
	onlyFree := o.failsFreely && !o.r.limitsSome() && !o.quarantined && s.proven(o.r)
	return o.holds && !o.phase.joining() && o.footing != free && !onlyFree
}
