//go:build e2e && linux

package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// change is one write of a Node or a Pod.
type change struct {
	object  client.Object
	deleted bool
	// revision is etcd's, so it orders the changes of both kinds.
	revision uint64
	seen     time.Time
}

// history holds every change since the cluster started, by pool. An informer would not do: it may skip changes.
var history = struct {
	sync.Mutex
	changes map[string][]change
	err     error
}{changes: map[string][]change{}}

func recordHistory(ctx context.Context) error {
	core := cluster.Clientset.CoreV1()
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods, err := core.Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if err := follow(ctx, nodes.ResourceVersion, core.Nodes().Watch); err != nil {
		return err
	}
	return follow(ctx, pods.ResourceVersion, core.Pods("").Watch)
}

func follow(ctx context.Context, version string, start cache.WatchFuncWithContext) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{WatchFuncWithContext: start})
	if err != nil {
		return err
	}
	go func() {
		for event := range watcher.ResultChan() {
			history.Lock()
			history.err = cmp.Or(history.err, record(event))
			history.Unlock()
		}
	}()
	return nil
}

func record(event watch.Event) error {
	var poolName string
	switch object := event.Object.(type) {
	case *corev1.Node:
		poolName = object.Labels[poolLabel]
	case *corev1.Pod:
		poolName = cmp.Or(object.Labels[poolLabel], object.Namespace)
	default:
		return fmt.Errorf("the history has a gap: %v", object)
	}
	object := event.Object.(client.Object)
	revision, err := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	history.changes[poolName] = append(history.changes[poolName],
		change{object: object, deleted: event.Type == watch.Deleted, revision: revision, seen: time.Now()})
	return err
}

// changesOf returns a pool's changes so far, in the order in which they were stored.
func changesOf(poolName string) ([]change, error) {
	history.Lock()
	defer history.Unlock()
	changes := history.changes[poolName]
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	return slices.Clone(changes), history.err
}

// state is a pool's nodes and pods at one moment, by name.
type state struct {
	nodes map[string]*corev1.Node
	pods  map[string]*corev1.Pod
}

func replay(changes []change) state {
	s := state{nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}}
	for _, c := range changes {
		s.apply(c)
	}
	return s
}

func (s state) apply(c change) {
	switch object := c.object.(type) {
	case *corev1.Node:
		s.nodes[object.Name] = object
		if c.deleted {
			delete(s.nodes, object.Name)
		}
	case *corev1.Pod:
		s.pods[object.Name] = object
		if c.deleted {
			delete(s.pods, object.Name)
		}
	}
}

// podsOn returns the pods on a node that an owner of the given kind made.
func (s state) podsOn(node, ownerKind string) (pods []*corev1.Pod) {
	for _, pod := range s.pods {
		if pod.Spec.NodeName == node && ownedBy(pod, ownerKind) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// The kinds of owner that tell a pool's pods apart.
const (
	agentPod    = "DaemonSet"
	workloadPod = "ReplicaSet"
	testPod     = "Node"
)

func ownedBy(pod *corev1.Pod, kind string) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == kind })
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
