package record

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

var (
	permittedPrefixes = []string{
		v1alpha1.TaintPrefix, v1alpha1.AutoscalerStartupTaintPrefix, v1alpha1.AutoscalerStatusTaintPrefix,
	}
	effects = []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	}
)

// TaintID is what makes two taints the same one. The value plays no part.
type TaintID struct {
	Key    string             `json:"key"`
	Effect corev1.TaintEffect `json:"effect"`
}

// IDOf returns a taint's identity.
func IDOf(taint corev1.Taint) TaintID { return TaintID{taint.Key, taint.Effect} }

// String returns key:effect.
func (t TaintID) String() string { return t.Key + ":" + string(t.Effect) }

// Toleration returns one for the taint, as YAML on one line.
func (t TaintID) Toleration() string {
	return fmt.Sprintf("{key: %s, operator: Exists, effect: %s}", t.Key, t.Effect)
}

// Permitted says that the key is one that a rule may manage.
func (t TaintID) Permitted() bool {
	return slices.ContainsFunc(permittedPrefixes, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) })
}

// In says whether the taint is among the given ones.
func (t TaintID) In(taints []corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return IDOf(taint) == t })
}

// ValidateTaint says why a rule may not have a taint, or the API server would refuse it.
func ValidateTaint(id TaintID, value string) error {
	if !id.Permitted() {
		return fmt.Errorf("the key must start with one of %s", strings.Join(permittedPrefixes, ", "))
	}
	if !slices.Contains(effects, id.Effect) {
		return fmt.Errorf("the effect must be one of %v", effects)
	}
	if faults := append(validation.IsQualifiedName(id.Key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
		return errors.New(faults[0])
	}
	return nil
}
