package model

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// taint is what makes two taints the same.
type taint struct {
	Key    string
	Effect corev1.TaintEffect
}

func (t taint) String() string { return t.Key + ":" + string(t.Effect) }

// node is one version of a Node, with what the model has seen of its past.
type node struct {
	*corev1.Node
	// previous is the version before, and ours says that the manager wrote this one, and so has seen it.
	previous *node
	ours     bool
	// beatAt is when the heartbeat last changed, by the cluster's clock.
	beatAt time.Time
	// booted is the first version with this boot ID, and at is when a version was written.
	booted *node
	at     time.Time

	// standings goes by the rule. Versions share it, so it is never changed in place.
	standings map[types.UID]standings
	// failure is the last test that the manager surely took for failed.
	failure *failure
	// tampered says that someone else has changed the record, so that the manager may not know the node's past.
	tampered bool
	// limited says when a rule added its taint to the node in service, while that hold lasts.
	limited map[types.UID]grant
}

type failure struct {
	rule  types.UID
	dueAt time.Time
}

func newNode(object *corev1.Node, before *node) *node {
	n := &node{Node: object, previous: before, at: time.Now(), beatAt: time.Now(), limited: map[types.UID]grant{}}
	n.booted = n
	if before == nil {
		return n
	}
	if n.heartbeat().Equal(before.heartbeat()) {
		n.beatAt = before.beatAt
	}
	if object.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID {
		n.booted = before.booted
	}
	n.standings = before.standings
	n.failure = before.failure
	n.tampered = before.tampered
	for uid, g := range before.limited {
		if n.has(g.taint) {
			n.limited[uid] = g
		}
	}
	return n
}

// sameRecord is all that the model asks of the record: whether someone has changed it.
func sameRecord(a, b *node) bool {
	return a.Annotations[v1alpha1.RecordAnnotation] == b.Annotations[v1alpha1.RecordAnnotation]
}

func (n *node) loseRecord() {
	n.standings = nil
	n.failure = nil
	n.tampered = true
}

// under returns the standings that the node may have under a rule.
func (n *node) under(rule types.UID) standings {
	if all, met := n.standings[rule]; met {
		return all
	}
	return standings{{}}
}

// keep leaves the node the standings that these rulings lead to.
func (n *node) keep(found findings) {
	n.standings = map[types.UID]standings{}
	for _, o := range found {
		all := o.standings()
		n.standings[o.rule.UID] = all
		if !all.every(holding) {
			delete(n.limited, o.rule.UID)
		}
		if all.every(func(s standing) bool { return s.hasFailed() }) {
			n.noteFailure(o.rule.UID, all)
		}
	}
}

func (n *node) noteFailure(rule types.UID, all standings) {
	n.failure = &failure{rule, n.at}
	for _, s := range all {
		check := slices.IndexFunc(s.tests[:], test.awaited)
		n.failure.dueAt = earlier(n.failure.dueAt, s.dueAt[check].earliest)
	}
}

func (n *node) narrow(rule types.UID, to standings) {
	n.standings = maps.Clone(n.standings)
	n.standings[rule] = to
}

// writtenSince also says so of a node that is newer.
func (n *node) writtenSince(moment time.Time) bool {
	for ; n != nil && !n.at.Before(moment); n = n.previous {
		if n.ours {
			return true
		}
	}
	return n == nil
}

// heartbeat is that of all the node's conditions, as one agent reports them together.
func (n *node) heartbeat() time.Time {
	for _, condition := range n.Status.Conditions {
		if condition.Type != v1alpha1.NodeConditionReplacementRequested {
			return condition.LastHeartbeatTime.Time
		}
	}
	return time.Time{}
}

func (n *node) condition(name string) *corev1.NodeCondition {
	for i := range n.Status.Conditions {
		if string(n.Status.Conditions[i].Type) == name {
			return &n.Status.Conditions[i]
		}
	}
	return nil
}

func (n *node) has(t taint) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(on corev1.Taint) bool { return taint{on.Key, on.Effect} == t })
}

func (n *node) complete(rule types.UID) bool {
	_, marked := n.Annotations[v1alpha1.CompletionMarkerPrefix+string(rule)]
	return marked
}

// UnschedulableTaints keep all pods off a node, whatever a rule does. The first two mark one that is down.
var UnschedulableTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler",
	"karpenter.sh/rebooting", "remediation.medik8s.io/self-node-remediation",
}

func (n *node) hasTaintOf(keys ...string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
}

func (n *node) schedulable() bool { return !n.takenOut() && !n.hasTaintOf(UnschedulableTaints...) }

// takenOut says that a person or another controller is working on the node.
func (n *node) takenOut() bool {
	return n.Spec.Unschedulable || n.DeletionTimestamp != nil || n.hasTaintOf(UnschedulableTaints[2:]...)
}

func (n *node) unreachable() bool { return n.hasTaintOf(corev1.TaintNodeUnreachable) }

func (n *node) machineType() string { return n.Labels[corev1.LabelInstanceTypeStable] }
