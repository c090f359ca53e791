// Package v1alpha1 holds the NodeReadinessRule API and the names that other
// programs may rely on. The markers on its types are the one source of the CRD.
//
// +kubebuilder:object:generate=true
// +groupName=readiness.node.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the rule.
var GroupVersion = schema.GroupVersion{Group: "readiness.node.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers the types of rules, evaluations and tasks.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &NodeReadinessRule{}, &NodeReadinessRuleList{},
		&NodeReadinessEvaluation{}, &NodeReadinessEvaluationList{}, &NodeReadinessTask{}, &NodeReadinessTaskList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
