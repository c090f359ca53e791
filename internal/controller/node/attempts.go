package node

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

const (
	// The longest back-off is short, so that a node is put right soon after a refusal ends.
	firstRetry, slowestRetry = 100 * time.Millisecond, 4 * time.Second
	// quickConflicts is how many conflicts in a row are tried again at once.
	quickConflicts = 3
	// patience is how many conflicts or 429s in a row are normal, and not reported.
	patience = 8
)

// step is what a pass may do next about a node.
type step int

const (
	stepWrite step = iota
	// stepRead is a read of the node past the watch, and then a write.
	stepRead
	// stepWait is no request at all, however often the node changes or a place comes free.
	stepWait
)

// attempts turns the outcome of each write into the next step. It is all the retry state of a node.
//
//	outcome     wait                             then    reported
//	Written     none                             write
//	Conflict    none at first, then back-off     read    if it goes on
//	Throttled   back-off, or what the 429 asks   write   if it goes on
//	Refused     back-off                         write   yes, and the next write is for one taint only
//	Altered     the longest back-off             write   yes
//	Unsure      back-off                         read    yes, and the node keeps its places under the limits
//	Gone        the longest back-off             write   no: the watch will tell
type attempts struct {
	outcome nodewrite.Outcome
	err     error
	// failures counts the outcomes since the last Written.
	failures  int
	notBefore time.Time
	// places has the limiter's answers with which the last write was tried.
	places map[types.UID]gate.Place
	// refused has the taints whose change was refused when it went alone, the latest last.
	refused []record.TaintID
	// unsure is a decision that may have been stored. It stays until a later version of the node has been seen.
	unsure *decision
}

func (a *attempts) next(now time.Time) step {
	switch {
	case now.Before(a.notBefore):
		return stepWait
	case a.unsure != nil || a.outcome == nodewrite.Conflict:
		return stepRead
	}
	return stepWrite
}

// record takes in what became of a decision's write.
func (a *attempts) record(d *decision, result nodewrite.Result, now time.Time) {
	if result.Outcome == nodewrite.Written {
		*a = attempts{}
		return
	}
	if result.Outcome == nodewrite.Unsure {
		a.unsure = d
	}
	if concerned := d.Concerned(); result.Outcome == nodewrite.Refused && len(concerned) == 1 {
		a.refused = append(slices.DeleteFunc(a.refused, func(t record.TaintID) bool { return t == concerned[0] }), concerned[0])
	}
	a.places = d.facts.Places
	a.fail(result.Outcome, result.Err, now)
}

// narrow follows a refusal, which may be for one taint, as AKS lets nobody remove a pool's. Each then has a write of
// its own in turn, so that none waits for another.
func (a *attempts) narrow(d *decision) *decision {
	if a.outcome != nodewrite.Refused {
		return d
	}
	taints := d.Concerned()
	slices.SortStableFunc(taints, func(x, y record.TaintID) int { return slices.Index(a.refused, x) - slices.Index(a.refused, y) })
	for i := range taints {
		if narrowed := d.without(slices.Delete(slices.Clone(taints), i, i+1)); narrowed.Writes() {
			return narrowed
		}
	}
	return d
}

func (a *attempts) fail(outcome nodewrite.Outcome, err error, now time.Time) {
	a.outcome, a.err = outcome, err
	a.failures++
	a.notBefore = now.Add(min(a.delay(), slowestRetry))
}

func (a *attempts) delay() time.Duration {
	backOff := func(failures int) time.Duration { return firstRetry << min(failures-1, 10) }
	switch a.outcome {
	case nodewrite.Conflict:
		if a.failures <= quickConflicts {
			return 0
		}
		return backOff(a.failures - quickConflicts)
	case nodewrite.Throttled:
		seconds, _ := apierrors.SuggestsClientDelay(a.err)
		return max(backOff(a.failures), time.Duration(seconds)*time.Second)
	case nodewrite.Altered, nodewrite.Gone:
		return slowestRetry
	}
	return backOff(a.failures)
}

// normal says that nothing is wrong with the node, though its last write was not stored.
func (a *attempts) normal() bool {
	busy := a.outcome == nodewrite.Conflict || a.outcome == nodewrite.Throttled
	return a.err == nil || busy && a.failures <= patience
}
