package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// pruningPause lies between two looks at all finished tasks.
const pruningPause = 10 * time.Second

// runPruner deletes the finished tasks that are too old, or too many.
func (c *Controller) runPruner(ctx context.Context) {
	var due time.Time
	for interruptible.Sleep(ctx, pruningPause); ctx.Err() == nil; interruptible.Sleep(ctx, pruningPause) {
		expires := !due.IsZero() && !time.Now().Before(due)
		if c.Gate.Facts().TaskProblem() != nil || !c.tasksEnded.Swap(false) && !expires {
			continue
		}
		var err error
		if due, err = c.prune(ctx); err != nil {
			c.Log.Error(err, "Cannot delete old tasks. Trying again.")
			c.tasksEnded.Store(true)
		}
	}
}

func (c *Controller) prune(ctx context.Context) (due time.Time, err error) {
	now, lookAgain := time.Now(), time.Time{}
	// A need may end at any time, with no change of its task.
	needed := func(t *task.Task) bool {
		need := c.needs.of(t.Spec.Node).TestOf(t)
		kept := !c.decided(t.Spec.RuleUID) || need != nil && need.Task == t.Name ||
			slices.ContainsFunc(c.pods.on(t.Spec.Node), func(p pod) bool { return p.Of(t) && !p.undeletable })
		if kept {
			lookAgain = now.Add(time.Minute)
		}
		return kept
	}
	expired, due := task.Expired(c.ledger().All(), needed, c.Retention, now)
	for _, t := range expired {
		if err := c.deleteTask(ctx, t); err != nil {
			return time.Time{}, err
		}
	}
	return earliest(due, lookAgain), nil
}

func (c *Controller) deleteTask(ctx context.Context, t *task.Task) error {
	ctx, cancel := c.Lease.Fence(ctx)
	defer cancel()
	if !c.Lease.Held() {
		return lease.ErrNotHeld
	}
	err := c.Metadata.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.TaskResource)).
		Delete(ctx, t.Name, *metav1.NewPreconditionDeleteOptions(string(t.UID)))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete task %s: %w", t.Name, err)
	}
	return nil
}
