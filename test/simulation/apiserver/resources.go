package apiserver

import (
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Object is anything that the server stores. A stored object never changes: a write stores a new one.
type Object interface {
	metav1.Object
	runtime.Object
}

// Resource is a kind of object that the server knows.
type Resource struct {
	Name string
	kind schema.GroupVersionKind
	// empty is copied to make an object of this kind.
	empty Object
	// custom resources are served as JSON alone.
	custom bool
}

// The resources that are stored.
var (
	Nodes           = builtIn(corev1.SchemeGroupVersion, "nodes", "Node", &corev1.Node{})
	Pods            = builtIn(corev1.SchemeGroupVersion, "pods", "Pod", &corev1.Pod{})
	PodTemplates    = builtIn(corev1.SchemeGroupVersion, "podtemplates", "PodTemplate", &corev1.PodTemplate{})
	DaemonSets      = builtIn(appsv1.SchemeGroupVersion, "daemonsets", "DaemonSet", &appsv1.DaemonSet{})
	CSINodes        = builtIn(storagev1.SchemeGroupVersion, "csinodes", "CSINode", &storagev1.CSINode{})
	Leases          = builtIn(coordinationv1.SchemeGroupVersion, "leases", "Lease", &coordinationv1.Lease{})
	PriorityClasses = builtIn(
		schedulingv1.SchemeGroupVersion, "priorityclasses", "PriorityClass", &schedulingv1.PriorityClass{})
	ResourceSlices = builtIn(
		resourcev1.SchemeGroupVersion, "resourceslices", "ResourceSlice", &resourcev1.ResourceSlice{})

	Rules = &Resource{
		Name: v1alpha1.Resource, kind: v1alpha1.GroupVersion.WithKind(v1alpha1.Kind),
		empty: &v1alpha1.NodeReadinessRule{}, custom: true,
	}
	Evaluations = &Resource{
		Name: v1alpha1.EvaluationResource, kind: v1alpha1.GroupVersion.WithKind(v1alpha1.EvaluationKind),
		empty: &v1alpha1.NodeReadinessEvaluation{}, custom: true,
	}
	Tasks = &Resource{
		Name: v1alpha1.TaskResource, kind: v1alpha1.GroupVersion.WithKind(v1alpha1.TaskKind),
		empty: &v1alpha1.NodeReadinessTask{}, custom: true,
	}
	NodeClaims = &Resource{
		Name: "nodeclaims", kind: schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"},
		empty: &metav1.PartialObjectMetadata{}, custom: true,
	}

	resources = []*Resource{
		Nodes, Pods, PodTemplates, DaemonSets, CSINodes, Leases, ResourceSlices, Rules, Evaluations, Tasks, NodeClaims,
		PriorityClasses,
	}
)

func builtIn(version schema.GroupVersion, name, kind string, empty Object) *Resource {
	return &Resource{Name: name, kind: version.WithKind(kind), empty: empty}
}

func (r *Resource) newObject() Object { return r.empty.DeepCopyObject().(Object) }

func (r *Resource) hasStatusSubresource() bool { return r != Tasks }

func (r *Resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.kind.Group, Resource: r.Name}
}

// selectableFields returns what a field selector can see of an object.
func selectableFields(object Object) fields.Set {
	set := fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}
	switch o := object.(type) {
	case *corev1.Pod:
		set["spec.nodeName"], set["status.phase"] = o.Spec.NodeName, string(o.Status.Phase)
	case *v1alpha1.NodeReadinessTask:
		set["spec.node"] = o.Spec.Node
	case *resourcev1.ResourceSlice:
		set["spec.nodeName"], set["spec.driver"] = ptr.Deref(o.Spec.NodeName, ""), o.Spec.Driver
	}
	return set
}

// Key returns an object's name, or namespace/name.
func Key(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

func keyOf(object Object) string { return Key(object.GetNamespace(), object.GetName()) }
