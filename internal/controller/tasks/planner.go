package tasks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

const (
	// planningPause lets changes that come together share a pass, which reads all needs.
	planningPause = 20 * time.Millisecond
	// requestLifetime is how long a create with no answer may still be stored. The API server gives up after a minute.
	requestLifetime = 70 * time.Second
)

// creation is a task that takes its place before the watch shows it.
type creation struct {
	task   *task.Task
	sentAt time.Time
	// unsure says that the request had no clear answer, and is to be sent again.
	unsure bool
}

// runPlanner makes one pass after another, so that two never hand out the same place.
func (c *Controller) runPlanner(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	select {
	case <-ctx.Done():
		return nil
	case <-c.Gate.Leading():
	}
	running.Go(func() { c.runPruner(ctx) })
	defer func() { c.pods.stop() }()
	for retry := firstRetry; ctx.Err() == nil; {
		c.reviewWatch(ctx)
		due, err := c.plan(ctx)
		if err != nil {
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				c.Log.Error(err, "Cannot plan tasks. Trying again.")
			}
			interruptible.Sleep(ctx, retry)
			retry = min(2*retry, slowestRetry)
			continue
		}
		retry = firstRetry
		interruptible.Sleep(ctx, planningPause)
		await(ctx, c.replan, due)
	}
	return nil
}

// await returns on a signal, or at a time if that is not zero.
func await(ctx context.Context, signal <-chan struct{}, due time.Time) {
	var timeout <-chan time.Time
	if !due.IsZero() {
		timeout = time.After(time.Until(due))
	}
	select {
	case <-ctx.Done():
	case <-signal:
	case <-timeout:
	}
}

func (c *Controller) plan(ctx context.Context) (due time.Time, err error) {
	ctx, cancel := c.Lease.Fence(ctx)
	defer cancel()
	due, err = c.settleBudgets(ctx)
	world, resend, expiry := c.world()
	plan := task.Next(world)
	world.Ledger.Advise(plan.Advice)
	c.wake(plan.Wake)
	for _, t := range world.Active {
		if t.Status.Reason == v1alpha1.TaskAwaitingPeers {
			c.enqueue(t.Spec.Node)
		}
	}
	c.report(&plan)
	c.setUnbacked(plan.Withdraw)
	for _, t := range slices.Concat(resend, plan.Create) {
		if failure := c.create(ctx, t); failure != nil {
			return time.Time{}, errors.Join(err, failure)
		}
	}
	return earliest(due, plan.Due, expiry), err
}

// world also returns the creates to send again, and when the next one that is awaited is given up.
func (c *Controller) world() (world task.World, resend []*task.Task, expiry time.Time) {
	facts := c.Gate.Facts()
	world = task.World{
		Ledger: facts.Ledger(), Budgets: map[types.UID]*task.Budget{}, MayDeleteClaims: !c.Rights.Missing(deleteClaims),
		Work:          func(node *task.Node, rule *gate.Rule) string { return facts.Work(node.Name, rule) },
		WatchingSince: c.Gate.WatchingSince(), Now: time.Now(),
		Rules: c.Rules.Snapshot().Rules, Fleets: map[types.UID]task.Fleet{},
	}
	for _, rule := range world.Rules {
		world.Fleets[rule.UID] = c.fleet(rule)
		world.Budgets[rule.UID] = c.Budgets.Budget(rule)
		if !c.Sweeps.Done(rule) || facts.TaskProblem() != nil {
			continue
		}
		if c.pods.health() == nil {
			world.MayTest = append(world.MayTest, rule)
		}
		if facts.WorkProblem(rule) == nil && !c.Rights.Missing(writeCondition) {
			world.MayRequest = append(world.MayRequest, rule)
		}
	}
	world.Nodes = c.needs.all()
	// A task goes from created to the ledger, and its pod may outlast it. Read in this order, none is missed.
	c.mu.Lock()
	maps.DeleteFunc(c.created, func(_ string, sent creation) bool { return time.Since(sent.sentAt) >= requestLifetime })
	created := maps.Clone(c.created)
	c.mu.Unlock()
	world.Active = slices.DeleteFunc(world.Ledger.Active(), func(t *task.Task) bool { return created[t.Name].task != nil })
	for _, sent := range created {
		world.Active = append(world.Active, sent.task)
		expiry = earliest(expiry, sent.sentAt.Add(requestLifetime))
		if sent.unsure {
			resend = append(resend, sent.task)
		}
	}
	for _, pod := range c.pods.all() {
		if !pod.undeletable || slices.ContainsFunc(world.Ledger.OnNode(pod.Node), pod.Of) {
			world.Pods = append(world.Pods, pod.Pod)
		}
	}
	return world, resend, expiry
}

// fleet is empty for a rule without a repair.
func (c *Controller) fleet(rule *gate.Rule) (fleet task.Fleet) {
	if rule.Spec.Repair != nil {
		fleet = c.Counts.Summary(rule.UID).Counts.Fleet
		fleet.Proven = c.Gate.Proven(rule)
	}
	return fleet
}

func (c *Controller) create(ctx context.Context, t *task.Task) error {
	if !c.Lease.Held() {
		return lease.ErrNotHeld
	}
	whole := t.DeepCopy()
	if node := c.Gate.Node(t.Spec.Node); node != nil {
		whole.Spec.NodeLabels = node.Labels
	}
	c.mu.Lock()
	again := c.created[t.Name].unsure
	c.created[t.Name] = creation{task: t, sentAt: time.Now()}
	c.mu.Unlock()
	for _, side := range task.Sides(t) {
		if !again {
			c.overlaps.begin(side, c.needs.of(side.Spec.Node).TestOf(side))
		}
	}
	err := c.Client.ReadinessAPI().Post().Resource(v1alpha1.TaskResource).Param("fieldManager", v1alpha1.ControllerName).
		Body(whole).Do(ctx).Error()
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if sent, awaited := c.created[t.Name]; awaited && (again || nodewrite.OutcomeOf(err) == nodewrite.Unsure) {
		sent.unsure = true
		c.created[t.Name] = sent
	} else {
		delete(c.created, t.Name)
	}
	return fmt.Errorf("create task %s for node %s: %w", t.Name, t.Spec.Node, err)
}

// wake has nodes decided again, once for each piece of news.
func (c *Controller) wake(news map[string]string) {
	for node, what := range news {
		if c.woken[node] != what {
			c.Gate.Wake(node)
		}
	}
	c.woken = news
}

func (c *Controller) report(plan *task.Plan) {
	for _, rule := range c.Rules.Snapshot().Rules {
		for _, check := range rule.Spec.Checks {
			if queue := plan.Queues[task.CheckID{Rule: rule.UID, Check: check.Name}]; check.Test != nil {
				c.Metrics.SetTestQueue(rule.Name, check.Name, queue.Waiting, queue.Taken)
			}
		}
	}
	for node, spared := range plan.Spared {
		reason := v1alpha1.ReasonReplacementVetoed
		if spared.Repair {
			reason = v1alpha1.ReasonRepairDelayed
		}
		if verb := strings.ToLower(string(spared.Action)); c.spared[node] != spared {
			c.event(node, spared.NodeUID, reason, string(spared.Action),
				fmt.Sprintf("Rule '%s' does not %s this node: %s", spared.Rule, verb, spared.Why))
		}
	}
	// A node keeps its entry while its rule is swept, so that it gets no second event.
	for node, spared := range c.spared {
		if _, again := plan.Spared[node]; !again && c.needs.of(node) != nil {
			plan.Spared[node] = spared
		}
	}
	c.spared = plan.Spared
}

func (c *Controller) setUnbacked(nodes map[string][]v1alpha1.TaskAction) {
	undecided := func(rule *gate.Rule) bool {
		return rule.MakesRequests() && (!c.Sweeps.DoneOnce(rule) || c.Budgets.Budget(rule) == nil)
	}
	if slices.ContainsFunc(c.Rules.Snapshot().Rules, undecided) {
		nodes = nil
	}
	c.mu.Lock()
	before := c.unbacked
	c.unbacked = nodes
	c.mu.Unlock()
	for node, actions := range nodes {
		if !slices.Equal(before[node], actions) {
			c.enqueue(node)
		}
	}
}

// earliest takes a zero time for never.
func earliest(times ...time.Time) time.Time {
	times = slices.DeleteFunc(times, time.Time.IsZero)
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}
