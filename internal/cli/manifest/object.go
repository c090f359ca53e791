package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

var templateKind = corev1.SchemeGroupVersion.WithKind("PodTemplate")

func (m *Manifest) addDocument(doc *document) error {
	values, err := doc.values()
	for _, data := range values {
		var value any
		if err = cmp.Or(err, json.Unmarshal(data, &value)); value != nil { // A document may be empty.
			err = cmp.Or(err, m.add(doc, value, &unstructured.Unstructured{}))
		}
	}
	return err
}

// add takes an object, or the items of a list. Those of a list such as a PodTemplateList need not name their kind.
func (m *Manifest) add(doc *document, value any, list *unstructured.Unstructured) (err error) {
	fields, isObject := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if isObject && object.GetKind() == "" && object.GetAPIVersion() == "" {
		object.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		object.SetAPIVersion(list.GetAPIVersion())
	}
	kind := object.GetKind()
	group, _, _ := strings.Cut(object.GetAPIVersion(), "/")
	switch items, hasItems := fields["items"].([]any); {
	case kind == "":
		return errors.New("an object has no kind: give each apiVersion and kind, and put several in a List or between ---")
	case hasItems && kind != v1alpha1.Kind: // To kubectl, whatever has items is a list.
		for _, item := range items {
			err = cmp.Or(err, m.add(doc, item, object))
		}
	// An unknown kind of our group is a typo in a rule.
	case strings.EqualFold(kind, v1alpha1.Kind), group == v1alpha1.GroupVersion.Group && kind != v1alpha1.EvaluationKind:
		m.addRule(doc, object)
	// A group with a dot in it may have its own kind of this name. No other core kind has a template at its top.
	case strings.EqualFold(kind, templateKind.Kind) && !strings.Contains(group, "."),
		object.GetAPIVersion() == templateKind.Version && fields["template"] != nil:
		m.addTemplate(doc, object)
	default:
		m.Skipped++
	}
	return err
}

func (m *Manifest) addTemplate(doc *document, object *unstructured.Unstructured) {
	var template corev1.PodTemplate
	_, faults := decode(object, templateKind, &template)
	for _, fault := range faults {
		m.Faults = append(m.Faults, fmt.Sprintf("%s: PodTemplate %s: %s", doc.file, object.GetName(), fault))
	}
	if len(faults) == 0 {
		m.Templates = append(m.Templates, template)
	}
}

func (m *Manifest) addRule(doc *document, object *unstructured.Unstructured) {
	// What `kubectl get -o yaml` adds is the server's, not the author's. A rule has no namespace.
	delete(object.Object, "status")
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "namespace",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", key)
	}
	name := object.GetName()
	rule := Rule{File: doc.file, Warnings: slices.Clone(doc.warnings)}
	rule.Object.Name = name
	rule.Document, rule.Faults = decode(object, v1alpha1.GroupVersion.WithKind(v1alpha1.Kind), &rule.Object)
	if len(rule.Faults) == 0 && object.Object["spec"] == nil {
		rule.Faults = []string{"spec: missing: add it, with nodeSelector, enforcementMode, taint, and conditions or checks"}
	}
	if first, taken := m.files[name]; taken {
		rule.Faults = append(rule.Faults, "metadata.name: "+first+" has a rule of this name already: rename or remove one")
	} else if name != "" {
		m.files[name] = doc.file
	}
	m.Rules = append(m.Rules, rule)
}

// decode fills in a typed object and returns its JSON, or says what does not fit.
func decode(object *unstructured.Unstructured, kind schema.GroupVersionKind, into any) (data []byte, faults []string) {
	if apiVersion := kind.GroupVersion().String(); object.GetAPIVersion() != apiVersion {
		faults = append(faults, "apiVersion: write "+apiVersion)
	}
	if object.GetKind() != kind.Kind {
		faults = append(faults, "kind: write "+kind.Kind)
	}
	if faults = append(faults, misfits("", object.Object, reflect.TypeOf(into))...); len(faults) > 0 {
		return nil, faults
	}
	if object.GetName() == "" {
		return nil, []string{"metadata.name: missing: add it"}
	}
	data, err := json.Marshal(object.Object)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return nil, []string{err.Error()}
	}
	return data, nil
}
