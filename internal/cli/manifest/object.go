package manifest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// add takes one value of a document: a rule, a list, or something else.
func (m *Manifest) add(file string, doc document, value any) {
	if value == nil {
		return
	}
	fault := func(format string, args ...any) {
		where := fmt.Sprintf("%s: the document at line %d ", file, doc.line)
		m.Faults = append(m.Faults, where+fmt.Sprintf(format, args...))
	}
	object, isObject := value.(map[string]any)
	kind, _ := object["kind"].(string)
	apiVersion, _ := object["apiVersion"].(string)
	items, hasItems := object["items"].([]any)
	switch {
	case !isObject:
		fault("is not a Kubernetes object: give it apiVersion and kind, " +
			"and put several objects in a List or between --- lines")
	case kind == "":
		fault("has no kind: add one, in the first column")
	case hasItems || strings.HasSuffix(kind, "List"):
		for _, item := range items {
			m.add(file, doc, item)
		}
	case strings.EqualFold(kind, v1alpha1.Kind) || strings.HasPrefix(apiVersion, v1alpha1.GroupVersion.Group+"/"):
		rule := parseRule(object)
		if rule.File = file; doc.warning != "" {
			rule.Warnings = []string{doc.warning}
		}
		i := slices.IndexFunc(m.Rules, func(r Rule) bool { return r.Object.Name == rule.Object.Name })
		if i >= 0 && rule.Object.Name != "" {
			rule.Faults = append(rule.Faults,
				"metadata.name: "+m.Rules[i].File+" has a rule of this name already: rename or remove one")
		}
		m.Rules = append(m.Rules, rule)
	default:
		m.Skipped++
		if kind == "PodTemplate" && apiVersion == "v1" {
			m.addTemplate(object)
		}
	}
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
