package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

// Format is the value of --output. The zero value is text for people.
type Format string

// The other formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Wide Format = "wide"
)

var formats = []string{string(JSON), string(YAML), string(Wide)}

// AddFlag adds --output to a command.
func (f *Format) AddFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Output format: json, yaml or wide")
	CompleteFlag(cmd, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if !slices.Contains(formats, value) {
		return errors.New("use json, yaml or wide")
	}
	*f = Format(value)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// ForPrograms says that the format is JSON or YAML.
func (f Format) ForPrograms() bool { return f == JSON || f == YAML }

// Report is a command's result. Scripts read its JSON form.
type Report interface {
	Render(*screen.Page)
	Notices() []string
}

// Gaps is the part of a report that says what the command could not see.
type Gaps struct {
	Unseen []string `json:"unseen,omitempty"`
}

// Notices implements Report.
func (g Gaps) Notices() []string { return g.Unseen }

// Miss notes something that could not be seen.
func (g *Gaps) Miss(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); !slices.Contains(g.Unseen, notice) {
		g.Unseen = append(g.Unseen, notice)
	}
}

// Page returns a page for results in a format for people.
func (e *Env) Page(format Format) *screen.Page {
	page := screen.NewPage(e.Out)
	page.Wide = format == Wide
	return page
}

// Print writes a report, and then its notices.
func (e *Env) Print(format Format, report Report) error {
	defer e.Warn(report.Notices()...)
	if !format.ForPrograms() {
		page := e.Page(format)
		report.Render(page)
		return page.Flush()
	}
	data, err := Encode(format, report)
	if err == nil {
		_, err = e.Out.Write(data)
	}
	return err
}

// Encode returns a report as JSON or YAML.
func Encode(format Format, report Report) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	if err := encoder.Encode(report); err != nil {
		return nil, fmt.Errorf("encode the result: %w", err)
	}
	// JSON escapes only the first 32 control characters, and terminals obey others too.
	data := bytes.Map(func(r rune) rune {
		if r == '\n' || unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, buffer.Bytes())
	if format == YAML {
		return yaml.JSONToYAML(data)
	}
	return data, nil
}
