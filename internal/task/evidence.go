package task

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// A run of a pair that fails may be the fault of either node, of the test, or of what lies between them. So a node
// fails only when, after its first failed run, it has failed with two witnesses. A witness is a partner that has passed
// with another node since the last run that counted. A pass then lies between any two of the three runs, so that one
// outage of any length explains at most one of them.
const fewestWitnesses = 2

// evidence is a node's failed runs.
type evidence []record.FailedRun

func (e evidence) tried(partner string) bool {
	return slices.ContainsFunc(e, func(run record.FailedRun) bool { return run.Partner == partner })
}

func (e evidence) hasWitness(partner string) bool {
	return slices.ContainsFunc(e, func(run record.FailedRun) bool { return run.AfterPass && run.Partner == partner })
}

func (e evidence) witnesses() (names []string) {
	for _, run := range e {
		if run.AfterPass {
			names = append(names, run.Partner)
		}
	}
	return names
}

// admits says that a partner with a pass at some time would be one more witness.
func (e evidence) admits(partner string, passed time.Time) bool {
	return len(e) > 0 && passed.After(e.lastCounted()) && !e.hasWitness(partner)
}

// lastCounted and lastFailure are for a node that has a failed run.
func (e evidence) lastCounted() time.Time {
	i := len(e) - 1
	for i > 0 && !e[i].AfterPass {
		i--
	}
	return e[i].EndedAt
}

func (e evidence) lastFailure() time.Time { return e[len(e)-1].EndedAt }

// lastFailureWith is zero for a partner that is not in the evidence.
func (e evidence) lastFailureWith(partner string) (at time.Time) {
	for _, run := range e {
		if run.Partner == partner {
			at = run.EndedAt
		}
	}
	return at
}

// lacks says what is missing for a verdict against a node that has a failed run. It is empty if nothing is.
func (e evidence) lacks() string {
	switch witnesses := e.witnesses(); {
	case len(witnesses) == 0:
		return "runs with two partners that have just passed with other nodes"
	case len(witnesses) < fewestWitnesses:
		return "a run with one more partner, beside " + witnesses[0] + ", that has just passed with another node"
	}
	return ""
}

// lastPass returns when a node last passed, up to some moment. It is zero if no task shows that.
func (l *Ledger) lastPass(node string, uid types.UID, podSpec string, upTo time.Time) (at time.Time) {
	l.eachOn(node, func(p *Packed, rank int) {
		passed := p.phase() == v1alpha1.TaskSucceeded && p.like.Spec.Test != nil && p.like.Spec.Test.PodSpec == podSpec
		if passed && p.nodeUID(rank) == uid && !p.endedAt().After(upTo) {
			at = latest(at, p.endedAt())
		}
	})
	return at
}
