package harness

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxTaintChanges is more than any test leaves unread.
const maxTaintChanges = 100

// TaintHistory has each change of one taint on one node. A poll would miss a short one on a slow machine.
type TaintHistory struct {
	env     *Env
	changes chan TaintChange
}

// TaintChange is a write that added or removed the taint.
type TaintChange struct {
	// Node is what the write stored.
	Node *corev1.Node
	// Seen is when the watch brought it, and so never before the write.
	Seen time.Time
}

// RecordTaint follows a rule's taint on a node, from now until the test ends.
func (e *Env) RecordTaint(name string, rule *Rule) *TaintHistory {
	e.T.Helper()
	start, taint := e.Node(name), TaintOf(rule)
	watcher, err := e.Clientset.CoreV1().Nodes().Watch(e.T.Context(), metav1.SingleObject(start.ObjectMeta))
	e.Must(err)
	history := &TaintHistory{env: e, changes: make(chan TaintChange, maxTaintChanges)}
	go func() {
		defer close(history.changes)
		defer watcher.Stop()
		tainted := HasTaint(start, taint)
		for event := range watcher.ResultChan() {
			node, ok := event.Object.(*corev1.Node)
			if ok && HasTaint(node, taint) != tainted {
				tainted = !tainted
				history.changes <- TaintChange{Node: node, Seen: time.Now()}
			}
		}
	}()
	return history
}

// Next returns the oldest change that it has not returned yet, and waits if there is none.
func (h *TaintHistory) Next() (change TaintChange) {
	h.env.T.Helper()
	select {
	case change = <-h.changes:
		h.env.Must(Want(change.Node != nil, "the watch of the node broke"))
	case <-time.After(Patience):
		h.env.T.Fatal("waited in vain until the taint changed")
	}
	return change
}

// NotBefore fails if the change came too early. A slow machine cannot fail it.
func (c TaintChange) NotBefore(moment time.Time) error {
	return Want(!c.Seen.Before(moment), "the taints became %v %s too early", c.Node.Spec.Taints, moment.Sub(c.Seen))
}
