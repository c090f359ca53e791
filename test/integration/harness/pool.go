package harness

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// CreatePool stores nodes in service, named <pool>-0 and so on, and returns their names.
func (e *Env) CreatePool(pool string, size int) []string {
	e.T.Helper()
	nodes, names := make([]*corev1.Node, size), make([]string, size)
	for i := range nodes {
		names[i] = fmt.Sprint(pool, "-", i)
		nodes[i] = NewNode(names[i], pool)
	}
	e.CreateInService(nodes...)
	return names
}

// Pool lists the nodes of a pool.
func (e *Env) Pool(pool string) []corev1.Node {
	e.T.Helper()
	nodes, err := e.Clientset.CoreV1().Nodes().List(e.T.Context(), metav1.ListOptions{LabelSelector: "pool=" + pool})
	e.Must(err)
	return nodes.Items
}

// Tainted names the nodes of a pool that have a rule's taint.
func (e *Env) Tainted(pool string, rule *Rule) (names []string) {
	e.T.Helper()
	for _, node := range e.Pool(pool) {
		if HasTaint(&node, TaintOf(rule)) {
			names = append(names, node.Name)
		}
	}
	return names
}

// AwaitTainted waits until just these nodes of a pool have a rule's taint.
func (e *Env) AwaitTainted(pool string, rule *Rule, want ...string) {
	e.T.Helper()
	want = slices.Sorted(slices.Values(want))
	e.Eventually("the right nodes have the taint of "+rule.Name, func() error {
		got := e.Tainted(pool, rule)
		return Want(slices.Equal(got, want), "got %v, want %v", got, want)
	})
}

// Relabel moves a node to a pool.
func (e *Env) Relabel(name, pool string) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { node.Labels["pool"] = pool })
}

// RecordNodes follows the nodes. The function that it returns gives every version of
// every node up to the moment of its call, in the order in which they were stored.
func (e *Env) RecordNodes() (finish func() []*corev1.Node) {
	e.T.Helper()
	nodes, err := e.Clientset.CoreV1().Nodes().List(e.T.Context(), metav1.ListOptions{})
	e.Must(err)
	watcher, err := e.Clientset.CoreV1().Nodes().Watch(e.T.Context(),
		metav1.ListOptions{ResourceVersion: nodes.ResourceVersion})
	e.Must(err)
	var versions []*corev1.Node
	for i := range nodes.Items {
		versions = append(versions, &nodes.Items[i])
	}
	last, whole := NewNode("last-"+strings.ToLower(rand.Text()), "none"), make(chan bool, 1)
	name := last.Name
	go func() {
		defer close(whole)
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			node, ok := event.Object.(*corev1.Node)
			if !ok || node.Name == name {
				whole <- ok
				return
			}
			versions = append(versions, node)
		}
	}()
	return func() []*corev1.Node {
		e.T.Helper()
		e.Create(last)
		e.Must(Want(<-whole, "the watch of nodes broke"))
		e.Must(e.Client.Delete(e.T.Context(), last))
		return versions
	}
}

// MostTainted returns the most nodes that had a rule's taint at once, in a recording.
func MostTainted(versions []*corev1.Node, rule *Rule) (peak int) {
	tainted := sets.New[string]()
	for _, node := range versions {
		if tainted.Delete(node.Name); HasTaint(node, TaintOf(rule)) {
			peak = max(peak, tainted.Insert(node.Name).Len())
		}
	}
	return peak
}
