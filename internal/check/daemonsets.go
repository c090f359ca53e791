package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	// newDaemonSetWait is how long a new DaemonSet gets to start its pods on nodes in service.
	newDaemonSetWait = 10 * time.Minute
	// labelWait is how long a new node may lack the labels that its DaemonSets select.
	labelWait = 5 * time.Minute
	// namedDaemonSets is how many DaemonSets a reason names.
	namedDaemonSets = 10
	// describedPods is how many of their pods it gives the cause for.
	describedPods = 3
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return daemonSetsKind{c.DaemonSets}, c.DaemonSets != nil })
}

// daemonSetsKind passes when every matching DaemonSet that is eligible for the node has a Ready pod there.
type daemonSetsKind struct{ spec *v1alpha1.DaemonSetsCheck }

// which ends a sentence about the matching DaemonSets.
func (k daemonSetsKind) which() string {
	which := "with labels " + describeLabels(k.spec.Selector)
	if len(k.spec.Namespaces) > 0 {
		which += " in namespace " + strings.Join(k.spec.Namespaces, " or ")
	}
	return which
}

func (k daemonSetsKind) Wanted() string {
	return "a Ready pod of each DaemonSet " + k.which() + " that runs on this node"
}

func (k daemonSetsKind) NextStep(node string) Step {
	return Step{
		"Look at the pods of the DaemonSets " + k.which() + ", and check that each tolerates the node's taints:",
		PodsCommand("", node),
	}
}

func (k daemonSetsKind) WaitsFor(agent Agent) bool {
	inScope := len(k.spec.Namespaces) == 0 || slices.Contains(k.spec.Namespaces, agent.Namespace)
	return inScope && selects(k.spec.Selector, agent.Labels)
}

// bind asks for one watch of DaemonSets in each namespace, or one in all, and for one
// watch of pods for each DaemonSet. So the pods of other workloads are never read.
func (k daemonSetsKind) bind(b *binder) evaluator {
	selector, err := k.spec.Selector.Parse()
	if err != nil {
		return badSelector{err}
	}
	namespaces := k.spec.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	e := daemonSetsEvaluator{which: k.which(), taint: b.rule.NodeTaint(), pods: map[podQuery]podsEvaluator{}}
	for _, namespace := range namespaces {
		daemonSets := need(b, daemonSetQuery{namespace: namespace, selector: selector.String()})
		e.daemonSets = append(e.daemonSets, daemonSets)
		if daemonSets == nil {
			continue
		}
		for _, d := range daemonSets.get(everything) {
			e.pods[d.podQuery()] = podsOfDaemonSet(d.name, need(b, d.podQuery()))
		}
	}
	return e
}

type daemonSetsEvaluator struct {
	which      string
	taint      corev1.Taint
	daemonSets []*index[daemonSet]
	// pods lacks a DaemonSet that has appeared since bind. The zero value answers unknown.
	pods map[podQuery]podsEvaluator
}

// matching returns the DaemonSets as they are now, by name, or why there are none to go by.
func (e daemonSetsEvaluator) matching() ([]*daemonSet, *gate.Problem) {
	var all []*daemonSet
	for _, daemonSets := range e.daemonSets {
		if problem := daemonSets.problem(); problem != nil {
			return nil, problem
		}
		all = append(all, daemonSets.get(everything)...)
	}
	if len(all) == 0 {
		return nil, &gate.Problem{
			Reason: v1alpha1.ReasonDaemonSetNotFound,
			Cause:  "there is no DaemonSet " + e.which,
			Fix:    "label a DaemonSet itself, not only its pods, or correct the selector and namespaces in the rule",
		}
	}
	slices.SortFunc(all, (*daemonSet).compare)
	return all, nil
}

func (e daemonSetsEvaluator) problem() *gate.Problem {
	all, problem := e.matching()
	for i := 0; problem == nil && i < len(all); i++ {
		problem = e.pods[all[i].podQuery()].problem()
	}
	return problem
}

// absentee is an eligible DaemonSet that has no Ready pod on the node, with what its pods show.
type absentee struct {
	*daemonSet
	seen gate.Observation
}

func (e daemonSetsEvaluator) observe(subject *gate.Subject) gate.Observation {
	all, problem := e.matching()
	if problem != nil {
		return unknown(problem.Cause)
	}
	eligible := slices.DeleteFunc(all, func(d *daemonSet) bool { return !d.eligible(subject.Node) })
	if len(eligible) == 0 {
		return e.noneRuns(subject)
	}
	var missing []absentee
	var ready []gate.PodID
	for _, d := range eligible {
		if seen := e.pods[d.podQuery()].observe(subject); seen.Outcome == gate.Pass {
			ready = append(ready, seen.Pods...)
		} else {
			missing = append(missing, absentee{d, seen})
		}
	}
	if len(missing) > 0 {
		return e.judge(missing, subject)
	}
	seen := passed(fmt.Sprintf("%d of %d DaemonSets have a Ready pod", len(eligible), len(eligible)))
	seen.Pods = ready
	return seen
}

// noneRuns is a problem once the node has had time to get its labels.
func (e daemonSetsEvaluator) noneRuns(subject *gate.Subject) gate.Observation {
	seen := unknown("no DaemonSet " + e.which + " runs on this node")
	if labelled := subject.Node.CreationTimestamp.Add(labelWait); subject.Joining && subject.Now.Before(labelled) {
		seen.Due = labelled
		return seen
	}
	seen.Problem = &gate.Problem{
		Reason: v1alpha1.ReasonDaemonSetNotFound,
		Cause:  "no DaemonSet " + e.which + " runs",
		Fix:    "label one that runs there, or leave those nodes out of the rule's nodeSelector",
	}
	return seen
}

// problemOf returns what keeps one of the DaemonSets off a node for good, or nil.
func (e daemonSetsEvaluator) problemOf(failing []absentee, node *corev1.Node) *gate.Problem {
	for _, a := range failing {
		if !a.tolerates(e.taint) {
			return a.notTolerated(record.IDOf(e.taint))
		}
		if problem := a.lockedOut(node); problem != nil {
			return problem
		}
	}
	return nil
}

func (e daemonSetsEvaluator) judge(missing []absentee, subject *gate.Subject) gate.Observation {
	// A pod that cannot be seen, or that waits for its adoption, hides no failure of another DaemonSet.
	failing := slices.DeleteFunc(slices.Clone(missing), func(a absentee) bool { return a.seen.Outcome != gate.Fail })
	seen := missing[0].seen
	if len(failing) > 0 {
		seen = failedFor(failing)
	}
	for _, a := range failing {
		if cause, until := e.excuse(a.daemonSet, subject); cause != "" {
			excuse := "; " + unknown(cause).Reason
			seen = gate.Observation{
				Outcome: gate.Unknown, Reason: seen.Reason + excuse, Cause: seen.Cause + excuse,
				FailingPod: seen.FailingPod, Due: until, Problem: e.problemOf(failing, subject.Node),
			}
			break
		}
	}
	for _, a := range failing {
		if due := a.seen.Due; !due.IsZero() && (seen.Due.IsZero() || due.Before(seen.Due)) {
			seen.Due = due
		}
	}
	return seen
}

// failedFor lets no roll-out of one DaemonSet excuse the crash of another.
func failedFor(failing []absentee) gate.Observation {
	seen := failed("no Ready pod of " + nameDaemonSets(failing))
	seen.Cause = seen.Reason
	described := 0
	for _, a := range failing {
		seen.Pods = append(seen.Pods, a.seen.Pods...)
		if a.seen.FailingPod != nil && described < describedPods {
			described++
			seen.Reason += "; " + a.seen.Reason
			seen.Cause += "; " + a.name.Name + ": " + a.seen.Cause
			seen.FailingPod = cmp.Or(seen.FailingPod, a.seen.FailingPod)
		}
	}
	switch {
	case len(seen.Pods) == 0:
		seen.Excuse = gate.ExcuseAgentReplaced
	case !slices.ContainsFunc(failing, func(a absentee) bool { return a.seen.Excuse == gate.NoExcuse }):
		seen.Excuse = gate.ExcuseHeartbeatLost
	}
	return seen
}

// excuse says why a DaemonSet's missing pod is not the node's fault, if it is not, and until when.
func (e daemonSetsEvaluator) excuse(d *daemonSet, subject *gate.Subject) (cause string, until time.Time) {
	// The rule's own taint counts before it is added: it would keep the pod away for good.
	for _, taint := range append([]corev1.Taint{e.taint}, subject.Node.Spec.Taints...) {
		if !d.tolerates(taint) {
			return fmt.Sprintf("%s does not tolerate the taint %s", d.name, record.IDOf(taint)), time.Time{}
		}
	}
	until = time.Unix(d.created, 0).Add(newDaemonSetWait)
	if !subject.Joining && subject.Now.Before(until) {
		return fmt.Sprintf("%s is new, and has until %s to start its pods", d.name, text.Moment(until)), until
	}
	return "", time.Time{}
}

func nameDaemonSets(missing []absentee) string {
	var names []string
	for _, a := range missing[:min(len(missing), namedDaemonSets)] {
		names = append(names, a.name.String())
	}
	switch {
	case len(missing) == 1:
		return "DaemonSet " + names[0]
	case len(missing) > len(names):
		return fmt.Sprintf("DaemonSets %s and %d more", strings.Join(names, ", "), len(missing)-len(names))
	}
	return "DaemonSets " + strings.Join(names, ", ")
}
