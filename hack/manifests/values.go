package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	referencePath = chartDir + "README.md"
	// referenceMark starts the generated part, which runs to the end of the page.
	referenceMark = "<!-- The rest is generated from values.yaml by `make generate`. -->\n"
)

// jsonTypes maps the YAML tag of a default to the type of its value.
var jsonTypes = map[string]string{
	yaml.NodeTagString: "string", yaml.NodeTagInt: "integer", yaml.NodeTagBool: "boolean",
	yaml.NodeTagSeq: "array", yaml.NodeTagMap: "object",
}

// writeValuesReference turns the comments in values.yaml into the schema and the table of values.
func writeValuesReference() error {
	values, err := yaml.ReadFile(chartDir + "values.yaml")
	if err != nil {
		return fmt.Errorf("read the values: %w", err)
	}
	var table strings.Builder
	root, err := describeGroup(values.YNode(), "", &table)
	if err != nil {
		return err
	}
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	// Helm hands these to a chart that is a dependency.
	root.Properties["global"] = &schema{Type: types{"object"}}
	root.Properties["enabled"] = &schema{Type: types{"boolean"}}
	if root.Properties["nodeReadinessRules"].Items, err = ruleSchema(); err != nil {
		return err
	}
	content, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		return err
	}
	if err := writeFile(chartDir+"values.schema.json", string(content)+"\n"); err != nil {
		return err
	}
	page, err := os.ReadFile(referencePath)
	if err != nil {
		return err
	}
	prose, _, found := strings.Cut(string(page), referenceMark)
	if !found {
		return fmt.Errorf("%s lacks the line %q", referencePath, referenceMark)
	}
	return writeFile(referencePath,
		prose+referenceMark+"\n| Value | Default | Meaning |\n|---|---|---|\n"+table.String())
}

// describeGroup describes a mapping of values. A key with a comment is a value, and one without is a group.
func describeGroup(group *yaml.Node, prefix string, table *strings.Builder) (*schema, error) {
	if group.Kind != yaml.MappingNode || len(group.Content) == 0 {
		return nil, fmt.Errorf("values.yaml: %s needs a comment that describes it", strings.TrimSuffix(prefix, "."))
	}
	s := &schema{Type: types{"object"}, Properties: map[string]*schema{}, Open: new(false)}
	for i := 0; i < len(group.Content); i += 2 {
		key, value := group.Content[i], group.Content[i+1]
		var err error
		if key.HeadComment == "" {
			s.Properties[key.Value], err = describeGroup(value, prefix+key.Value+".", table)
		} else {
			s.Properties[key.Value], err = describeValue(value, prefix+key.Value, key.HeadComment, table)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func describeValue(value *yaml.Node, path, comment string, table *strings.Builder) (*schema, error) {
	// The file's own header may hang on the first key, above an empty line.
	paragraphs := strings.Split(comment, "\n\n")
	text := strings.ReplaceAll(strings.TrimPrefix(paragraphs[len(paragraphs)-1], "# "), "\n# ", " ")
	description, more, hasMore := strings.Cut(text, " @schema ")
	s := &schema{Description: description, Type: types{jsonTypes[value.ShortTag()]}}
	if value.Kind == yaml.MappingNode || value.Kind == yaml.SequenceNode {
		s.Type = append(s.Type, "null") // A key with nothing under it.
	}
	if hasMore {
		decoder := json.NewDecoder(strings.NewReader(more))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(s); err != nil {
			return nil, fmt.Errorf("values.yaml: @schema of %s: %w", path, err)
		}
	}
	var decoded any
	if err := value.Decode(&decoded); err != nil {
		return nil, fmt.Errorf("values.yaml: %s: %w", path, err)
	}
	shown, err := json.Marshal(decoded)
	fmt.Fprintf(table, "| `%s` | `%s` | %s |\n", path, strings.ReplaceAll(string(shown), ",", ", "), description)
	return s, err
}
