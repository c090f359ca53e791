package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// LabelSelector has the form of Kubernetes' label selector, with the bounds that
// let the API server validate it.
//
// +structType=atomic
type LabelSelector struct {
	// Labels that must all be present, with these values.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !k.matches('^[^/]{254,}/')))",message="each key of matchLabels must be a valid label key, such as pool or example.com/pool",optionalOldSelf=true
	// +optional
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`

	// Requirements that must all be met.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (self.all(e, !(e.operator in ['In', 'NotIn']) || (has(e.values) && size(e.values) > 0)))",message="operators In and NotIn need at least one entry in values",optionalOldSelf=true
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (self.all(e, !(e.operator in ['Exists', 'DoesNotExist']) || !has(e.values) || size(e.values) == 0))",message="operators Exists and DoesNotExist take no values: remove them",optionalOldSelf=true
	// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (self.all(e, e.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && !e.key.matches('^[^/]{254,}/')))",message="each key must be a valid label key, such as pool or example.com/pool",optionalOldSelf=true
	// +optional
	MatchExpressions []LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// LabelSelectorRequirement relates a label to a set of values.
type LabelSelectorRequirement struct {
	// The label's key.
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key"`

	// How the label relates to the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`

	// The values, for In and NotIn.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$`
	// +optional
	Values []string `json:"values,omitempty"`
}

// LabelValue is the value of a label or a taint.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="oldSelf == optional.of(self) || (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))",message="must be a valid label value: at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit",optionalOldSelf=true
type LabelValue string

// Parse returns the selector in the form that matches labels. An empty one matches all.
func (s LabelSelector) Parse() (labels.Selector, error) {
	standard := metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range s.MatchLabels {
		standard.MatchLabels[key] = string(value)
	}
	for _, e := range s.MatchExpressions {
		standard.MatchExpressions = append(standard.MatchExpressions, metav1.LabelSelectorRequirement(e))
	}
	return metav1.LabelSelectorAsSelector(&standard)
}
