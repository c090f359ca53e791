package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const badItem = "has a bad item in its list: make each item an object with apiVersion and kind"

func (m *Manifest) readDocument(doc document) {
	warnings, err := m.inspect(doc)
	if err != nil {
		m.Faults = append(m.Faults, err.Error())
		return
	}
	objects, err := resource.NewLocalBuilder().Unstructured().
		Stream(bytes.NewReader(doc.source), doc.file).Do().Infos()
	if err != nil {
		m.explain(doc, err, warnings)
		return
	}
	for _, info := range objects {
		m.flatten(doc, info.Object.(runtime.Unstructured), warnings)
	}
}

// flatten stands in for the library's own, which fails on a List within a List.
func (m *Manifest) flatten(doc document, object runtime.Unstructured, warnings []string) {
	switch {
	case object.IsList():
		err := object.EachListItem(func(item runtime.Object) error {
			m.flatten(doc, item.(runtime.Unstructured), warnings)
			return nil
		})
		if err != nil {
			m.Faults = append(m.Faults, doc.fault(badItem))
		}
	case object.GetObjectKind().GroupVersionKind().Kind == "":
		m.Faults = append(m.Faults, doc.fault(badItem))
	default:
		m.add(doc.file, &unstructured.Unstructured{Object: object.UnstructuredContent()}, warnings)
	}
}

// explain says why kubectl's library refused a document. Its own message quotes the whole object, or speaks of Go.
func (m *Manifest) explain(doc document, refusal error, warnings []string) {
	var object unstructured.Unstructured
	var fault string
	switch err := yaml.Unmarshal(doc.source, &object.Object); {
	case err != nil && !isMistyped(err):
		fault = doc.syntaxFault(refusal)
	case err != nil:
		fault = doc.fault("is not a Kubernetes object: give it apiVersion and kind, " +
			"and put several objects in a List or between --- lines")
	case object.GetKind() == "":
		fault = doc.fault("has no kind: add one, in the first column")
	case object.IsList():
		m.flatten(doc, &object, warnings)
		return
	default:
		// Its metadata is wrong. For a rule the check of its fields says how, and other kinds are not ours to judge.
		m.add(doc.file, &object, warnings)
		return
	}
	m.Faults = append(m.Faults, fault)
}

func isMistyped(err error) bool {
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return mistyped
}

func (m *Manifest) add(file string, object *unstructured.Unstructured, warnings []string) {
	kind, apiVersion := object.GetKind(), object.GetAPIVersion()
	// An unknown kind of our group is a typo in a rule.
	ourGroup := strings.HasPrefix(apiVersion, v1alpha1.GroupVersion.Group+"/")
	if meantAsRule := strings.EqualFold(kind, v1alpha1.Kind) || ourGroup && kind != v1alpha1.EvaluationKind; !meantAsRule {
		m.Skipped++
		if kind == "PodTemplate" && apiVersion == "v1" {
			m.addTemplate(object.Object)
		}
		return
	}
	rule := parseRule(object.Object)
	rule.File, rule.Warnings = file, slices.Clone(warnings)
	if first, taken := m.files[rule.Object.Name]; taken {
		rule.Faults = append(rule.Faults,
			"metadata.name: "+first+" has a rule of this name already: rename or remove one")
	} else if rule.Object.Name != "" {
		m.files[rule.Object.Name] = file
	}
	m.Rules = append(m.Rules, rule)
}

// addTemplate passes over one that does not parse. It is no rule, and kubectl will say what is wrong with it.
func (m *Manifest) addTemplate(object map[string]any) {
	var template corev1.PodTemplate
	encoded, err := json.Marshal(object)
	if err == nil && json.Unmarshal(encoded, &template) == nil {
		m.Templates = append(m.Templates, template)
	}
}

func parseRule(object map[string]any) Rule {
	var rule Rule
	// What `kubectl get -o yaml` adds is the server's, not the author's. A rule has no namespace.
	delete(object, "status")
	metadata, _ := object["metadata"].(map[string]any)
	for _, key := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "namespace",
	} {
		delete(metadata, key)
	}
	if object["apiVersion"] != v1alpha1.GroupVersion.String() {
		rule.Faults = append(rule.Faults, "apiVersion: write "+v1alpha1.GroupVersion.String())
	}
	if object["kind"] != v1alpha1.Kind {
		rule.Faults = append(rule.Faults, "kind: write "+v1alpha1.Kind)
	}
	rule.Faults = append(rule.Faults, checkShape("", object, reflect.TypeFor[v1alpha1.NodeReadinessRule]())...)
	if rule.Object.Name, _ = metadata["name"].(string); len(rule.Faults) > 0 {
		return rule
	}
	if rule.Object.Name == "" {
		rule.Faults = append(rule.Faults, "metadata.name: missing: give the rule a name")
	}
	if object["spec"] == nil {
		rule.Faults = append(rule.Faults,
			"spec: missing: add it, with nodeSelector, enforcementMode, taint, and conditions or checks")
	}
	var err error
	if rule.Document, err = json.Marshal(object); err == nil {
		err = json.Unmarshal(rule.Document, &rule.Object)
	}
	if err != nil {
		rule.Faults = append(rule.Faults, err.Error())
	}
	return rule
}
