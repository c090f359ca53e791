package simulation

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const heartbeatInterval = 10 * time.Second

// How a node's machine behaves is kept in annotations, so that it goes with the node.
const (
	agentAnnotation = "example.com/agent"
	clockAnnotation = "example.com/clock-error"
)

// world is the store as everyone but the manager writes it: people, kubelets and agents. They meet no faults.
type world struct{ *apiserver.Store }

// change returns a step that writes to the store.
func change(do func(world), format string, args ...any) step {
	return newStep(func(c *cluster) { c.change(do) }, format, args...)
}

// edit changes a copy of an object and stores it, if the object exists.
func edit[T apiserver.Object](w world, resource *apiserver.Resource, key string, do func(T)) {
	if stored := w.Get(resource, key); stored != nil {
		object := stored.DeepCopyObject().(T)
		do(object)
		w.Put(resource, object)
	}
}

func (w world) editNode(name string, do func(*corev1.Node)) { edit(w, apiserver.Nodes, name, do) }

func (w world) node(name string) *corev1.Node {
	node, _ := w.Get(apiserver.Nodes, name).(*corev1.Node)
	return node
}

// remove deletes an object, and forces its finalizers off.
func (w world) remove(resource *apiserver.Resource, key string) {
	w.Delete(resource, key)
	edit(w, resource, key, func(object apiserver.Object) { object.SetFinalizers(nil) })
}

// beat gives all of a node's conditions a new heartbeat, by the node's own clock.
func beat(node *corev1.Node) {
	clockError, _ := time.ParseDuration(node.Annotations[clockAnnotation])
	for i := range node.Status.Conditions {
		if condition := &node.Status.Conditions[i]; condition.Type != v1alpha1.NodeConditionReplacementRequested {
			condition.LastHeartbeatTime = metav1.NewTime(apiserver.Now().Add(clockError))
		}
	}
}

func (w world) beatAll() {
	for _, node := range w.List(apiserver.Nodes) {
		if node.GetAnnotations()[agentAnnotation] != "dead" {
			w.editNode(node.GetName(), beat)
		}
	}
}

func setOrDelete(values *map[string]string, key, value string) {
	if *values == nil {
		*values = map[string]string{}
	}
	(*values)[key] = value
	if value == "absent" {
		delete(*values, key)
	}
}
