// Package admission is the optional validating webhook. It does what a schema
// cannot: compile expressions, and compare a rule with the others.
package admission

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Path is where the webhook is served.
const Path = "/validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule"

// New returns the webhook. list must not be cached, or two rules applied from one file could miss each other.
func New(scheme *runtime.Scheme, list func(context.Context) ([]*gate.Rule, error)) *admission.Webhook {
	return admission.WithValidator(scheme, validator{list})
}

type validator struct {
	list func(context.Context) ([]*gate.Rule, error)
}

func (v validator) ValidateCreate(ctx context.Context, source *v1alpha1.NodeReadinessRule) (admission.Warnings, error) {
	others, err := v.list(ctx)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	rule := gate.Compile(source)
	warnings, faults := clashes(rule, others)
	for i, check := range rule.Spec.Checks {
		if err := rule.CompileError(check.Name); err != nil {
			faults = append(faults, field.Invalid(field.NewPath("spec", "checks").Index(i).Child("expression"), field.OmitValueType{},
				fmt.Sprintf("the expression of check %s does not compile: %v", check.Name, err)))
		}
	}
	if rule.Taint.Effect == corev1.TaintEffectNoExecute && rule.Spec.MaxHeld == nil {
		warnings = append(warnings, "NoExecute evicts running pods at once: set spec.maxHeld, so that a wrong rule or a broken agent cannot drain every selected node")
	}
	if len(faults) > 0 {
		return warnings, apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind).GroupKind(), rule.Name, faults)
	}
	return warnings, nil
}

// ValidateUpdate lets an unchanged spec pass, as an older webhook configuration has no matchConditions to do so.
func (v validator) ValidateUpdate(ctx context.Context, before, after *v1alpha1.NodeReadinessRule) (admission.Warnings, error) {
	if equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return nil, nil
	}
	return v.ValidateCreate(ctx, after)
}

func (validator) ValidateDelete(context.Context, *v1alpha1.NodeReadinessRule) (admission.Warnings, error) {
	return nil, nil
}

func clashes(rule *gate.Rule, others []*gate.Rule) (warnings admission.Warnings, faults field.ErrorList) {
	for _, other := range others {
		if other.Name == rule.Name || !gate.Clashes(rule, other) {
			continue
		}
		// The chart's hook reads the other rule's name from the start of this.
		clash := fmt.Sprintf("rule %q has the same taint %s, on a selector that can match the same nodes", other.Name, rule.Taint)
		if rule.Enforcing() && other.Enforcing() {
			faults = append(faults, field.Forbidden(field.NewPath("spec", "taint"), clash+": use another key, or selectors that exclude each other"))
		} else {
			warnings = append(warnings, clash+": the two cannot both be enforced")
		}
	}
	return warnings, faults
}
