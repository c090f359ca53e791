package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// maxInterruptions of a run make a failed attempt.
const maxInterruptions = 3

// run is what the record says of one test on one node.
type run struct {
	DueAt, StartedAt       time.Time
	Attempt, Interruptions int
	Result                 string
}

const passed, failed = "passed", "failed"

func (r run) due() bool { return !r.DueAt.IsZero() && r.Result == "" }

func (e entry) awaitsTest() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(e.Tests)), func(r run) bool { return r.Result != passed })
}

func (r rule) tests() []v1alpha1.Check {
	return slices.DeleteFunc(slices.Clone(r.Spec.Checks), func(check v1alpha1.Check) bool { return check.Test == nil })
}

func (r rule) hasTest(name string) bool {
	return slices.ContainsFunc(r.tests(), func(check v1alpha1.Check) bool { return check.Name == name })
}

func (r rule) testFailed(n *node) bool {
	return !r.forgets(n) && slices.ContainsFunc(r.tests(), func(check v1alpha1.Check) bool {
		return n.record[r.UID].Tests[check.Name].Result == failed
	})
}

// test returns what a test check may find. While a run is due, only its own pod can make it pass.
func (v view) test(r rule, check v1alpha1.Check, n *node) outcomes {
	due := fail | unknown
	if v.atRest && !n.holds(r.UID) && v.hasTemplate(check.Test) {
		due = fail
	}
	run, recorded := n.record[r.UID].Tests[check.Name]
	switch {
	case r.forgets(n):
		return due
	case run.Result == "skipped":
		return pass
	case !r.spent(n) && run.Result != failed && strings.Contains(n.Annotations[v1alpha1.RecordAnnotation], "failedTests") && (!recorded || run.Result == passed):
		return due
	case run.Result != "":
		return passIf(run.Result == passed)
	case !recorded && !r.spent(n) && !r.joining(n, v.now) && !n.CreationTimestamp.Before(&r.CreationTimestamp):
		return due | pass
	case n.complete(r.UID):
		return pass
	case recorded && !v.atRest && v.podWas(r, check.Name, n, corev1.PodSucceeded):
		return due | pass
	case recorded, r.joining(n, v.now) && !n.record[r.UID].Waived:
		return due
	}
	return v.unrecordedTest(r, n, due)
}

// unrecordedTest is for a node in service, which is tested only if the rule adopts or takes over its taint, or
// shares it with an older rule that awaits a test.
func (v view) unrecordedTest(r rule, n *node, due outcomes) outcomes {
	own := n.record[r.UID]
	finds := n.has(r.taint()) && !n.holds(r.UID) && !own.Passed
	switch {
	case finds && len(n.owners(r.taint())) == 0:
		return due
	case finds && !v.atRest, r.joining(n, v.Decided) && !own.Waived:
		return due | pass // The owner may be leaving, or the node have been joining a moment ago.
	case own.Passed || own.Waived:
		return pass
	}
	return v.successorsTest(r, n, due)
}

// successorsTest is due where an older rule with the same taint awaits a test.
func (v view) successorsTest(r rule, n *node, due outcomes) outcomes {
	result := pass
	for uid, other := range n.record {
		switch {
		case uid == r.UID || !other.awaitsTest():
		case other.Taint == r.taint() && v.createdAt[uid].Before(r.CreationTimestamp.Time):
			return due
		case !v.atRest && (other.Taint == r.taint() || other.Taint == taint{}):
			result |= due // That rule may be missing or as old, or be kept from adding the same taint.
		}
	}
	return result
}

func (v view) hasTemplate(test *v1alpha1.TestCheck) bool {
	return v.store.Get(apiserver.PodTemplates, apiserver.Key(test.Namespace, test.PodTemplate)) != nil
}

// podWas says whether the manager may have seen a pod of the recorded run in one of these phases.
func (v view) podWas(r rule, check string, n *node, phases ...corev1.PodPhase) bool {
	// The record rounds its times up.
	dueAt := n.record[r.UID].Tests[check].DueAt.Add(-5 * time.Millisecond)
	// A task keeps the result when its pod is gone.
	found := states(v.unhurried(), apiserver.Pods, func(object *corev1.Pod) bool {
		pod := testPod{object}
		return pod.runs(r.UID, check) && pod.node() == n.UID && slices.Contains(phases, pod.Status.Phase) &&
			v.createdAt[pod.UID].After(dueAt)
	})
	return slices.ContainsFunc(found, func(pods []*corev1.Pod) bool { return len(pods) > 0 })
}

// checkRuns: a result needs a pod that earned it, and neither a result nor a due run is lost.
func (w write) checkRuns() error {
	for _, r := range w.rules {
		was, is := w.before.record[r.UID].Tests, w.after.record[r.UID].Tests
		for check, run := range is {
			if err := w.checkResult(r, check, was[check], run); err != nil {
				return err
			}
		}
		for check, run := range was {
			_, kept := is[check]
			lost := !kept || run.Result != "" && is[check].Result != run.Result
			if lost && !r.deleted && !r.some(func(r rule) bool { return w.mayForget(r, check, run) }) {
				return fmt.Errorf("rule %s forgot the run of %s: %+v", r.Name, check, run)
			}
		}
	}
	return nil
}

func (w write) mayForget(r rule, check string, run run) bool {
	ended := run.Result != passed && (!r.hasTest(check) || w.after.complete(r.UID))
	waived := run.due() && (w.after.record[r.UID].Waived || r.releasedByDeadline(w.before, w.now))
	voided := run.Result == failed || run.Result == passed && strings.Contains(w.before.Annotations[v1alpha1.RecordAnnotation], "failedTests")
	return voided || run.Result == "skipped" || ended || waived || r.DeletionTimestamp != nil || r.forgets(w.before)
}

func (w write) checkResult(r versions, check string, was, is run) error {
	switch {
	case is.Result == passed && was.Result != passed:
		w.Checked["tests passed"]++
		if !w.podWas(r.rule, check, w.before, corev1.PodSucceeded) {
			return fmt.Errorf("test %s of rule %s passed, but no pod of its run succeeded", check, r.Name)
		}
	case is.Result == failed && was.Result != failed, is.Attempt > max(1, was.Attempt):
		w.Checked["test attempts failed"]++
		ran := w.podWas(r.rule, check, w.before, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed)
		if !ran && was.Interruptions < maxInterruptions-1 {
			return fmt.Errorf("an attempt of test %s of rule %s failed, but no pod of it ran", check, r.Name)
		}
	}
	return nil
}
