package model

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// The wait after an unknown result grows fourfold with each one.
const firstBackOff, longestBackOff = 2 * time.Second, 5 * time.Minute

type task = v1alpha1.NodeReadinessTask

func (m *Model) tasks(matters func(*task) bool) (tasks []*task) {
	for _, object := range m.store.List(apiserver.Tasks) {
		if t := object.(*task); matters(t) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// runsOfTask has more than one if a pod was deleted before the manager saw it run.
func (m *Model) runsOfTask(t *task) []*run {
	return slices.DeleteFunc(slices.Clone(m.runs[t.Spec.NodeUID]), func(r *run) bool { return r.name != t.Name })
}

func (m *Model) observeTask(change apiserver.Change) {
	if change.After == nil && change.By == nil {
		for _, r := range m.runsOfTask(change.Before.(*task)) {
			r.orphaned = true
		}
	}
}

// checkTaskWrite: a test's task ends as its pod did, and then stays as it is. So the model may go by finished tasks
// for what the manager has learned.
func (v view) checkTaskWrite(change apiserver.Change) error {
	before, _ := change.Before.(*task)
	t, exists := change.After.(*task)
	switch {
	case !exists && !before.Status.Phase.Finished() && v.store.RestoredAt().IsZero():
		return fmt.Errorf("task %s was deleted before it had ended", before.Name)
	case exists && before != nil && before.Status.Phase.Finished():
		return fmt.Errorf("task %s was changed after it had ended", t.Name)
	case !exists || t.Spec.Test == nil || !t.Status.Phase.Finished():
		return nil
	}
	runs := v.runsOfTask(t)
	for _, r := range runs {
		r.judgedAt = v.now
	}
	if err := v.checkResult(t, runs); err != nil {
		return fmt.Errorf("task %s on %s is %s (%s), but %w", t.Name, t.Spec.Node, t.Status.Phase, t.Status.Result, err)
	}
	return nil
}

func (v view) checkResult(t *task, runs []*run) error {
	switch t.Status.Phase {
	case v1alpha1.TaskSucceeded:
		v.Checked["tests passed"]++
		if !slices.ContainsFunc(runs, func(r *run) bool { return r.succeeded }) {
			return errors.New("no pod of it has succeeded")
		}
	case v1alpha1.TaskFailed:
		v.Checked["test attempts failed"]++
		fails := v.failedByItself
		if t.Status.Reason == v1alpha1.TaskInterrupted {
			fails = v.mayHaveFailed
		}
		if !slices.ContainsFunc(runs, fails) {
			return errors.New("no pod of it has failed by the node's fault")
		}
	default:
		v.Checked["tests with no result"]++
		if t.Status.Reason == v1alpha1.TaskPodNotStarting && len(runs) == 1 && v.surelyUnstartable(t, runs[0]) {
			return errors.New("its pod spec has passed elsewhere, so a pod that cannot start is a failed attempt")
		}
	}
	return nil
}

func (v view) surelyUnstartable(t *task, r *run) bool {
	known := func(pass *task) bool {
		return pass.Status.Phase == v1alpha1.TaskSucceeded && pass.Spec.Test != nil &&
			pass.Spec.Test.PodSpec == t.Spec.Test.PodSpec && pass.Status.FinishedAt.Time.Before(v.oldest())
	}
	return r.unstartable && r.endedAt.Before(r.createdAt.Add(leastTimeout)) && len(v.tasks(known)) > 0 &&
		r.createdAt.Sub(v.Since(apiserver.Pods)) < leastTimeout && v.now.Sub(t.CreationTimestamp.Time) < leastTimeout
}

// testTasks returns those of one test on one node that were created from a moment on.
func (m *Model) testTasks(r rule, n *node, check int, since time.Time) []*task {
	return m.tasks(func(t *task) bool {
		ours := t.Spec.NodeUID == n.UID && t.Spec.RuleUID == r.UID && t.Spec.Check == TestNames[check]
		return ours && t.Spec.Test != nil && !t.CreationTimestamp.Time.Before(since)
	})
}

// resultIsIn says that the manager has learned of enough failed runs under the present pod spec to have a result.
func (v view) resultIsIn(r rule, n *node, check int, dueAt time.Time) bool {
	return remember(v, question{fmt.Sprint("result since ", dueAt.UnixNano()), r, n}, func() bool {
		failures := 0
		for _, t := range v.testTasks(r, n, check, dueAt.Truncate(time.Second)) {
			counts := func(run *run) bool { return run.podSpec == v.podSpecs()[0] && !run.createdAt.Before(dueAt) }
			ofThisRun := dueAt.Sub(t.Spec.Test.DueAt.Time) < time.Second
			if t.Status.Phase == v1alpha1.TaskFailed && ofThisRun && slices.ContainsFunc(v.runsOfTask(t), counts) {
				failures++
			}
		}
		// An edit of retries counts from the next attempt.
		return !slices.ContainsFunc(v.ruleHistory[r.UID], func(r *ruleVersion) bool { return failures < r.attempts() })
	})
}

// mayBackOff says that the wait after runs with no result may not be over.
func (v view) mayBackOff(r rule, n *node, check int, dueAt time.Time) bool {
	return slices.ContainsFunc(v.testTasks(r, n, check, dueAt.Truncate(time.Second)), func(t *task) bool {
		earlierRuns := min(t.Spec.Test.Restarts, 10)
		wait := min(firstBackOff<<(2*earlierRuns), longestBackOff)
		return t.Status.Phase == v1alpha1.TaskCanceled && v.now.Sub(t.Status.FinishedAt.Time) <= wait
	})
}

// checkTasksLeft: no task is active without a need.
func (s rest) checkTasksLeft() error {
	for _, t := range s.tasks(func(t *task) bool { return !t.Status.Phase.Finished() && t.Spec.Node != s.unwritable }) {
		needs := func(o option) bool { return o.asksForReplacement() }
		if t.Spec.Test != nil {
			needs = s.runsTest(slices.Index(TestNames[:], t.Spec.Check), s.node(s.store.Get(apiserver.Nodes, t.Spec.Node)))
		}
		if !s.found[t.Spec.NodeUID].of(t.Spec.RuleUID).some(needs) {
			return fmt.Errorf("task %s on %s is %s, and no rule needs it", t.Name, t.Spec.Node, t.Status.Phase)
		}
	}
	return nil
}
