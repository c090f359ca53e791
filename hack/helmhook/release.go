package main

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
	"k8s.io/client-go/dynamic"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Helm's own marks, which rules that an earlier chart rendered have too.
const (
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

var (
	ruleResource = v1alpha1.GroupVersion.WithResource(v1alpha1.Resource)
	errNotOurs   = errors.New("it exists and does not belong to this release: delete it, or use another name in nodeReadinessRules")
)

type release struct {
	name, namespace string
	rules           dynamic.ResourceInterface
}

func (r release) owns(rule *unstructured.Unstructured) bool {
	annotations := rule.GetAnnotations()
	return annotations[nameAnnotation] == r.name && annotations[namespaceAnnotation] == r.namespace
}

// sync makes the release's rules the wanted ones. It deletes last, so that a renamed
// rule leaves no gap and a refused one leaves the old in force.
func (r release) sync(ctx context.Context, wanted []*unstructured.Unstructured) error {
	var clashing []*unstructured.Unstructured
	for _, rule := range wanted {
		err := r.write(ctx, rule)
		if r.clashesWithOwn(ctx, err) {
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
func (r release) clashesWithOwn(ctx context.Context, err error) bool {
	var refusal *apierrors.StatusError
	if !errors.As(err, &refusal) || refusal.ErrStatus.Details == nil {
		return false
	}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		var name string
		if _, err := fmt.Sscanf(cause.Message, "Forbidden: rule %q", &name); err != nil {
			return false
		}
		if other, err := r.rules.Get(ctx, name, metav1.GetOptions{}); err != nil || !r.owns(other) {
			return false
		}
	}
	return len(refusal.ErrStatus.Details.Causes) > 0
}

func (r release) write(ctx context.Context, rule *unstructured.Unstructured) error {
	marks := labels.Merge(rule.GetAnnotations(), map[string]string{nameAnnotation: r.name, namespaceAnnotation: r.namespace})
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
		if !r.owns(&rule) || slices.ContainsFunc(keep, func(k *unstructured.Unstructured) bool { return k.GetName() == name }) {
			continue
		}
		found = append(found, name)
		if rule.GetDeletionTimestamp() != nil {
			continue
		}
		err := r.rules.Delete(ctx, name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(rule.GetUID()))})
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
			return fmt.Errorf("the controller has yet to lift the taints of the rules %v; if this lasts, see that it runs", left)
		}
		return err
	})
}
