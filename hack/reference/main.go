// Command reference writes the pages of the manual that have a source in code.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/manager"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func readSchema(file string) (*apiextensionsv1.JSONSchemaProps, error) {
	manifest, err := os.ReadFile(testcluster.RepoPath(file))
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(manifest, &crd); err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
}

func run() error {
	rule, err := readSchema(testcluster.CRDFile)
	if err != nil {
		return err
	}
	for name, page := range map[string]string{
		"fields.md": fieldsPage(rule), "flags.md": flagsPage(), "metrics.md": metricsPage(),
	} {
		content := []byte("<!-- Written by `make generate`. -->\n" + page)
		if err := os.WriteFile(testcluster.RepoPath("docs", name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.Join(strings.Fields(cell), " "), "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func head(cells ...string) string {
	return "\n" + row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func code(values ...string) string {
	if joined := strings.Join(values, "`, `"); joined != "" {
		return "`" + joined + "`"
	}
	return ""
}

func flagsPage() string {
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	new(manager.Options).Bind(flags)
	page := "# Manager flags\n" + head("Flag", "Default", "Meaning")
	flags.VisitAll(func(f *flag.Flag) { page += row(code("--"+f.Name), code(f.DefValue), f.Usage) })
	return page + "\nThe manager sets Go's `GOGC` to 30, and `GOMEMLIMIT` to 60% to 75% of its container's limit, as its heap " +
		"needs. A value in the environment stands.\n"
}

func metricsPage() string {
	page := "# Metrics\n\n" +
		"The manager serves these, and controller-runtime's and Go's own, on `--metrics-bind-address`. " +
		"Only the leader has series for rules, and they go when the rule does. " +
		"[Monitoring](monitoring.md) has the alerts and the dashboard.\n" +
		head("Name", "Type", "Labels", "Meaning")
	for _, d := range metrics.Definitions {
		page += row(code(d.Name), string(d.Type), code(d.Labels...), d.Help)
	}
	return page
}

func fieldsPage(schema *apiextensionsv1.JSONSchemaProps) string {
	return "# Rule fields\n\nEvery field of a rule's `spec`. [Rules](rules.md) explains how they work together. " +
		"`kubectl explain nrr.status` describes its status.\n" +
		head("Field", "Type", "Limits", "Meaning") + fieldRows("", schema.Properties["spec"])
}

func fieldRows(prefix string, object apiextensionsv1.JSONSchemaProps) (rows string) {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		kind, inner := cmp.Or(field.Type, "integer or string"), ""
		switch _, isSelector := field.Properties["matchLabels"]; {
		case isSelector && prefix != "":
			kind = "like `nodeSelector`"
		case field.Items == nil:
			inner = fieldRows(prefix+name+".", field)
		default:
			inner = fieldRows(prefix+name+"[].", *field.Items.Schema)
		}
		rows += row(code(prefix+name), kind, limits(field, slices.Contains(object.Required, name)), field.Description) + inner
	}
	return rows
}

func limits(field apiextensionsv1.JSONSchemaProps, required bool) string {
	var parts, values []string
	if required {
		parts = append(parts, "required")
	}
	for _, value := range field.Enum {
		values = append(values, strings.Trim(string(value.Raw), `"`))
	}
	if values != nil {
		parts = append(parts, code(values...))
	}
	if field.Default != nil {
		parts = append(parts, "default "+code(strings.Trim(string(field.Default.Raw), `"`)))
	}
	if most := cmp.Or(field.MaxItems, field.MaxProperties); most != nil {
		parts = append(parts, fmt.Sprintf("up to %d entries", *most))
	}
	if field.MaxLength != nil {
		parts = append(parts, fmt.Sprintf("up to %d characters", *field.MaxLength))
	}
	return strings.Join(parts, "; ")
}
