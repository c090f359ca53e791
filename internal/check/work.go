package check

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

// workQuery is the one index of which nodes have work. Tests and requests share it.
type workQuery struct{}

func (workQuery) request(s *Store) request {
	return request{
		client:   s.client.CoreV1().RESTClient(),
		resource: corev1.SchemeGroupVersion.WithResource("pods"),
		fields:   s.onNode("spec.nodeName"),
	}
}

func (q workQuery) open(s *Store) *index[work.Pod] {
	listener := s.taskListener
	return newPodIndex(s, q, podIndexer[work.Traits, work.Pod]{
		reduce: work.TraitsOf,
		whole: func(name, node string, traits *work.Traits) *work.Pod {
			return &work.Pod{Name: name, Node: node, Traits: traits}
		},
		changed: func(x *index[work.Pod], node string, before, after *work.Pod) {
			if before == nil && listener != nil {
				listener.WorkArrived(after)
			}
			shows := func(pod *work.Pod) bool { return pod != nil && !pod.Hidden(x.get(node)) }
			if x.Health() == nil && (shows(before) || shows(after)) {
				s.nodeChanged(node)
			}
		},
	})
}

// WorkProblem says why it is not known which nodes are idle enough for a rule's requests, or is nil.
func (s *Store) WorkProblem(rule *gate.Rule) *gate.Problem {
	if rule.RequestsWaitFor() == v1alpha1.WaitForNothing {
		return nil
	}
	return indexOf(s, workQuery{}).problem()
}

// Work names the pods that keep a rule from a request for a node. It says nothing while there is a WorkProblem.
func (s *Store) Work(node string, rule *gate.Rule) string {
	if pods := indexOf(s, workQuery{}); pods != nil {
		return work.Describe(pods.get(node), rule.RequestsWaitFor(), rule)
	}
	return ""
}

// WorkProgress is the span in which the task listener has been told of all work that arrived. Its watch has every pod.
func (s *Store) WorkProgress() watchcache.Progress {
	if pods := indexOf(s, workQuery{}); pods != nil {
		return pods.Progress()
	}
	return watchcache.Progress{}
}

// WorkBehind says that a node's work is not as the watch has it, or that this cannot be found out.
func (s *Store) WorkBehind(ctx context.Context, rule *gate.Rule, node string) bool {
	return slices.ContainsFunc(indexesOf[work.Pod](s, rule), func(x *index[work.Pod]) bool {
		live := x.look(ctx, fields.OneTermEqualSelector("spec.nodeName", node).String())
		return live.err != nil || x.differs(live, node)
	})
}
