package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// document is one YAML document or JSON value of a file. kubectl's library gets them one at a time, as it names no
// line of the file, stops at the first syntax error, and expands aliases with no limit.
type document struct {
	file string
	// line is the file's line at which the document starts.
	line   int
	source []byte
	isJSON bool
}

func (d document) fault(format string, args ...any) string {
	return fmt.Sprintf("%s: the document at line %d ", d.file, d.line) + fmt.Sprintf(format, args...)
}

// split returns the documents up to the first bad separator.
func split(file string, data []byte) ([]document, error) {
	var docs []document
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for line := 1; ; {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return docs, fmt.Errorf("%s: %.100s: put --- on a line of its own", file, err.Error())
		}
		docs = append(docs, document{file: file, line: line, source: source}.values()...)
		line += bytes.Count(source, []byte("\n")) + 1
	}
}

// values splits a stream of JSON values. Anything else stays whole.
func (d document) values() []document {
	if !utilyaml.IsJSONBuffer(d.source) {
		return []document{d}
	}
	var docs []document
	decoder := json.NewDecoder(bytes.NewReader(d.source))
	for line, counted := d.line, 0; ; {
		decoder.More() // It moves the offset past white space.
		offset := int(decoder.InputOffset())
		line, counted = line+bytes.Count(d.source[counted:offset], []byte("\n")), offset
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return docs
		} else if err != nil {
			return []document{d} // It may be YAML in flow style, whose errors have line numbers.
		}
		docs = append(docs, document{file: d.file, line: line, source: value, isJSON: true})
	}
}

// tree parses YAML, and expands no alias.
func (d document) tree() (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(d.source))
	err := decoder.Decode(&root)
	if err == nil {
		// kubectl would drop in silence whatever follows the first value.
		err = decoder.Decode(new(yaml.Node))
	}
	switch {
	case errors.Is(err, io.EOF):
		return &root, nil
	case err == nil:
		return nil, errors.New(d.fault("holds several objects: end its lines with LF or CRLF, not with CR alone"))
	}
	// kubectl's parser names the line of the fault. This one names the line at which the block around it starts.
	if closer := yamlv2.Unmarshal(d.source, &struct{}{}); closer != nil {
		err = closer
	}
	return nil, errors.New(d.syntaxFault(err))
}

func (d document) syntaxFault(err error) string {
	fault := strings.TrimPrefix(err.Error(), "yaml: ")
	lines := strings.Split(string(d.source), "\n")
	if i, fix := strayText(lines); fix != "" {
		return fmt.Sprintf("%s: line %d: %s", d.file, d.line+i, fix)
	}
	var number int
	if _, err := fmt.Sscanf(fault, "line %d:", &number); err != nil || number < 1 || number > len(lines) {
		if utilyaml.IsJSONBuffer(d.source) {
			return d.fault("is not JSON (%.200s): check the commas, quotes and brackets", fault)
		}
		return d.fault("is not YAML (%.200s): correct it", fault)
	}
	_, fault, _ = strings.Cut(fault, ": ")
	// For some faults the parser counts from 0, and so names the line before.
	near := lines[number-1 : min(number+1, len(lines))]
	fix := "check the indentation there: fields of one object start in the same column, " +
		"and a value with a colon in it needs quotes"
	switch {
	case utilyaml.IsJSONBuffer(d.source):
		fix = "check the commas, quotes and brackets there"
	case strings.Contains(strings.Join(near, ""), "\t"):
		fix = "indent with spaces, not tabs"
	}
	for i := range near {
		near[i] = fmt.Sprintf("%.60q", strings.TrimSpace(near[i]))
	}
	at := strings.TrimSuffix(strings.Join(near, " or "), ` or ""`)
	return fmt.Sprintf("%s: line %d: %s, at %s: %s", d.file, d.line-1+number, fault, at, fix)
}

// strayText finds what comes along when a manifest is copied from a page or a chat. The parser trips over it only
// lines later, and no-break spaces cannot be seen.
func strayText(lines []string) (index int, fix string) {
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line, "```"):
			return i, "this is a Markdown fence: remove the line"
		case strings.HasPrefix(line, "//"):
			return i, "a comment starts with #, not with //"
		case strings.Contains(line, ":\u00a0"), strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0"):
			return i, "it has a no-break space (U+00A0): type plain spaces in its place"
		}
	}
	return 0, ""
}
