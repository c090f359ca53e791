package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

const clean = `apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu
spec:
  nodeSelector:
    matchLabels:
      pool: gpu
  enforcementMode: continuous
  taint:
    key: readiness.k8s.io/gpu
    effect: NoSchedule
  holdAfter: 1m
  conditions:
  - type: example.com/Ready
    requiredStatus: "True"
`

const other = "apiVersion: v1\nkind: ConfigMap\ndata: {requiredStatus: True}\n"

func read(t interface{ Fatal(...any) }, content string) *Manifest {
	m, err := Read([]string{"-"}, false, strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func faultsOf(m *Manifest) []string {
	faults := m.Faults
	for _, rule := range m.Rules {
		faults = append(faults, rule.Faults...)
	}
	return faults
}

func TestFormsOfOneRule(t *testing.T) {
	data, _ := yaml.YAMLToJSON([]byte(clean))
	asJSON := string(data)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := read(t, clean).Rules[0]
	if want.Object.Spec.Taint.Key != "readiness.k8s.io/gpu" {
		t.Fatalf("the clean file gave %+v", want)
	}
	for name, content := range map[string]string{
		"CRLF and a BOM":               "\ufeff" + strings.ReplaceAll("---\n"+clean+"---\n", "\n", "\r\n"),
		"UTF-16":                       utf16,
		"comments and empty documents": "# rules\n---\n---\n" + clean + "--- # next\n# nothing\n",
		"no last newline":              strings.TrimSpace(clean),
		"among other kinds":            other + "---\n" + clean + "---\n" + other,
		"JSON":                         "\ufeff\n" + asJSON,
		"a stream of JSON":             `{"kind":"Namespace"}` + "\n" + asJSON,
		"JSON between separators":      `{"kind":"Namespace"}` + "\n---\n" + asJSON,
		"beside an evaluation": clean + "---\napiVersion: readiness.node.x-k8s.io/v1alpha1\n" +
			"kind: NodeReadinessEvaluation\nmetadata: {name: gpu}\nspec: {nodeName: gpu}\n",
		"a List in a List": "apiVersion: v1\nkind: List\nitems:\n- {kind: Namespace}\n" +
			"- kind: List\n  items: [" + asJSON + "]\n",
		"a list of any name":           "kind: LIST\nitems: [" + asJSON + "]\n",
		"two files with a BOM":         "\ufeff" + other + "---\n\ufeff" + clean,
		"the same, each starting ---":  "\ufeff---\n" + other + "\ufeff---\n" + clean,
		"the same, as JSON":            "\ufeff" + `{"kind":"Namespace"}` + "\n---\n\ufeff" + asJSON,
		"an end marker":                clean + "...\n---\n" + other,
		"beside an object that is bad": "kind: Pod\nmetadata: {labels: {a: 1}}\n---\n" + clean,
		"with an alias": strings.NewReplacer("name: gpu", "name: &a gpu", "pool: gpu", "pool: *a").
			Replace(clean),
		"a list of rules": strings.NewReplacer(`"kind":"NodeReadinessRule",`, `"kind":"NodeReadinessRuleList","items":[{`).
			Replace(asJSON) + "]}",
		"as the server returns it": strings.Replace(clean, "  name: gpu\n",
			"  name: gpu\n  uid: abc\n  resourceVersion: \"7\"\n", 1) + "status: {later: 1}\n",
	} {
		m := read(t, content)
		if diff := cmp.Diff([]Rule{want}, m.Rules); diff != "" || len(m.Faults) > 0 {
			t.Errorf("%s: faults %v, rules (-want +got):\n%s", name, m.Faults, diff)
		}
	}
}

func TestFaultsNameTheFieldAndTheFix(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{`"True"`, "True", `spec.conditions[0].requiredStatus: is true: write "True", "False" or "Unknown", with the quotes`},
		{"pool: gpu", "pool: true", "spec.nodeSelector.matchLabels.pool: is true: write a string, in quotes"},
		{"pool: gpu", "pool: 1.10", "spec.nodeSelector.matchLabels.pool: is 1.1: write a string, in quotes"},
		{"holdAfter", "holdafter", "spec.holdafter: unknown field: perhaps you mean holdAfter;"},
		{"requiredStatus", "status",
			"spec.conditions[0].status: unknown field: perhaps you mean defaultStatus or requiredStatus;"},
		{"requiredStatus", "requierdStatus", "the fields here are defaultStatus, maxHeartbeatAge, requiredStatus, type"},
		{"- type", "- kind", "spec.conditions[0].kind: unknown field: the fields here are"},
		{"holdAfter", "colour", "spec.colour: unknown field: the fields here are checks, "},
		{"    effect", "  effect", "spec.effect: unknown field: perhaps you mean taint.effect;"},
		{"  name: gpu", "name: gpu", "name: unknown field: perhaps you mean metadata.name;"},
		{"spec:", "labels: {}\nspec:", "labels: unknown field: perhaps you mean metadata.labels;"},
		{"spec:", "  spec: {}\nspec:", "metadata.spec: unknown field: the fields here are annotations, "},
		{"spec:", "items: []\nspec:", "items: unknown field"},
		{"1m", "60", "spec.holdAfter: is 60: write a duration with its unit"},
		{"1m", "soon", `spec.holdAfter: is "soon": write a duration with its unit`},
		{"holdAfter: 1m", `dryRun: "true"`, "write true or false, without quotes"},
		{"  - type", "    type", "write a list, with '- ' before each entry"},
		{"      pool: gpu", "      - pool: gpu", `spec.nodeSelector.matchLabels: is [{"pool":"gpu"}]: write an object`},
		{"    effect", "   effect", "line 15: did not find expected key: check the indentation"},
		{"    effect", "\teffect", "line 16: indent with spaces, not tabs"},
		{"v1alpha1", "v1", "apiVersion: write readiness.node.x-k8s.io/v1alpha1"},
		{"kind: NodeReadinessRule", "kind: NodeReadynessRule", "kind: write NodeReadinessRule"},
		{"kind: NodeReadinessRule\n", "", "standard input: the document at line 5: an object has no kind"},
		{"  name: gpu\n", "", "metadata.name: missing"},
		{"1m", "*minute", "unknown anchor 'minute'"},
		{"pool: gpu", "pool: 1", "spec.nodeSelector.matchLabels.pool: is 1: write a string"},
		{"  name: gpu\n", "  name: gpu\n  labels: {a: 1}\n", "metadata.labels.a: is 1: write a string"},
		{"v1alpha1", "v1/alpha1", "apiVersion: write readiness.node.x-k8s.io/v1alpha1"},
		{"1m", "&loop [*loop]", "anchor 'loop' value contains itself"},
		{"1m", "!!int soon", "cannot decode !!str `soon` as a !!int"},
		{clean, "apiVersion: v1\nkind: List\nitems: [{a: b}]\n", "an object has no kind"},
		{clean, "apiVersion: v1\nkind: List\nitems: [a]\n", "an object has no kind"},
		{clean, `{"kind": "Namespace"}` + "\n" + clean, "check the commas"},
		{clean, "--- " + clean, "put --- on a line of its own"},
		{clean, "```yaml\n" + clean + "```\n", "line 5: this is a Markdown fence"},
		{clean, "// GPUs\n" + clean, "line 5: a comment starts with #"},
		{"kind: ", "kind:\u00a0", "line 6: it has a no-break space"},
		{clean, strings.ReplaceAll(other+"---\n"+clean, "\n", "\r"), "not with CR alone"},
		{clean, "- a\n", "put several in a List"},
		{clean, `{"kind": "List" "items": []}`, "check the commas"},
		{clean, clean + "---\n" + clean, "has a rule of this name already"},
		{clean, clean + clean, "write --- between objects"},
	} {
		faults := faultsOf(read(t, other+"---\n"+strings.Replace(clean, tc.from, tc.to, 1)))
		if len(faults) != 1 || !strings.Contains(faults[0], tc.want) {
			t.Errorf("with %q for %q: got %q, want one fault with %q", tc.to, tc.from, faults, tc.want)
		}
	}
}

const template = `apiVersion: v1
kind: PodTemplate
metadata: {name: burn, namespace: tests, creationTimestamp: null}
template:
  spec:
    securityContext: {runAsUser: 65532}
    containers:
    - name: burn
      command: [burn, "60"]
      resources: {limits: {nvidia.com/gpu: 8}}
`

func TestTemplates(t *testing.T) {
	m := read(t, template+"---\napiVersion: example.com/v1\nkind: PodTemplate\nown: field\n")
	if len(m.Faults) > 0 || len(m.Templates) != 1 || *m.Templates[0].Template.Spec.SecurityContext.RunAsUser != 65532 {
		t.Fatalf("got %+v", m)
	}
	for _, tc := range []struct{ from, to, want string }{
		{"65532", `"65532"`, `standard input: PodTemplate burn: template.spec.securityContext.runAsUser: is "65532": ` +
			"write a whole number, without quotes"},
		{`"60"`, "60", "template.spec.containers[0].command[1]: is 60: write a string"},
		{"gpu: 8", "gpu: all", `limits.nvidia.com/gpu: is "all": write a quantity`},
		{"command", "Command", "Command: unknown field: perhaps you mean command;"},
		{"template:\n  spec:", "spec:\n  spec:", "spec: unknown field: perhaps you mean template.spec;"},
		{"v1", "apps/v1", "apiVersion: write v1"},
		{"PodTemplate", "Podtemplate", "kind: write PodTemplate"},
		{"PodTemplate", "PodTemplate.", "kind: write PodTemplate"},
		{"{name: burn, ", "{", "metadata.name: missing"},
	} {
		m := read(t, strings.Replace(template, tc.from, tc.to, 1))
		if len(m.Templates) > 0 || len(m.Faults) != 1 || !strings.Contains(m.Faults[0], tc.want) {
			t.Errorf("with %q for %q: got %q, want one fault with %q", tc.to, tc.from, m.Faults, tc.want)
		}
	}
}

func TestWholeNumberWithAPoint(t *testing.T) {
	data, _ := yaml.YAMLToJSON([]byte(clean))
	rule := read(t, strings.Replace(string(data), `"holdAfter":"1m"`, `"maxHeld":2.0`, 1)).Rules[0]
	if len(rule.Faults) > 0 || rule.Object.Spec.MaxHeld.IntValue() != 2 {
		t.Errorf("got %+v", rule)
	}
}

func TestRepeatedFieldIsAWarning(t *testing.T) {
	rule := read(t, clean+"  holdAfter: 2m\n").Rules[0]
	warned := len(rule.Warnings) == 1 && strings.Contains(rule.Warnings[0], `line 17: key "holdAfter"`)
	if len(rule.Faults) > 0 || !warned {
		t.Errorf("got faults %q and warnings %q", rule.Faults, rule.Warnings)
	}
}

func TestAliasesHaveALimit(t *testing.T) {
	repeat := func(value string, times int) string {
		return "kind: ConfigMap\nlong: &long " + value + "\ndata:\n" + strings.Repeat("- *long\n", times)
	}
	nested := "kind: ConfigMap\na0: &a0 []\n"
	for i := range 70 {
		nested += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	long := strings.Repeat("x", 190_000)
	for name, content := range map[string]string{
		"one long string":        repeat(long, 3000),
		"aliases of aliases":     nested,
		"spread over documents":  repeat(long, 10) + "---\n" + repeat(long, 80),
		"in a document of flows": "{kind: ConfigMap, a: &a " + long + ", b: [" + strings.Repeat("*a,", 3000) + "]}\n",
	} {
		m := read(t, content+"---\n"+clean)
		if len(m.Faults) != 1 || !strings.Contains(m.Faults[0], "aliases take the input past the limit of 16 MiB") {
			t.Errorf("%s: got faults %.300q", name, m.Faults)
		}
		if len(m.Rules) != 1 {
			t.Errorf("%s: the rule after it was not read", name)
		}
	}
}

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := Read([]string{"-"}, false, endless{})
	if err == nil || !strings.Contains(err.Error(), "larger than the limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{"a.yaml", "b.yml", "notes.txt", "deep/c.yaml"} {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		content := strings.Replace(clean, "name: gpu", "name: "+filepath.Base(path), 1)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	for recursive, want := range map[bool][]string{false: {"a.yaml", "b.yml"}, true: {"a.yaml", "b.yml", "c.yaml"}} {
		m, err := Read([]string{link}, recursive, nil)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, rule := range m.Rules {
			got = append(got, rule.Object.Name)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("recursive %v (-want +got):\n%s", recursive, diff)
		}
	}
}

func TestNoSlipMakesTheRuleVanish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(clean)-1).Draw(t, "at")
		slips := []string{"", " ", "\t", "\n", ":", "- ", "\"", "[", "{", "#", "*", "x"}
		slip := rapid.SampledFrom(slips).Draw(t, "slip")
		if m := read(t, clean[:at]+slip+clean[at+1:]); len(m.Rules)+len(m.Faults) == 0 {
			t.Fatalf("neither a rule nor a fault: %+v", m)
		}
	})
}
