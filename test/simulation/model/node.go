package model

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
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

// entry is one rule's part of the record, as docs/architecture.md describes it.
type entry struct {
	Taint                            taint
	HeldSince, RebootedAt            time.Time
	Overdue, Waived, Joining, Passed bool
	BootID, Footing                  string
	Opened, NeverPassed, Exempt      bool
	Tests                            map[string]run
	Heartbeats                       map[string]string
	Failures                         []time.Time
	Quarantine                       struct{ Since time.Time }
}

func (e entry) quarantined() bool { return !e.Quarantine.Since.IsZero() }

// node is one version of a Node, with what the model has seen of its past.
type node struct {
	*corev1.Node
	record map[types.UID]entry
	// previous is the version before, and ours says that the manager wrote this one, and so has seen it.
	previous *node
	ours     bool
	// beatAt is when the heartbeat last changed, by the cluster's clock.
	beatAt time.Time
	// booted is the first version with this boot ID, and at is when a version was written.
	booted *node
	at     time.Time
	// atReboot has the node as it was when a rule recorded its reboot.
	atReboot map[types.UID]*node
	// recheck is the value of the annotation, in the node before a write that acts on it.
	recheck string
	// served has the rules that have let the node take work, and passed those under which it has passed.
	served, passed map[types.UID]bool
	// tampered says that someone else has changed the record, so that the manager may not know the node's past.
	tampered bool
	// limited says when a rule added its taint to the node in service, while that hold lasts.
	limited map[types.UID]grant
}

func newNode(object *corev1.Node, before *node) *node {
	n := &node{
		Node: object, previous: before, at: time.Now(), beatAt: time.Now(),
		atReboot: map[types.UID]*node{}, limited: map[types.UID]grant{},
	}
	n.booted = n
	if before == nil {
		n.record = readRecord(object)
		return n
	}
	n.record = before.record
	if !sameRecord(n, before) {
		n.record = readRecord(object)
	}
	if n.heartbeat().Equal(before.heartbeat()) {
		n.beatAt = before.beatAt
	}
	if object.Status.NodeInfo.BootID == before.Status.NodeInfo.BootID {
		n.booted = before.booted
	}
	n.served, n.passed, n.tampered = before.served, before.passed, before.tampered
	maps.Copy(n.atReboot, before.atReboot)
	for uid, e := range n.record {
		if !e.RebootedAt.Equal(before.record[uid].RebootedAt) {
			n.atReboot[uid] = n
		}
	}
	for uid, g := range before.limited {
		if ended := before.holds(uid) && !n.holds(uid); n.has(g.taint) && !ended {
			n.limited[uid] = g
		}
	}
	return n
}

func sameRecord(a, b *node) bool {
	return a.Annotations[v1alpha1.RecordAnnotation] == b.Annotations[v1alpha1.RecordAnnotation]
}

func readRecord(object *corev1.Node) map[types.UID]entry {
	var record struct {
		Rules   map[string]string
		Details map[string]entry
	}
	if json.Unmarshal([]byte(object.Annotations[v1alpha1.RecordAnnotation]), &record) != nil {
		return nil
	}
	entries := map[types.UID]entry{}
	uidOf := func(key string) types.UID { return types.UID("00000000-0000-4000-8000-0000" + key[len(key)-8:]) }
	for key, e := range record.Details {
		e.Exempt = e.Footing == "exempt"
		entries[uidOf(key)] = e
	}
	for key, line := range record.Rules {
		e, words := entries[uidOf(key)], strings.Fields(line)
		e.NeverPassed = words[0] == "new" || words[0] == "open"
		e.Joining = e.NeverPassed || words[0] == "rejoining"
		e.Opened = words[0] == "open" || words[0] == "left"
		e.Passed = words[0] == "serving"
		if len(words) > 2 {
			name, effect, _ := strings.Cut(words[1], ":")
			if !strings.Contains(name, "/") {
				name = v1alpha1.TaintPrefix + name
			}
			e.Taint = taint{name, cmp.Or(corev1.TaintEffect(effect), corev1.TaintEffectNoSchedule)}
			since, _ := strconv.ParseInt(words[2], 36, 64)
			e.HeldSince = time.UnixMilli(since)
		}
		entries[uidOf(key)] = e
	}
	return entries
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

// holds says that the record gives a rule a taint, and that the node has it.
func (n *node) holds(rule types.UID) bool { return n.has(n.record[rule].Taint) }

// owners returns the rules to which the record gives a taint.
func (n *node) owners(t taint) (rules []types.UID) {
	for uid, e := range n.record {
		if e.Taint == t {
			rules = append(rules, uid)
		}
	}
	return rules
}

func (n *node) complete(rule types.UID) bool {
	_, marked := n.Annotations[v1alpha1.CompletionMarkerPrefix+string(rule)]
	return marked
}

// UnschedulableTaints keep all pods off a node, whatever a rule does.
var UnschedulableTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler",
	"karpenter.sh/rebooting", "remediation.medik8s.io/self-node-remediation",
}

func (n *node) schedulable() bool {
	keepsPodsOff := func(t corev1.Taint) bool { return slices.Contains(UnschedulableTaints, t.Key) }
	return !n.Spec.Unschedulable && n.DeletionTimestamp == nil && !slices.ContainsFunc(n.Spec.Taints, keepsPodsOff)
}
