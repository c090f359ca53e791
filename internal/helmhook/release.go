package helmhook

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/advice"
)

// Helm's own marks, which rules that Kubernetes SIGs' chart rendered have too.
const (
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

var (
	ruleResource = v1alpha1.GroupVersion.WithResource(v1alpha1.Resource)
	errNotOurs   = errors.New("it exists and does not belong to this release: " +
		"delete it, or use another name in nodeReadinessRules")
)

type release struct {
	name, namespace string
	rules           dynamic.ResourceInterface
}

func (r release) owns(rule metav1.Object) bool {
	annotations := rule.GetAnnotations()
	return annotations[nameAnnotation] == r.name && annotations[namespaceAnnotation] == r.namespace
}

// sync makes the release's rules the wanted ones. It deletes last, so that a renamed
// rule leaves no gap and a refused one leaves the old in force.
func (r release) sync(ctx context.Context, wanted []*unstructured.Unstructured) error {
	var clashing []*unstructured.Unstructured
	for _, rule := range wanted {
		err := r.write(ctx, rule)
		if r.clashesWithOwn(ctx, rule, err) {
			// The webhook admits it only after the rule that has its taint has changed or gone.
			clashing = append(clashing, rule)
		} else if err != nil {
			return err
		}
	}
	err := retry(ctx, func(ctx context.Context) error {
		_, err := r.prune(ctx, wanted)
		return err
	})
	for _, rule := range clashing {
		err = errors.Join(err, r.write(ctx, rule))
	}
	return err
}

// clashesWithOwn says that the webhook refused a rule for nothing but the taints of this release's rules.
func (r release) clashesWithOwn(ctx context.Context, refused *unstructured.Unstructured, err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !advice.OnlyClashes(refusal.Status()) {
		return false
	}
	// The refusal stands unless the rules in the way are known to be ours.
	clashes, err := r.clashes(ctx, refused)
	clashes = slices.DeleteFunc(clashes, func(clash advice.Clash) bool { return !clash.Refused })
	foreign := slices.ContainsFunc(clashes, func(clash advice.Clash) bool { return !r.owns(clash.Other) })
	return err == nil && len(clashes) > 0 && !foreign
}

func (r release) clashes(ctx context.Context, wanted *unstructured.Unstructured) ([]advice.Clash, error) {
	list, err := r.rules.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list rules: %w", err)
	}
	var rule v1alpha1.NodeReadinessRule
	var stored v1alpha1.NodeReadinessRuleList
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := errors.Join(convert(wanted.Object, &rule), convert(list.UnstructuredContent(), &stored)); err != nil {
		return nil, fmt.Errorf("read rules: %w", err)
	}
	return advice.Clashes(&rule, stored.Items), nil
}

func (r release) write(ctx context.Context, rule *unstructured.Unstructured) error {
	owner := map[string]string{nameAnnotation: r.name, namespaceAnnotation: r.namespace}
	marks := labels.Merge(rule.GetAnnotations(), owner)
	rule.SetAnnotations(marks)
	return write(ctx, r.rules, rule, func(live *unstructured.Unstructured) error {
		if !r.owns(live) {
			return errNotOurs
		}
		live.SetAnnotations(labels.Merge(live.GetAnnotations(), marks))
		live.SetLabels(labels.Merge(live.GetLabels(), rule.GetLabels()))
		return nil
	})
}

// prune deletes the release's rules but for those to keep, and returns the names of those it found.
func (r release) prune(ctx context.Context, keep []*unstructured.Unstructured) ([]string, error) {
	list, err := r.rules.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) { // Without the CRD there are none.
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list rules: %w", err)
	}
	var found []string
	for _, rule := range list.Items {
		name := rule.GetName()
		kept := slices.ContainsFunc(keep, func(k *unstructured.Unstructured) bool { return k.GetName() == name })
		if kept || !r.owns(&rule) {
			continue
		}
		found = append(found, name)
		if rule.GetDeletionTimestamp() != nil {
			continue
		}
		sameUID := metav1.NewUIDPreconditions(string(rule.GetUID()))
		err := r.rules.Delete(ctx, name, metav1.DeleteOptions{Preconditions: sameUID})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("delete rule %s: %w", name, err)
		}
		log.Printf("Deleting rule %s", name)
	}
	return found, nil
}

// remove returns once the release's rules are gone, which is after their taints.
func (r release) remove(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		left, err := r.prune(ctx, nil)
		if len(left) > 0 {
			return fmt.Errorf("the controller has not removed the taints of the rules %v yet; "+
				"if this lasts, check that it is running", left)
		}
		return err
	})
}
