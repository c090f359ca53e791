// Package model says what the manager may do, and where it must end up. It follows docs/rules.md and shares no
// code with internal/, so that a mistake there is not repeated here.
//
// Some of a node's state depends on its past: whether it is joining, has completed a bootstrap, or was released by
// a deadline. The model reads that from the record and the markers, and checks each such claim when it is written.
package model

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// Model follows one store. Call it only under the lock of the store's server.
type Model struct {
	store *apiserver.Store
	// nodes has every version of every node. A restore brings an old version back, and so what was known then.
	nodes map[*corev1.Node]*node
	// createdAt is exact, which an object's own timestamp is not.
	createdAt map[types.UID]time.Time
	// credit counts, by rule, the nodes that have passed for the first time, less the replacements given back.
	credit map[types.UID]int32
	// Checked counts the writes of each kind that an invariant has looked at.
	Checked map[string]int
	// Evaluations says that the manager keeps one for each node.
	Evaluations bool
}

// New returns a model of an empty store.
func New(store *apiserver.Store) *Model {
	return &Model{
		store: store, nodes: map[*corev1.Node]*node{}, createdAt: map[types.UID]time.Time{},
		credit: map[types.UID]int32{}, Checked: map[string]int{},
	}
}

// Observe must be told of every change. It returns the invariant that a write of the manager breaks, if any.
func (m *Model) Observe(change apiserver.Change) error {
	if change.Before == nil {
		m.createdAt[change.After.GetUID()] = change.At
	}
	if change.Resource == apiserver.Nodes && change.After != nil {
		return m.observeNode(change)
	}
	if change.By == nil {
		return nil
	}
	switch v := m.viewAt(change.By.Horizon); change.Resource {
	case apiserver.Pods:
		return v.checkPodWrite(change)
	case apiserver.NodeClaims:
		return v.checkClaimDeleted(change.Before)
	case apiserver.Rules:
		return v.checkBudget(change)
	case apiserver.Nodes:
		return fmt.Errorf("%s was deleted", change.Before.GetName())
	}
	return nil
}

func (m *Model) observeNode(change apiserver.Change) error {
	before := m.node(change.Before)
	stored := newNode(change.After.(*corev1.Node), before)
	m.nodes[stored.Node] = stored
	if change.By == nil {
		stored.tampered = before != nil && (before.tampered || !sameRecord(stored, before))
		return nil
	}
	w := write{
		view:   m.viewAt(change.By.Horizon),
		before: before, after: newNode(change.By.Asked.(*corev1.Node), before), stored: stored,
	}
	stored.ours = true
	stored.tampered = stored.tampered || !sameRecord(stored, w.after)
	if _, stays := w.after.Annotations[v1alpha1.RecheckAnnotation]; !stays {
		w.before = new(*before)
		w.before.recheck = before.Annotations[v1alpha1.RecheckAnnotation]
	}
	w.rules = w.ruleVersions()
	w.noteService()
	w.noteFeatures()
	err := cmp.Or(w.checkForeign(), w.checkTaints(), w.checkPlaceTaken(), w.checkClaims(), w.checkRuns(), w.checkRequest())
	if err != nil {
		return fmt.Errorf("%s: %w", stored.Name, err)
	}
	return nil
}

func (m *Model) node(object apiserver.Object) *node {
	stored, _ := object.(*corev1.Node)
	return m.nodes[stored]
}

// view is what a manager may believe. At rest, that is the truth alone.
type view struct {
	*Model
	apiserver.Horizon
	now    time.Time
	atRest bool
	// longer extends the horizon.
	longer time.Duration
}

func (m *Model) viewAt(horizon apiserver.Horizon) view {
	return view{Model: m, Horizon: horizon, now: time.Now()}
}

// write is one patch of a node. It is locked, so the manager knew before exactly. After is what it asked for, and
// stored is what admission made of that.
type write struct {
	view
	before, after, stored *node
	rules                 []versions
}
