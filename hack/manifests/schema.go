package main

import (
	"encoding/json"
	"fmt"
	"os"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// schema is the part of JSON Schema that the chart uses.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        types              `json:"type,omitempty"`
	Enum        []json.RawMessage  `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Maximum     *int               `json:"maximum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Open        *bool              `json:"additionalProperties,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
}

// types are the JSON types that a value may have.
type types []string

// MarshalJSON writes a single type as a string.
func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// ruleSchema describes an entry of nodeReadinessRules, so that a misspelt field stops
// Helm before it changes anything. The finer checks stay with the API server.
func ruleSchema() (*schema, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	content, err := os.ReadFile(chartDir + "files/crd.yaml")
	if err == nil {
		err = yaml.Unmarshal(content, &crd)
	}
	if err != nil {
		return nil, fmt.Errorf("read the CRD: %w", err)
	}
	s := shapeOf(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	s.Properties["name"] = &schema{Type: types{"string"}, Pattern: "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"}
	s.Required = append(s.Required, "name")
	return s, nil
}

func shapeOf(field apiextensionsv1.JSONSchemaProps) *schema {
	if field.XIntOrString {
		return &schema{Type: types{"integer", "string"}}
	}
	s := &schema{Type: types{field.Type}, Required: field.Required}
	for _, value := range field.Enum {
		s.Enum = append(s.Enum, value.Raw)
	}
	if field.Items != nil {
		s.Items = shapeOf(*field.Items.Schema)
	}
	if len(field.Properties) > 0 {
		s.Open, s.Properties = new(false), map[string]*schema{}
		for name, property := range field.Properties {
			s.Properties[name] = shapeOf(property)
		}
	}
	return s
}
