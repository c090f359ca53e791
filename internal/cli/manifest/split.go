package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

var repeatedKind = regexp.MustCompile(`line \d+: key "kind"`)

// document is one YAML document or JSON value of a file.
type document struct {
	line int
	// value is made of what encoding/json gives. Its floats make 1.0 a whole number, as for kubectl.
	value          any
	fault, warning string
}

func split(data []byte) []document {
	if utilyaml.IsJSONBuffer(data) {
		// What is not JSON after all may be YAML in flow style, whose errors have line numbers.
		if docs, err := splitJSON(data); err == nil {
			return docs
		}
	}
	var docs []document
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for before := 0; ; {
		source, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return docs
		}
		if err != nil {
			return append(docs, document{fault: err.Error() + ": put --- on a line of its own"})
		}
		docs = append(docs, parseYAML(source, before))
		before += bytes.Count(source, []byte("\n")) + 1
	}
}

func splitJSON(data []byte) ([]document, error) {
	var docs []document
	decoder := json.NewDecoder(bytes.NewReader(data))
	for line, counted := 1, 0; ; {
		decoder.More() // It moves the offset past white space.
		offset := int(decoder.InputOffset())
		line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
		doc := document{line: line}
		if err := decoder.Decode(&doc.value); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
}

func parseYAML(source []byte, before int) document {
	doc := document{line: before + 1}
	// The padding makes the parser count lines as the file does.
	source = append(bytes.Repeat([]byte("\n"), before), source...)
	data, err := yaml.YAMLToJSON(source)
	if err != nil {
		doc.fault = syntaxFault(source, doc.line, err)
		return doc
	}
	if _, err := yaml.YAMLToJSONStrict(source); err != nil {
		// kubectl would silently take the last object alone.
		if repeated := repeatedKind.FindString(err.Error()); repeated != "" {
			doc.fault = repeated + " a second time: write --- between objects"
			return doc
		}
		words := strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:"))
		doc.warning = strings.Join(words, " ") + ": only the last one counts"
	}
	values, err := splitJSON(data)
	if err != nil {
		doc.fault = err.Error()
		return doc
	}
	doc.value = values[0].value
	return doc
}

func syntaxFault(source []byte, start int, err error) string {
	fault := strings.TrimPrefix(err.Error(), "yaml: ")
	lines := strings.Split(string(source), "\n")
	var number int
	if _, err := fmt.Sscanf(fault, "line %d:", &number); err != nil || number < 1 || number > len(lines) {
		return fmt.Sprintf("the document at line %d is not YAML (%s): correct it", start, fault)
	}
	// For some faults the parser counts from 0, and so names the line before.
	near := lines[number-1 : min(number+1, len(lines))]
	mend := "check the indentation there: fields of one object start in the same column, " +
		"and a value with a colon in it needs quotes"
	switch {
	case utilyaml.IsJSONBuffer(source):
		mend = "check the commas, quotes and brackets there"
	case strings.Contains(strings.Join(near, ""), "\t"):
		mend = "indent with spaces, not tabs"
	}
	for i := range near {
		near[i] = fmt.Sprintf("%.60q", strings.TrimSpace(near[i]))
	}
	return fmt.Sprintf("%s, at %s: %s", fault, strings.TrimSuffix(strings.Join(near, " or "), ` or ""`), mend)
}
