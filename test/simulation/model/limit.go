package model

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// twoLeaders is how long two replicas may both lead, after a restore has taken the lease back in time.
const twoLeaders = 15 * time.Second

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

// checkLimit: the limit holds.
func (w write) checkLimit(r versions) error {
	if w.twoMayLead() {
		return nil
	}
	if r.Spec.MaxHeld != nil {
		w.Checked["holds under maxHeld"]++
	} else if w.highestLimit(r.rule, w.before, 1) < math.MaxInt32 {
		w.Checked["holds under the default limit"]++
	}
	if !r.some(w.hasRoom) {
		return fmt.Errorf("rule %s tainted the node in service, past its limit (maxHeld is %s)", r.Name, r.all[0].Spec.MaxHeld)
	}
	w.stored.limited[r.UID] = grant{r.taint(), w.now, w.before.schedulable()}
	return nil
}

func (w write) twoMayLead() bool { return w.now.Sub(w.store.RestoredAt()) < twoLeaders }

// hasRoom sets the holds that the manager must know of against the highest limit that it may believe in. A late
// watch does not hide the manager's own writes from it, nor those of the leader before it.
func (w write) hasRoom(r rule) bool {
	u := w.leastUsage(r)
	return u.hasRoom(w.highestLimit(r, w.before, u.inService), w.before)
}

func (w write) leastUsage(r rule) (u usage) {
	for _, l := range w.lives(apiserver.Nodes) {
		if slices.ContainsFunc(l.versions, func(o apiserver.Object) bool { return w.mayServe(r, w.node(o)) }) {
			u.inService++
		}
		seen := w.surelyHeld(r, l)
		if seen == nil {
			continue
		}
		schedulable := !slices.ContainsFunc(seen, func(n *node) bool { return !n.schedulable() })
		// A schedulable node may rightly have got its place after an unschedulable one, and been written first.
		own := seen[len(seen)-1].limited[r.UID]
		if overtook := own.schedulable && !own.at.Before(w.Decided); w.before.schedulable() || !overtook {
			u.addHold(schedulable)
		}
	}
	return u
}

// mayServe says that a node is in service, or is about to be.
func (w write) mayServe(r rule, n *node) bool {
	return r.selects(n) && (!r.joining(n, w.now) || w.judge(r, n).may(pass) || r.releasedByDeadline(n, w.now))
}

// surelyHeld returns the versions of another node that the manager may see, if the rule holds all in service.
func (w write) surelyHeld(r rule, l *life) (seen []*node) {
	last := w.node(l.versions[len(l.versions)-1])
	if l.deleted || last.UID == w.before.UID {
		return nil
	}
	own, granted := last.limited[r.UID]
	granted = granted && own.at.After(w.store.RestoredAt())
	for _, version := range l.versions {
		n := w.node(version)
		if granted && n.limited[r.UID] != own {
			continue // The manager knows that this version is older than its own write.
		}
		held := granted || !l.created && n.holds(r.UID)
		if !held || !r.selects(n) || r.joining(n, w.Decided) || !w.surelyTakesPlace(r, n) {
			return nil
		}
		seen = append(seen, n)
	}
	return seen
}
