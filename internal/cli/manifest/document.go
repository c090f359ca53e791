package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const (
	// maxAliasBytes is how much YAML aliases may add to all the files together.
	maxAliasBytes = 16 << 20
	// nodeBytes is what a value counts for beside its text, so that many empty ones add up too.
	nodeBytes = 16
	// maxWarnings is for one document.
	maxWarnings = 5
)

// document is the text between two separators.
type document struct {
	file string
	// before counts the file's lines above it.
	before   int
	source   []byte
	warnings []string
	// aliased counts the bytes that aliases have added to all the files.
	aliased *int
}

// values returns the one value of YAML, or each of a stream of JSON, as JSON.
func (d *document) values() ([][]byte, error) {
	var values [][]byte
	for decoder := json.NewDecoder(bytes.NewReader(d.source)); utilyaml.IsJSONBuffer(d.source); {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			break // It may be YAML in flow style.
		}
		values = append(values, value)
	}
	// kubectl's parser would expand aliases with no limit, and drop what follows the first value. So look first.
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(d.source))
	err := decoder.Decode(&root)
	if err == nil {
		err = decoder.Decode(new(yaml.Node))
	}
	if err == nil {
		return nil, errors.New("it holds several objects: end its lines with LF or CRLF, not with CR alone")
	}
	if !errors.Is(err, io.EOF) {
		return nil, d.syntaxError(err)
	}
	if _, err := d.measure(&root, map[*yaml.Node]int{}); err != nil {
		return nil, err
	}
	value := json.RawMessage("null")
	err = utilyaml.Unmarshal(d.source, &value)
	return [][]byte{value}, err
}

// measure returns the size of a value with its aliases expanded, and looks for repeated keys on the way.
func (d *document) measure(node *yaml.Node, anchors map[*yaml.Node]int) (int, error) {
	if node.Kind == yaml.AliasNode {
		if *d.aliased += anchors[node.Alias]; *d.aliased > maxAliasBytes {
			return 0, fmt.Errorf("line %d: aliases take the input past the limit of %d MiB of repeated text: use fewer",
				d.before+node.Line, maxAliasBytes>>20)
		}
		return anchors[node.Alias], nil
	}
	if err := d.checkKeys(node); err != nil {
		return 0, err
	}
	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		more, err := d.measure(child, anchors)
		if err != nil {
			return 0, err
		}
		size += more
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size, nil
}

func (d *document) checkKeys(node *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		switch key := node.Content[i]; {
		case !seen[key.Value]:
			seen[key.Value] = true
		case key.Value == "kind": // kubectl would take the last object alone.
			return fmt.Errorf(`line %d: key "kind" a second time: write --- between objects`, d.before+key.Line)
		case key.Value != "<<" && len(d.warnings) < maxWarnings:
			d.warnings = append(d.warnings,
				fmt.Sprintf("line %d: key %.60q is repeated: only the last one counts", d.before+key.Line, key.Value))
		}
	}
	return nil
}

// strayText comes along when a manifest is copied from a page or a chat. The parser trips over it only lines later,
// and some of it cannot be seen.
var strayText = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile("(?m)^```"), "this is a Markdown fence: remove the line"},
	{regexp.MustCompile("(?m)^//"), "a comment starts with #, not with //"},
	{regexp.MustCompile("(?m)(^[ -]*|:)\u00a0"), "it has a no-break space (U+00A0): type plain spaces in its place"},
	{regexp.MustCompile("(?m)^ *\t"), "indent with spaces, not tabs"},
}

func (d *document) syntaxError(err error) error {
	inPlace := append(bytes.Repeat([]byte("\n"), d.before), d.source...) // So that line numbers are the file's.
	fix := "check the indentation there, and put a value with a colon in quotes"
	if utilyaml.IsJSONBuffer(d.source) {
		fix = "check the commas, quotes and brackets"
	}
	for _, stray := range strayText {
		if at := stray.pattern.FindIndex(inPlace); at != nil {
			fix = fmt.Sprintf("see line %d: %s", bytes.Count(inPlace[:at[0]], []byte("\n"))+1, stray.fix)
			break
		}
	}
	// kubectl's parser names the line of the fault, not that of the block around it. It gets no aliases to expand.
	if closer := utilyaml.Unmarshal(bytes.ReplaceAll(inPlace, []byte("*"), []byte("_")), new(any)); closer != nil {
		err = closer
	}
	return fmt.Errorf("%.200s: %s", err.Error(), fix)
}
