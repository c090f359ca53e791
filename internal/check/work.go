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

// open keeps only each pod's name and a pointer to its traits. A work.Pod is made when it is asked for.
func (q workQuery) open(s *Store) *index[work.Pod] {
	listener := s.taskListener
	x := &index[work.Pod]{request: q.request(s)}
	watched := newCache(s, q, watchcache.Config[*corev1.Pod, work.Traits]{
		Reduce: work.TraitsOf,
		Group:  func(pod *corev1.Pod) string { return pod.Spec.NodeName },
		OnChange: func(key string, before, after *work.Traits) {
			if before == nil && listener != nil {
				listener.WorkArrived(workUnder(key, after))
			}
			shows := func(traits *work.Traits) bool {
				pod := workUnder(key, traits)
				return traits != nil && !pod.Hidden(x.get(pod.Node))
			}
			if node, _ := watchcache.SplitKey(key); x.Health() == nil && (shows(before) || shows(after)) {
				s.nodeChanged(node)
			}
		},
	})
	x.runner = watched
	x.get = func(node string) (pods []*work.Pod) {
		watched.InGroup(node, func(name string, traits *work.Traits) {
			pods = append(pods, &work.Pod{Name: name, Node: node, Traits: traits})
		})
		return pods
	}
	x.read = func(ctx context.Context, fieldSelector string) (pods []*work.Pod, err error) {
		err = watched.Read(ctx, fieldSelector, func(key string, traits *work.Traits) {
			pods = append(pods, workUnder(key, traits))
		})
		return pods, err
	}
	return x
}

func workUnder(key string, traits *work.Traits) *work.Pod {
	node, name := watchcache.SplitKey(key)
	return &work.Pod{Name: name, Node: node, Traits: traits}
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
