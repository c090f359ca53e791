package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
)

// errGone says that the node was deleted or replaced, and that the watch will tell.
var errGone = errors.New("the node is gone")

func (c *Controller) write(ctx context.Context, d *decision, m *memory) error {
	if !c.Lease.Held() {
		return lease.ErrNotHeld
	}
	// What admission left of a write comes back through the watch, past the queue's back-off.
	if c.Clock.Since(m.worker.undoneAt) < slowestRetry {
		return m.worker.undone
	}
	c.Events.MakeWay()
	stored, err := nodewrite.Patch(ctx, c.Client.CoreV1().Nodes(), d.node, &d.Plan)
	var answer apierrors.APIStatus
	switch {
	case err == nil:
		// The next decision must not start from the version before our own write.
		c.nodes.Advance(stored)
		m.worker.unsure = nil
	case apierrors.IsNotFound(err):
		return errGone
	case errors.Is(err, nodewrite.ErrUndone):
		m.worker.undone, m.worker.undoneAt = err, c.Clock.Now()
	case !errors.As(err, &answer) || answer.Status().Code >= 500:
		m.worker.unsure = d
	}
	return err
}

// refresh reads a node past the watch, which may be far behind during a burst. That
// also tells what became of a write that had no clear answer.
func (c *Controller) refresh(ctx context.Context, name string, m *memory) error {
	node, cached := &corev1.Node{}, c.nodes.Get(name)
	// The client's own retries would hide an outage.
	err := c.Client.CoreV1().RESTClient().Get().Resource("nodes").Name(name).MaxRetries(0).Do(ctx).Into(node)
	c.noteOutage(err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err))
	if apierrors.IsNotFound(err) || err == nil && !c.nodes.Advance(node) {
		return errGone
	}
	if err != nil {
		return fmt.Errorf("get node %s: %w", name, err)
	}
	if cached != nil && flickered(cached.unpack(), node) {
		m.breakStreaks()
	}
	if d := m.worker.unsure; d != nil && nodewrite.Took(&d.Plan, node) {
		c.reportSuccess(ctx, d, m, c.Clock.Now())
	}
	m.worker.unsure = nil
	return nil
}

// noteOutage covers those outages in which watches stay open and bring nothing, as when etcd is down.
func (c *Controller) noteOutage(down bool) {
	if wasDown := c.down.Swap(down); wasDown || down {
		c.watchingSince.Store(new(c.Clock.Now()))
	}
}

// flickered says whether a condition has changed and changed back between two versions of a node.
func flickered(before, after *corev1.Node) bool {
	return slices.ContainsFunc(before.Status.Conditions, func(was corev1.NodeCondition) bool {
		return slices.ContainsFunc(after.Status.Conditions, func(is corev1.NodeCondition) bool {
			return is.Type == was.Type && is.Status == was.Status && !is.LastTransitionTime.Equal(&was.LastTransitionTime)
		})
	})
}
