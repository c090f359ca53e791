package manifest

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// maxAliasBytes is how much YAML aliases may add to all the files together.
	maxAliasBytes = 16 << 20
	// nodeBytes is what a value counts for beside its text, so that many empty ones add up too.
	nodeBytes = 16
	// maxWarnings is for one document.
	maxWarnings = 5
)

// inspection finds what kubectl's library would pass over in a document: repeated keys, and aliases that would fill
// the memory.
type inspection struct {
	doc document
	// sizes has the expanded size of each anchor whose end has been reached.
	sizes    map[*yaml.Node]int
	aliased  int
	warnings []string
}

// inspect returns a document's warnings, or why it must not be read.
func (m *Manifest) inspect(doc document) ([]string, error) {
	if doc.isJSON {
		return nil, nil
	}
	root, err := doc.tree()
	if err != nil {
		return nil, err
	}
	in := inspection{doc: doc, sizes: map[*yaml.Node]int{}, aliased: m.aliased}
	if _, err := in.walk(root); err != nil {
		return nil, err
	}
	m.aliased = in.aliased
	return in.warnings, nil
}

// walk returns the size that a value has once its aliases are expanded.
func (in *inspection) walk(node *yaml.Node) (int, error) {
	switch node.Kind {
	case yaml.AliasNode:
		return in.expand(node)
	case yaml.MappingNode:
		if err := in.checkKeys(node); err != nil {
			return 0, err
		}
	}
	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		more, err := in.walk(child)
		if err != nil {
			return 0, err
		}
		size += more
	}
	if node.Anchor != "" {
		in.sizes[node] = size
	}
	return size, nil
}

func (in *inspection) expand(alias *yaml.Node) (int, error) {
	size, ended := in.sizes[alias.Alias]
	in.aliased += size
	switch {
	case !ended:
		return 0, errors.New(in.doc.fault("has the alias *%.60s inside its own anchor: remove it", alias.Value))
	case in.aliased > maxAliasBytes:
		return 0, errors.New(in.doc.fault("has aliases that take the input past the limit of %d MiB of repeated text, "+
			"at *%.60s in line %d: use fewer aliases", maxAliasBytes>>20, alias.Value, in.line(alias)))
	}
	return size, nil
}

func (in *inspection) checkKeys(mapping *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		switch key := mapping.Content[i]; {
		case !seen[key.Value]:
			seen[key.Value] = true
		case key.Value == "kind":
			// kubectl would take the last object alone.
			return fmt.Errorf(`%s: line %d: key "kind" a second time: write --- between objects`,
				in.doc.file, in.line(key))
		case key.Value != "<<" && len(in.warnings) < maxWarnings:
			in.warnings = append(in.warnings,
				fmt.Sprintf("line %d: key %.60q is repeated: only the last one counts", in.line(key), key.Value))
		}
	}
	return nil
}

func (in *inspection) line(node *yaml.Node) int { return in.doc.line - 1 + node.Line }
