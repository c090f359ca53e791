package check

import (
	"path"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/intern"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// inheritedPodWait is how long the kubelet of a node that was created again gets to
// correct the status of the pods that it inherits.
const inheritedPodWait = 30 * time.Second

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return podsKind{c.Pods}, c.Pods != nil })
}

// podsKind passes when any matching pod on the node is Ready.
type podsKind struct{ spec *v1alpha1.PodsCheck }

func (k podsKind) Wanted() string {
	return "a Ready pod in namespace " + k.spec.Namespace + " with labels " + describeLabels(k.spec.Selector)
}

func (k podsKind) NextStep(node string) Step {
	advice := "Find out why the node has no Ready pod with labels " + describeLabels(k.spec.Selector) + ":"
	return Step{advice, PodsCommand(k.spec.Namespace, node)}
}

func (k podsKind) WaitsFor(agent Agent) bool {
	return k.spec.Namespace == agent.Namespace && selects(k.spec.Selector, agent.PodLabels)
}

func describeLabels(source v1alpha1.LabelSelector) string {
	selector, err := source.Parse()
	if err != nil {
		return "that are invalid"
	}
	return selector.String()
}

func selects(source v1alpha1.LabelSelector, set labels.Set) bool {
	selector, err := source.Parse()
	return err == nil && selector.Matches(set)
}

func (k podsKind) bind(b *binder) evaluator {
	selector, err := k.spec.Selector.Parse()
	if err != nil {
		return badSelector{err}
	}
	q := podQuery{namespace: k.spec.Namespace, selector: selector.String()}
	return podsEvaluator{
		pods: need(b, q),
		none: "no pod in namespace " + q.namespace + " with labels " + q.selector + " is on the node",
	}
}

type podsEvaluator struct {
	pods *index[pod]
	// daemonSet, if set, leaves out the pods of other DaemonSets.
	daemonSet string
	// none is the reason for a node without a pod.
	none string
}

func (e podsEvaluator) problem() *gate.Problem { return e.pods.problem() }

// observe reports the node's most promising pod.
func (e podsEvaluator) observe(subject *gate.Subject) gate.Observation {
	if problem := e.problem(); problem != nil {
		return unknown(problem.Cause)
	}
	var best *pod
	var alike []gate.PodID
	bestState := podAbsent
	for _, p := range e.pods.get(subject.Node.Name) {
		if p.daemonSet != "" && p.daemonSet != e.daemonSet {
			continue
		}
		state := p.state(subject)
		switch {
		case state > bestState:
			alike = append(alike[:0], p.id)
		case state == bestState:
			alike = append(alike, p.id)
		}
		// Ties go by name, so that the reason does not depend on the order of events.
		winsTie := best != nil && state == bestState && p.name < best.name
		if state > bestState || winsTie {
			best, bestState = p, state
		}
	}
	seen := failed(e.none)
	if best != nil {
		seen = best.describe(bestState, subject)
	}
	// A quarantine tells a crash from a roll-out by whether it is the same pod that stops being Ready.
	if bestState == podAbsent || bestState == podTerminating {
		seen.Excuse = gate.ExcuseAgentReplaced
	} else {
		seen.Pods = alike
	}
	return seen
}

type pod struct {
	name string
	*podFacts
}

type podFacts struct {
	id gate.PodID
	// daemonSet is set where the pods of several share an index.
	daemonSet          string
	owner              nodeOwner
	created            int64
	ready, terminating bool
	// orphan is a pod that its DaemonSet would adopt.
	orphan bool
	// trouble is nil for a Ready pod.
	trouble *podTrouble
}

// podState orders pods, from the one that says least for the node to the one that passes.
type podState int

const (
	podAbsent podState = iota
	podOrphan
	podTerminating
	podNotReady
	podInherited
	podReady
)

func (p *pod) state(subject *gate.Subject) podState {
	node := subject.Node
	switch {
	case p.owner.former(node):
		return podAbsent
	case p.orphan:
		return podOrphan
	case p.terminating:
		return podTerminating
	case !p.ready:
		return podNotReady
	case p.created < node.CreationTimestamp.Unix() && subject.Now.Before(inheritedPodsCount(node)):
		return podInherited
	}
	return podReady
}

func inheritedPodsCount(node *corev1.Node) time.Time {
	return node.CreationTimestamp.Add(inheritedPodWait)
}

func (p *pod) describe(state podState, subject *gate.Subject) gate.Observation {
	switch state {
	case podOrphan:
		const words = " is Ready, but its DaemonSet has not adopted it"
		seen := unknown("pod " + p.name + words)
		seen.Cause = unknown("the pod" + words).Reason
		return seen
	case podTerminating:
		return p.fails("is terminating")
	case podNotReady:
		words, due := p.trouble.at(subject.Now)
		seen := p.fails(words)
		seen.Due, seen.FailingPod = due, &p.trouble.FailingPod
		if p.trouble.heartbeatLost {
			seen.Excuse = gate.ExcuseHeartbeatLost
		}
		return seen
	case podInherited:
		seen := p.fails("is older than the node")
		seen.Due = inheritedPodsCount(subject.Node)
		seen.Reason += ", so its status is not trusted until " + text.Moment(seen.Due)
		return seen
	}
	return passed("pod " + p.name + " is Ready")
}

func (p *pod) fails(words string) gate.Observation {
	return gate.Observation{Outcome: gate.Fail, Reason: "pod " + p.name + " " + words, Cause: "the pod " + words}
}

// anyDaemonSet in a podQuery keeps the pods of all DaemonSets.
const anyDaemonSet = "*"

type podQuery struct {
	namespace, selector string
	// daemonSet, if set, keeps only the pods of the DaemonSet of that name, and Ready orphans.
	daemonSet string
}

func (q podQuery) request(s *Store) request {
	return request{
		client:    s.client.CoreV1().RESTClient(),
		resource:  corev1.SchemeGroupVersion.WithResource("pods"),
		namespace: q.namespace,
		labels:    q.selector,
		fields:    s.onNode("spec.nodeName"),
	}
}

func (q podQuery) open(s *Store) *index[pod] {
	return newPodIndex(s, q, podIndexer[podFacts, pod]{
		reduce: q.reduce,
		whole:  func(name, _ string, facts *podFacts) *pod { return &pod{path.Base(name), facts} },
		changed: func(x *index[pod], node string, before, after *pod) {
			if x.Health() == nil && !reflect.DeepEqual(before, after) {
				s.nodeChanged(node)
			}
		},
	})
}

func (q podQuery) reduce(p *corev1.Pod) *podFacts {
	controller := metav1.GetControllerOfNoCopy(p)
	ofDaemonSet := controller != nil && controller.Kind == "DaemonSet"
	own := ofDaemonSet && (controller.Name == q.daemonSet || q.daemonSet == anyDaemonSet)
	// Between a delete with --cascade=orphan and their adoption, healthy pods have no
	// controller. Without the DaemonSet's selector they cannot be told from other pods.
	adoptable := q.daemonSet != "" && q.selector != "" && controller == nil && p.DeletionTimestamp == nil
	orphan := adoptable && PodReady(p)
	wanted := q.daemonSet == "" || own || orphan
	if p.Spec.NodeName == "" || !wanted {
		return nil
	}
	reduced := &podFacts{
		owner: nodeOwnerOf(p), created: p.CreationTimestamp.Unix(),
		ready: PodReady(p), terminating: p.DeletionTimestamp != nil, orphan: orphan, id: gate.NewPodID(p.UID),
	}
	if !reduced.ready {
		reduced.trouble = troubleOf(p)
	}
	if q.daemonSet == anyDaemonSet {
		reduced.daemonSet = intern.String(controller.Name)
	}
	return reduced
}

// PodReady says that a pod is Ready and has not ended.
func PodReady(p *corev1.Pod) bool {
	ended := p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	return !ended && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
