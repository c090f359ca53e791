package model

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// life is every version of one object that the manager may take for the present one.
type life struct {
	versions []apiserver.Object
	// created and deleted say that the manager may also believe that the object does not exist.
	created, deleted bool
}

func (v view) changes(resource *apiserver.Resource) []apiserver.Change {
	if v.atRest {
		return nil
	}
	return v.store.Changes(resource, v.Since(resource).Add(-v.longer))
}

const (
	// slowWork bounds work that takes several requests, each of which may hang or be tried again.
	slowWork = 90 * time.Second
	// longestLag bounds how far a watch can fall behind unnoticed.
	longestLag = 4 * time.Minute
)

// unhurried is for a write that follows such work, and so may have been decided much earlier.
func (v view) unhurried() view {
	slow := v.viewAt(v.Horizon)
	slow.longer = slowWork
	return slow
}

// live is for what the manager must read from the API server just before a write.
func (v view) live() view {
	return v.viewAt(apiserver.Horizon{
		Decided: v.Begun, CaughtUp: v.now, WatchingSince: v.WatchingSince, Troubled: v.Troubled,
	})
}

// oldest is the earliest moment whose state of anything the manager may take for the present.
func (v view) oldest() time.Time {
	oldest := v.Decided
	for _, resource := range append(judgedResources, apiserver.Rules, apiserver.Tasks) {
		oldest = earlier(oldest, v.Since(resource))
	}
	return oldest
}

// lives returns the objects that exist, or did within the horizon, in the order of their creation.
func (v view) lives(resource *apiserver.Resource) []*life {
	byUID := map[types.UID]*life{}
	of := func(object apiserver.Object) *life {
		if byUID[object.GetUID()] == nil {
			byUID[object.GetUID()] = &life{}
		}
		return byUID[object.GetUID()]
	}
	for _, change := range v.changes(resource) {
		// A restore can put one object in the place of another.
		same := change.Before != nil && change.After != nil && change.Before.GetUID() == change.After.GetUID()
		if change.Before != nil {
			l := of(change.Before)
			l.versions, l.deleted = append(l.versions, change.Before), l.deleted || !same
		}
		if change.After != nil && !same {
			of(change.After).created = true
		}
	}
	for _, object := range v.store.List(resource) {
		of(object).versions = append(of(object).versions, object)
	}
	lives := make([]*life, 0, len(byUID))
	for _, uid := range slices.Sorted(maps.Keys(byUID)) {
		lives = append(lives, byUID[uid])
	}
	return lives
}

// states returns each set of objects that the manager may take for the present one, of those that matter.
func states[T apiserver.Object](v view, resource *apiserver.Resource, matters func(T) bool) [][]T {
	add := func(state []T, object apiserver.Object) []T {
		if object != nil && matters(object.(T)) {
			return append(state, object.(T))
		}
		return state
	}
	var state []T
	for _, object := range v.store.List(resource) {
		state = add(state, object)
	}
	all := [][]T{state}
	for _, change := range slices.Backward(v.changes(resource)) {
		if add(add(nil, change.Before), change.After) == nil {
			continue
		}
		written := func(object T) bool { return change.After == apiserver.Object(object) }
		state = add(slices.DeleteFunc(slices.Clone(state), written), change.Before)
		all = append(all, state)
	}
	return all
}

// versions is every form of one rule that the manager may take for the present one.
type versions struct {
	// rule is the last of them. Its UID, name, mode and taint are those of all.
	rule
	// all leaves out most of the versions that differ only in their status. withStatus has those too.
	all, withStatus  []rule
	created, deleted bool
}

func (v view) ruleVersions() []versions {
	var rules []versions
	for _, l := range v.lives(apiserver.Rules) {
		r := versions{created: l.created, deleted: l.deleted}
		for _, object := range l.versions {
			r.rule = rule{object.(*v1alpha1.NodeReadinessRule)}
			r.withStatus = append(r.withStatus, r.rule)
		}
		// A restore can use a generation twice.
		r.all = slices.CompactFunc(slices.Clone(r.withStatus), func(a, b rule) bool {
			return a.Generation == b.Generation && maps.Equal(a.Annotations, b.Annotations) &&
				v.store.RestoredAt().Before(v.Since(apiserver.Rules).Add(-v.longer))
		})
		rules = append(rules, r)
	}
	return rules
}

// versionsOf returns no versions for a rule that is long gone.
func (v view) versionsOf(uid types.UID) versions {
	for _, r := range v.ruleVersions() {
		if r.UID == uid {
			return r
		}
	}
	return versions{}
}

// some says whether the manager may believe in a version of which something is true.
func (r versions) some(is func(rule) bool) bool { return slices.ContainsFunc(r.all, is) }

// someNode says whether something is true of any node, in a version that the manager may believe in.
func (v view) someNode(is func(*node) bool) bool {
	return slices.ContainsFunc(v.lives(apiserver.Nodes), func(l *life) bool {
		return slices.ContainsFunc(l.versions, func(version apiserver.Object) bool { return is(v.node(version)) })
	})
}
