package task

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const (
	// MostFinished bounds the finished tasks of a cluster.
	MostFinished = 10_000
	// mostAlike bounds a node's tasks of one check that have failed, and those that were canceled.
	mostAlike = 5
)

// worth orders the phases by what their tasks tell an operator.
var worth = []v1alpha1.TaskPhase{v1alpha1.TaskCanceled, v1alpha1.TaskSucceeded, v1alpha1.TaskFailed}

// Expired returns the finished tasks to delete, and when the next one expires. A task that needed accepts stays.
func Expired(
	tasks []*Packed, needed func(*Task) bool, retention time.Duration, now time.Time,
) (expired []*Task, next time.Time) {
	type kind struct {
		node        types.UID
		rule, check string
		action      v1alpha1.TaskAction
		phase       v1alpha1.TaskPhase
	}
	finished := slices.DeleteFunc(slices.Clone(tasks), func(p *Packed) bool { return !p.phase().Finished() })
	slices.SortFunc(finished, func(a, b *Packed) int {
		return cmp.Or(cmp.Compare(rank(b.like), rank(a.like)), b.endedAt().Compare(a.endedAt()), cmp.Compare(a.name(), b.name()))
	})
	kept, alike := 0, map[kind]int{}
	for _, p := range finished {
		t := p.Unpack()
		var kinds []kind
		for _, side := range Sides(t) {
			kinds = append(kinds, kind{side.Spec.NodeUID, t.Spec.Rule, t.Spec.Check, t.Spec.Action, t.Status.Phase})
		}
		hasRoom := slices.ContainsFunc(kinds, func(k kind) bool { return alike[k] < roomFor(t) })
		switch end := EndedAt(t).Add(retention); {
		case now.Before(end) && hasRoom && kept < MostFinished:
			next = earliest(next, end)
		case !needed(t):
			expired = append(expired, t)
			continue
		}
		for _, k := range kinds {
			alike[k]++
		}
		kept++
	}
	return expired, next
}

// roomFor returns how many tasks like this one a node keeps.
func roomFor(t *Task) int {
	if t.Status.Phase == v1alpha1.TaskSucceeded && t.Spec.Action == v1alpha1.TaskActionTest {
		return 1
	}
	return mostAlike
}

// rank is higher for a task that is kept longer when there are too many.
func rank(t *Task) int {
	if t.Spec.Action != v1alpha1.TaskActionTest {
		return len(worth)
	}
	return slices.Index(worth, t.Status.Phase)
}
