package facts

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

type daemonSet struct {
	selector    string
	tolerations []corev1.Toleration
	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
}

func daemonSetName(check *v1alpha1.DaemonSetCheck) types.NamespacedName {
	return types.NamespacedName{Namespace: check.Namespace, Name: check.Name}
}

func (s *Store) daemonSetFeed(name types.NamespacedName) *feed[daemonSet] {
	q := query{s.client.AppsV1().RESTClient(), appsv1.SchemeGroupVersion.WithResource("daemonsets"), name.Namespace, "", fields.Set{"metadata.name": name.Name}}
	return newFeed(s, q, reduceDaemonSet, func(*daemonSet) []string { return []string{""} }, func(f *feed[daemonSet], _ *daemonSet) { s.feedChanged(&f.users) })
}

// reduceDaemonSet takes one that is being deleted for gone: it starts no more pods.
func reduceDaemonSet(d *appsv1.DaemonSet) *daemonSet {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil || d.DeletionTimestamp != nil {
		return nil
	}
	spec := d.Spec.Template.Spec
	return &daemonSet{selector.String(), spec.Tolerations, spec.NodeName, nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec})}
}

// only returns the feed's DaemonSet, or nil if it is missing or cannot be read.
func only(f *feed[daemonSet]) *daemonSet {
	if f.problem() != nil {
		return nil
	}
	if found := f.get(""); len(found) > 0 {
		return found[0]
	}
	return nil
}

// daemonPodQuery narrows the pods by the DaemonSet's selector. A Ready pod counts
// even while its DaemonSet is missing or cannot be read: then the last selector stays,
// or with none the owner reference alone picks the pods.
func daemonPodQuery(name types.NamespacedName, f *feed[daemonSet], earlier map[checkID]podQuery) (podQuery, bool) {
	query := podQuery{namespace: name.Namespace, daemonSet: name.Name}
	if d := only(f); d != nil {
		query.selector = d.selector
		return query, true
	}
	for _, last := range earlier {
		if last.namespace == query.namespace && last.daemonSet == query.daemonSet {
			return last, true
		}
	}
	p := f.problem()
	return query, p == nil || p.reason == v1alpha1.ReasonWatchForbidden
}

func (s *Store) daemonPods(rule *gate.Rule, check v1alpha1.Check) *feed[pod] {
	return s.pods[s.podQueries[idOf(rule, check)]]
}

func (s *Store) observeDaemonSet(rule *gate.Rule, check v1alpha1.Check, node *corev1.Node, now time.Time) gate.Observation {
	name := daemonSetName(check.DaemonSet)
	pods := s.daemonPods(rule, check)
	podProblem := pods.problem()
	var seen gate.Observation
	if podProblem == nil {
		if seen = observePods(pods, node, now, "no pod of DaemonSet "+name.String()+" is on the node"); seen.Outcome == gate.Pass {
			return seen
		}
	}
	if d := only(s.daemonSets[name]); d != nil && check.DaemonSet.IfEligible && !d.eligible(node) {
		return gate.Observation{Outcome: gate.Pass, Reason: "DaemonSet " + name.String() + " does not run on this node"}
	}
	if problem := cmp.Or(s.daemonSetProblem(rule, check), podProblem); problem != nil {
		unknown := problem.unknown()
		unknown.Due = seen.Due
		return unknown
	}
	return seen
}

func (s *Store) daemonSetProblem(rule *gate.Rule, check v1alpha1.Check) *problem {
	name := daemonSetName(check.DaemonSet)
	if problem := s.daemonSets[name].problem(); problem != nil {
		return problem
	}
	d := only(s.daemonSets[name])
	switch {
	case d == nil:
		return &problem{v1alpha1.ReasonDaemonSetNotFound, "DaemonSet " + name.String() + " does not exist", "create it, or correct its namespace and name in the rule"}
	case !Tolerates(d.tolerations, rule.NodeTaint()):
		return &problem{v1alpha1.ReasonTaintNotTolerated, fmt.Sprintf("DaemonSet %s does not tolerate the taint %s", name, rule.Taint),
			"add " + rule.Taint.Toleration() + " to its tolerations"}
	}
	return s.daemonPods(rule, check).problem()
}

func (d *daemonSet) eligible(node *corev1.Node) bool {
	// An affinity that does not parse matches no node for the DaemonSet controller either.
	matches, _ := d.affinity.Match(node)
	return matches && (d.nodeName == "" || d.nodeName == node.Name)
}

// Tolerates says whether a pod with these tolerations can start on a node with the taint.
func Tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectPreferNoSchedule || corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true)
}
