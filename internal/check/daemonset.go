package check

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return daemonSetKind{c.DaemonSet}, c.DaemonSet != nil })
}

// daemonSetKind passes when the node has a Ready pod of one named DaemonSet.
type daemonSetKind struct{ spec *v1alpha1.DaemonSetCheck }

func (k daemonSetKind) name() types.NamespacedName {
	return types.NamespacedName{Namespace: k.spec.Namespace, Name: k.spec.Name}
}

func (k daemonSetKind) Wanted() string {
	wanted := "a Ready pod of DaemonSet " + k.name().String()
	if k.spec.IfEligible {
		wanted += ", if it runs on this node"
	}
	return wanted
}

func (k daemonSetKind) NextStep(node string) Step {
	return Step{"Find out why the node has no Ready pod of " + k.spec.Name + ":", PodsCommand(k.spec.Namespace, node)}
}

func (k daemonSetKind) WaitsFor(agent Agent) bool {
	return k.spec.Namespace == agent.Namespace && k.spec.Name == agent.Name
}

func (k daemonSetKind) bind(b *binder) evaluator {
	e := daemonSetEvaluator{daemonSetKind: k, rule: b.rule}
	e.daemonSets = need(b, daemonSetQuery{namespace: k.spec.Namespace, name: k.spec.Name})
	var pods *index[pod]
	if q, known := e.podQuery(b); known {
		pods = need(b, q)
	}
	e.pods = podsOfDaemonSet(k.name(), pods)
	return e
}

func podsOfDaemonSet(name types.NamespacedName, pods *index[pod]) podsEvaluator {
	return podsEvaluator{pods: pods, daemonSet: name.Name, none: "no pod of DaemonSet " + name.String() + " is on the node"}
}

type daemonSetEvaluator struct {
	daemonSetKind
	rule       *gate.Rule
	daemonSets *index[daemonSet]
	pods       podsEvaluator
}

// daemonSet is nil if it is missing or cannot be read.
func (e daemonSetEvaluator) daemonSet() *daemonSet {
	if e.daemonSets.problem() != nil {
		return nil
	}
	if found := e.daemonSets.get(everything); len(found) > 0 {
		return found[0]
	}
	return nil
}

// podQuery narrows the pods by the DaemonSet's selector. A Ready pod counts even while
// its DaemonSet is missing or cannot be read: then the last selector stays, or with none
// the owner reference alone picks the pods, from one watch of the namespace for all such checks.
func (e daemonSetEvaluator) podQuery(b *binder) (q podQuery, known bool) {
	if d := e.daemonSet(); d != nil {
		return d.podQuery(), true
	}
	for key := range b.store.watches {
		last, isPods := key.(podQuery)
		if isPods && last.namespace == e.spec.Namespace && last.daemonSet == e.spec.Name {
			return last, true
		}
	}
	q = podQuery{namespace: e.spec.Namespace, daemonSet: anyDaemonSet}
	problem := e.daemonSets.problem()
	return q, problem == nil || problem.Reason == v1alpha1.ReasonWatchForbidden || b.store.watches[q] != nil
}

func (e daemonSetEvaluator) observe(subject *gate.Subject) gate.Observation {
	seen := e.pods.observe(subject)
	if seen.Outcome == gate.Pass {
		return seen
	}
	if d := e.daemonSet(); d != nil && e.spec.IfEligible && !d.eligible(subject.Node) {
		return passed("DaemonSet " + e.name().String() + " does not run on this node")
	}
	if problem := e.problem(); problem != nil {
		due := seen.Due
		seen = unknown(problem.Cause)
		seen.Due = due
		return seen
	}
	d := e.daemonSet()
	if d == nil || len(e.pods.pods.get(subject.Node.Name)) > 0 {
		return seen
	}
	// A joining node that the pod cannot reach is held all the same, but is not at fault, and so is not replaced.
	if taint := d.keptAwayBy(subject.Node); taint != nil && subject.Joining {
		seen = unknown(fmt.Sprintf("DaemonSet %s does not tolerate the node's taint %s", e.name(), record.IDOf(*taint)))
	}
	if d.eligible(subject.Node) {
		seen.Problem = d.lockedOut(subject.Node)
	}
	return seen
}

// keptAwayBy returns a taint of another rule, or of the pool, that keeps the DaemonSet's pod off a node, or nil.
func (d *daemonSet) keptAwayBy(node *corev1.Node) *corev1.Taint {
	for _, taint := range node.Spec.Taints {
		if (record.IDOf(taint).Permitted() || Lasting(taint)) && !d.tolerates(taint) {
			return &taint
		}
	}
	return nil
}

func (e daemonSetEvaluator) problem() *gate.Problem {
	if problem := e.daemonSets.problem(); problem != nil {
		return problem
	}
	d := e.daemonSet()
	switch {
	case d == nil:
		return &gate.Problem{
			Reason: v1alpha1.ReasonDaemonSetNotFound,
			Cause:  "DaemonSet " + e.name().String() + " does not exist",
			Fix:    "create it, or correct its namespace and name in the rule",
		}
	case !Tolerates(d.tolerations, e.rule.NodeTaint()):
		return d.notTolerated(e.rule.Taint)
	}
	return e.pods.problem()
}

type daemonSet struct {
	name        types.NamespacedName
	created     int64
	selector    string
	tolerations []corev1.Toleration
	hostNetwork bool
	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
}

func (d *daemonSet) compare(other *daemonSet) int {
	return cmp.Or(cmp.Compare(d.name.Namespace, other.name.Namespace), cmp.Compare(d.name.Name, other.name.Name))
}

func (d *daemonSet) podQuery() podQuery {
	return podQuery{namespace: d.name.Namespace, selector: d.selector, daemonSet: d.name.Name}
}

func (d *daemonSet) eligible(node *corev1.Node) bool {
	// An affinity that does not parse matches no node for the DaemonSet controller either.
	matches, _ := d.affinity.Match(node)
	return matches && (d.nodeName == "" || d.nodeName == node.Name)
}

// daemonSetQuery is not narrowed by a field that is empty.
type daemonSetQuery struct{ namespace, name, selector string }

func (q daemonSetQuery) request(s *Store) request {
	r := request{
		client:    s.client.AppsV1().RESTClient(),
		resource:  appsv1.SchemeGroupVersion.WithResource("daemonsets"),
		namespace: q.namespace,
		labels:    q.selector,
	}
	if q.name != "" {
		r.fields = fields.Set{"metadata.name": q.name}
	}
	return r
}

func (q daemonSetQuery) open(s *Store) *index[daemonSet] {
	return newIndex(s, q, indexer[*appsv1.DaemonSet, daemonSet]{
		reduce:  reduceDaemonSet,
		keys:    underOneKey[daemonSet],
		changed: func(*index[daemonSet], *daemonSet) { s.rulesChanged(q) },
	})
}

// reduceDaemonSet takes one that is being deleted for gone: it starts no more pods.
func reduceDaemonSet(d *appsv1.DaemonSet) *daemonSet {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil || d.DeletionTimestamp != nil {
		return nil
	}
	spec := d.Spec.Template.Spec
	return &daemonSet{
		name:        types.NamespacedName{Namespace: d.Namespace, Name: d.Name},
		created:     d.CreationTimestamp.Unix(),
		selector:    selector.String(),
		tolerations: spec.Tolerations,
		hostNetwork: spec.HostNetwork,
		nodeName:    spec.NodeName,
		affinity:    nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec}),
	}
}
