package evaluation

import (
	"fmt"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
)

// historyBytes bounds the messages of a history, as etcd stores the whole object at each write.
const historyBytes = 12 << 10

// event is a history entry that is not stored yet. The thousands of nodes in a burst share its message.
type event struct {
	node     types.UID
	sequence int
	time     int64
	reason   string
	message  unique.Handle[string]
}

func newEvent(e events.Event, sequence int) event {
	return event{e.About.UID, sequence, e.Time.Unix(), e.Reason, unique.Make(e.Message)}
}

// entries leaves out the events of an earlier node of the same name.
func entries(pending []event, node types.UID) []v1alpha1.HistoryEntry {
	var list []v1alpha1.HistoryEntry
	for _, e := range pending {
		if e.node == node {
			list = append(list, v1alpha1.HistoryEntry{Time: *at(e.time), Reason: e.reason, Message: e.message.Value()})
		}
	}
	return list
}

// missedChange stands in for an event that the last leader had no time to store, or that no leader saw.
func missedChange(r ruleState) v1alpha1.HistoryEntry {
	reason, found := v1alpha1.ReasonTaintRemoved, "gone"
	if r.tainted {
		reason, found = v1alpha1.ReasonTaintAdded, "on the node"
	}
	return v1alpha1.HistoryEntry{
		Time: *at(r.firstSeen), Reason: reason,
		Message: fmt.Sprintf("Taint '%s' of rule '%s' was %s when the controller started", r.rule.Taint, r.rule.Name, found),
	}
}

func missedReboot(s *state) v1alpha1.HistoryEntry {
	return v1alpha1.HistoryEntry{
		Time: *at(s.firstSeen), Reason: v1alpha1.ReasonNodeRebooted,
		Message: "Node had rebooted when the controller started, and has the boot ID " + s.bootID,
	}
}

func mergeHistory(stored, missed []v1alpha1.HistoryEntry, s *state) []v1alpha1.HistoryEntry {
	history := slices.Concat(stored, missed)
	news := entries(s.events, s.uid)
	for _, entry := range news[alreadyStored(stored, entries(s.events[:s.doubtful], s.uid)):] {
		if !repeatsBypass(history, entry) {
			history = append(history, entry)
		}
	}
	size, first := 0, len(history)
	for ; first > 0 && len(history)-first < v1alpha1.MaxHistoryEntries; first-- {
		size += len(history[first-1].Message)
		if size > historyBytes {
			break
		}
	}
	return history[first:]
}

// alreadyStored counts the entries that a write has stored although it seemed to fail. The history then ends
// with them, or with as many of them as fit.
func alreadyStored(stored, doubtful []v1alpha1.HistoryEntry) int {
	for n := len(doubtful); n > 0 && len(stored) > 0; n-- {
		overlap := min(n, len(stored))
		if slices.EqualFunc(stored[len(stored)-overlap:], doubtful[n-overlap:n], sameEntry) {
			return n
		}
	}
	return 0
}

func sameEntry(a, b v1alpha1.HistoryEntry) bool {
	return a.Time.Equal(&b.Time) && a.Reason == b.Reason && a.Message == b.Message
}

// repeatsBypass finds an annotation that is reported again, as each new leader does.
func repeatsBypass(history []v1alpha1.HistoryEntry, entry v1alpha1.HistoryEntry) bool {
	if entry.Reason != v1alpha1.ReasonBypassed && entry.Reason != v1alpha1.ReasonInvalidBypass {
		return false
	}
	for _, earlier := range slices.Backward(history) {
		if earlier.Reason == entry.Reason {
			return earlier.Message == entry.Message
		}
	}
	return false
}
