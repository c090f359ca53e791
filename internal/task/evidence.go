package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// A run of a pair that fails may be the fault of either node, of the test, or of what lies between them.
const (
	// fewestRuns must fail, with fewestPartners that have each passed with another node since the first.
	fewestRuns     = 3
	fewestPartners = 2
)

// evidence is what a node's failed runs, and its partners' passes, say about it.
type evidence struct {
	runs []record.FailedRun
	// failed counts all of the runs, also those that the entry has dropped.
	failed int32
	// tried has the partners by name, and cleared those of them that have passed since the first run.
	tried, cleared []string
	// afterPass has the partners with which the node has failed after such a pass. Bracketed says that one of those
	// has then passed again. Without that, a switch that was down for three runs would condemn a good node.
	afterPass []string
	bracketed bool
}

func (l *Ledger) evidenceAgainst(entry *record.TestEntry) evidence {
	e := evidence{runs: entry.Runs}
	if len(entry.Runs) > 0 {
		e.failed = entry.Attempt - 1
	}
	note := func(names *[]string, name string, applies bool) {
		if applies && !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	for _, run := range entry.Runs {
		passed := l.lastPass(run.Partner, run.PartnerUID, entry.PodSpec)
		note(&e.tried, run.Partner, true)
		note(&e.cleared, run.Partner, passed.After(entry.Runs[0].EndedAt))
		note(&e.afterPass, run.Partner, run.AfterPass)
		e.bracketed = e.bracketed || run.AfterPass && passed.After(run.EndedAt)
	}
	return e
}

// lastPass is zero for a node that has no task with one.
func (l *Ledger) lastPass(node string, uid types.UID, podSpec string) (at time.Time) {
	for _, t := range l.OnNode(node) {
		if t.Spec.NodeUID == uid && t.Spec.Test != nil && t.Spec.Test.PodSpec == podSpec && t.Status.Phase == v1alpha1.TaskSucceeded {
			at = latest(at, EndedAt(t))
		}
	}
	return at
}

// lacks says what is missing for a verdict against a node that has failed runs. It is empty if nothing is.
func (e *evidence) lacks() string {
	switch {
	case len(e.tried) < fewestPartners:
		return "a run with another partner"
	case e.failed < fewestRuns:
		return fmt.Sprintf("%d runs", fewestRuns)
	case len(e.cleared) < fewestPartners:
		return fmt.Sprintf("%d of its partners (%s) to pass with other nodes", fewestPartners, strings.Join(e.tried, ", "))
	case len(e.afterPass) == 0:
		return "a run with a partner that has just passed"
	case !e.bracketed:
		return "one more pass of " + strings.Join(e.afterPass, " or ") + " with another node"
	}
	return ""
}

// witnesses returns the partners whose pass with another node would bring the verdict nearer.
func (e *evidence) witnesses() []string {
	switch {
	case e.failed < fewestRuns || len(e.tried) < fewestPartners:
		return nil
	case len(e.cleared) < fewestPartners:
		return slices.DeleteFunc(slices.Clone(e.tried), func(name string) bool { return slices.Contains(e.cleared, name) })
	case !e.bracketed:
		return e.afterPass
	}
	return nil
}

// lastFailure is zero for a node that has none.
func (e *evidence) lastFailure() time.Time {
	if len(e.runs) == 0 {
		return time.Time{}
	}
	return e.runs[len(e.runs)-1].EndedAt
}
