// Package model says what the manager may do, and where it must end up. It follows docs/rules.md and shares no
// code with internal/, so that a mistake there is not repeated here.
//
// Much of what is right depends on a node's past: whether it is joining, is in quarantine, or has passed its test.
// The model never reads that from the manager's record. It keeps each standing that a right manager may have come
// to, from what has happened in the cluster. A write must follow from one of them, and rules out the others.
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
	nodes       map[*corev1.Node]*node
	ruleVersion map[*v1alpha1.NodeReadinessRule]*ruleVersion
	// ruleHistory leaves out the versions that differ only in their status.
	ruleHistory map[types.UID][]*ruleVersion
	// runs has each node's test pods, oldest first, and passes those of all nodes that have succeeded.
	runs   map[types.UID][]*run
	passes []*run
	// firstPasses may each give a replacement back. unconfirmed has the replacements that may not have been deserved.
	firstPasses []*firstPass
	unconfirmed []replacement
	// Checked counts the writes of each kind that an invariant has looked at.
	Checked map[string]int
	// Evaluations says that the manager keeps one for each node.
	Evaluations bool
}

// New returns a model of an empty store.
func New(store *apiserver.Store) *Model {
	return &Model{
		store: store, nodes: map[*corev1.Node]*node{}, ruleVersion: map[*v1alpha1.NodeReadinessRule]*ruleVersion{},
		ruleHistory: map[types.UID][]*ruleVersion{}, runs: map[types.UID][]*run{}, Checked: map[string]int{},
	}
}

// Observe must be told of every change. It returns the invariant that a write of the manager breaks, if any.
func (m *Model) Observe(change apiserver.Change) error {
	switch {
	case change.Resource == apiserver.Nodes && change.After != nil:
		return m.observeNode(change)
	case change.Resource == apiserver.Rules && change.After != nil:
		m.observeRule(change)
	case change.Resource == apiserver.Pods:
		m.observePod(change)
	case change.Resource == apiserver.Tasks:
		m.observeTask(change)
	}
	if change.By == nil {
		return nil
	}
	switch v := m.viewAt(change.By.Horizon); change.Resource {
	case apiserver.Pods:
		return v.checkPodWrite(change)
	case apiserver.Tasks:
		return v.checkTaskWrite(change)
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
	if change.After != change.Before {
		m.nodes[stored.Node] = stored
	}
	if change.By == nil {
		m.noteUnreachable(stored)
		if before != nil && !sameRecord(stored, before) {
			stored.loseRecord()
		}
		return nil
	}
	// The write is locked, so the manager knew the node exactly. Asked is what admission made the stored one of.
	v, asked := m.viewAt(change.By.Horizon), newNode(change.By.Asked.(*corev1.Node), before)
	var err error
	if change.By.Subresource == "status" {
		err = v.checkRequest(before, asked)
	} else {
		err = v.checkDecision(before, asked, stored)
	}
	if err = cmp.Or(checkForeign(before, asked), err); err != nil {
		return fmt.Errorf("%s: %w", stored.Name, err)
	}
	return nil
}

// checkDecision: some standing explains the write. The stored node keeps those that do.
func (v view) checkDecision(before, asked, stored *node) error {
	var recheck string
	if _, stays := asked.Annotations[v1alpha1.RecheckAnnotation]; !stays {
		recheck = before.Annotations[v1alpha1.RecheckAnnotation]
	}
	h := v.hear(before, recheck)
	found, err := h.explain(asked)
	if err != nil {
		return err
	}
	stored.ours = true
	if undone := !sameRecord(stored, asked); undone {
		stored.tampered = true
	} else {
		stored.keep(found)
	}
	for _, o := range found {
		h.noteFeatures(o, asked)
		h.noteGrant(o, stored)
		h.noteFirstPass(o, stored)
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
	// answers keeps what takes long to find, as each way through a decision asks for it.
	answers map[question]any
}

// question is about a rule and a node, either of which may be nil.
type question struct {
	about string
	rule  rule
	node  *node
}

func remember[T any](v view, q question, find func() T) T {
	if _, known := v.answers[q]; !known {
		v.answers[q] = find()
	}
	return v.answers[q].(T)
}

func (m *Model) viewAt(horizon apiserver.Horizon) view {
	return view{Model: m, Horizon: horizon, now: time.Now(), answers: map[question]any{}}
}
