package cluster

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
)

// Workload is something that makes pods from a template.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`

	Labels   map[string]string      `json:"-"`
	Template corev1.PodTemplateSpec `json:"-"`
	affinity nodeaffinity.RequiredNodeAffinity
}

func newWorkload(kind string, object metav1.Object, template corev1.PodTemplateSpec) *Workload {
	return &Workload{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Labels: object.GetLabels(),
		Template: template, affinity: nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec}),
	}
}

func (w *Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Allows says whether the workload's node selector and affinity let its pods run on a node.
func (w *Workload) Allows(node *corev1.Node) bool {
	matches, _ := w.affinity.Match(node) // An affinity that does not parse matches no node.
	return matches && (w.Template.Spec.NodeName == "" || w.Template.Spec.NodeName == node.Name)
}

// AwaitedBy says whether a check needs the pods of this DaemonSet.
func (w *Workload) AwaitedBy(spec v1alpha1.Check) bool {
	agent := check.Agent{Namespace: w.Namespace, Name: w.Name, Labels: w.Labels, PodLabels: w.Template.Labels}
	return check.Of(spec).WaitsFor(agent)
}

// DaemonSets lists those of all namespaces.
func (c *Client) DaemonSets(ctx context.Context) ([]*Workload, error) {
	var all []*Workload
	err := Each(ctx, c.AppsV1().DaemonSets("").List, metav1.ListOptions{}, func(d *appsv1.DaemonSet) {
		all = append(all, newWorkload("DaemonSet", d, d.Spec.Template))
	})
	if err != nil {
		return nil, fmt.Errorf("list DaemonSets: %w", err)
	}
	return all, nil
}

// SystemDeployments lists those of kube-system.
func (c *Client) SystemDeployments(ctx context.Context) ([]*Workload, error) {
	var all []*Workload
	list := c.AppsV1().Deployments(metav1.NamespaceSystem).List
	err := Each(ctx, list, metav1.ListOptions{}, func(d *appsv1.Deployment) {
		all = append(all, newWorkload("Deployment", d, d.Spec.Template))
	})
	if err != nil {
		return nil, fmt.Errorf("list the Deployments of %s: %w", metav1.NamespaceSystem, err)
	}
	return all, nil
}
