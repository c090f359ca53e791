// Package admission is the optional validating webhook. It does what a schema
// cannot: compile expressions, and compare a rule with the others.
package admission

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/advice"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Path is where the webhook is served.
const Path = "/validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule"

type rule = v1alpha1.NodeReadinessRule

// New returns the webhook. list must not be cached, or two rules applied from one file could miss each other.
func New(scheme *runtime.Scheme, list func(context.Context) ([]rule, error)) *admission.Webhook {
	return admission.WithValidator(scheme, validator{list})
}

type validator struct {
	list func(context.Context) ([]rule, error)
}

func (v validator) ValidateCreate(ctx context.Context, source *rule) (admission.Warnings, error) {
	others, err := v.list(ctx)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	others = slices.DeleteFunc(others, func(other rule) bool { return gate.Finalized(&other) })
	var warnings admission.Warnings
	var faults field.ErrorList
	for _, clash := range advice.Clashes(source, others) {
		if clash.Refused {
			faults = append(faults, clash.Refusal())
		} else {
			warnings = append(warnings, clash.Message())
		}
	}
	faults = append(faults, invalidExpressions(source)...)
	if len(faults) > 0 {
		kind := v1alpha1.GroupVersion.WithKind(v1alpha1.Kind).GroupKind()
		return warnings, apierrors.NewInvalid(kind, source.Name, faults)
	}
	return warnings, nil
}

func invalidExpressions(source *rule) field.ErrorList {
	var faults field.ErrorList
	for _, problem := range gate.Compile(source).Problems() {
		if problem.Reason == v1alpha1.ReasonInvalidExpression {
			faults = append(faults, field.Invalid(problem.Field, field.OmitValueType{}, problem.Message()))
		}
	}
	return faults
}

// ValidateUpdate lets an unchanged spec pass, as an older webhook configuration has no matchConditions to do so.
func (v validator) ValidateUpdate(ctx context.Context, before, after *rule) (admission.Warnings, error) {
	if equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return nil, nil
	}
	return v.ValidateCreate(ctx, after)
}

func (validator) ValidateDelete(context.Context, *rule) (admission.Warnings, error) {
	return nil, nil
}
