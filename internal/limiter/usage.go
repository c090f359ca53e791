// Package limiter owns maxHeld and the default limit. Usage is their arithmetic, which the controller, dry run and
// the plugin share. Limiter hands out the places to the controller's workers.
package limiter

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const (
	// defaultPercent of the nodes in service, rounded up, is the limit of a rule without maxHeld.
	defaultPercent = 10
	// smallPool is the least of that limit for holds that neither evict nor last, so that they cover a small pool.
	smallPool = 5
)

// Count is a number of nodes in service.
type Count struct{ Schedulable, Unschedulable int }

// Add adds n nodes of one kind.
func (c *Count) Add(unschedulable bool, n int) {
	if unschedulable {
		c.Unschedulable += n
	} else {
		c.Schedulable += n
	}
}

// Total counts both kinds.
func (c Count) Total() int { return c.Schedulable + c.Unschedulable }

// Claim is what decides whether there is a place for a node.
type Claim struct {
	Limit         gate.Limit
	Unschedulable bool
	Rank          Rank
}

// Rank says who goes first. A lower one also takes the place of a node that only waits for its test.
type Rank uint8

// The ranks.
const (
	RankFailing Rank = iota
	// RankIdle and RankBusy are for nodes that only wait for a test.
	RankIdle
	RankBusy
)

// ClaimOf returns the claim of a node in service.
func ClaimOf(v *gate.Verdict) Claim {
	claim := Claim{Limit: v.Limit, Unschedulable: v.Unschedulable}
	if len(v.Tests) > 0 && v.OnlyAwaitsTest() {
		claim.Rank = RankIdle
		if slices.ContainsFunc(v.Tests, func(test gate.TestStatus) bool { return test.Work != "" }) {
			claim.Rank = RankBusy
		}
	}
	return claim
}

// compare puts schedulable nodes first, then the lower rank, and then the claim that has the least room.
func (c Claim) compare(other Claim) int {
	switch {
	case c.Unschedulable == other.Unschedulable:
		return cmp.Or(cmp.Compare(c.Rank, other.Rank), cmp.Compare(other.Limit, c.Limit))
	case c.Unschedulable:
		return 1
	}
	return -1
}

// Usage is how much of a rule's limit is taken. Joining nodes play no part in it.
type Usage struct {
	// InService counts the selected nodes in service. It is the base of a percentage.
	InService int
	// Held counts those of them whose hold takes a place.
	Held Count
}

// Size returns how many places a limit has.
func (u Usage) Size(rule *gate.Rule, limit gate.Limit) int {
	share := (u.InService*defaultPercent + 99) / 100
	switch limit {
	case gate.NoLimit:
		return math.MaxInt32
	case gate.LimitMaxHeld:
		// The schema lets no other form in. Were there one, the limit would be 0: the safe side.
		size, _ := intstr.GetScaledValueFromIntOrPercent(rule.Spec.MaxHeld, u.InService, true)
		return size
	case gate.LimitUnproven, gate.LimitDaemonSets:
		return max(share, smallPool)
	case gate.LimitTest:
		if rule.HasPairs() {
			return max(share, 2)
		}
	}
	return share
}

// Room returns how many more nodes with a claim the rule may hold.
//
// An unschedulable node takes no pods anyway, so its hold must not keep a schedulable node from its place. But
// then a partition or a wave of cordons could carry a wrong rule across the fleet. So an unschedulable node gets
// only the room that is left when all holds are counted, and all holds together stop at twice the limit.
func (u Usage) Room(rule *gate.Rule, claim Claim) int {
	size := u.Size(rule, claim.Limit)
	if claim.Unschedulable {
		return max(0, size-u.Held.Total())
	}
	twice := 2 * min(size, math.MaxInt/2)
	return max(0, min(size-u.Held.Schedulable, twice-u.Held.Total()))
}

// Grant returns how many of the nodes that want a place would get one, by claim.
func (u Usage) Grant(rule *gate.Rule, wanted map[Claim]int) map[Claim]int {
	granted := make(map[Claim]int, len(wanted))
	for _, claim := range slices.SortedFunc(maps.Keys(wanted), Claim.compare) {
		granted[claim] = min(wanted[claim], u.Room(rule, claim))
		u.Held.Add(claim.Unschedulable, granted[claim])
	}
	return granted
}
