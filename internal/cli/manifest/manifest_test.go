package manifest

import (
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
		"a List in a List": "apiVersion: v1\nkind: List\nitems:\n- {kind: Namespace}\n" +
			"- kind: List\n  items: [" + asJSON + "]\n",
		"as the server returns it": strings.Replace(clean, "  name: gpu\n",
			"  name: gpu\n  uid: abc\n  resourceVersion: \"7\"\n", 1) + "status: {later: 1}\n",
	} {
		m := read(t, content)
		if diff := cmp.Diff([]Rule{want}, m.Rules); diff != "" || len(m.Faults) > 0 {
			t.Errorf("%s: faults %v, rules (-want +got):\n%s", name, m.Faults, diff)
		}
	}
}

func TestFaultsNameTheFieldAndTheMend(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{`"True"`, "True",
			`spec.conditions[0].requiredStatus: without quotes this is a boolean, not a string: write "True"`},
		{"pool: gpu", "pool: true",
			`spec.nodeSelector.matchLabels.pool: without quotes this is a boolean, not a string: write "true"`},
		{"pool: gpu", "pool: 1.10", "spec.nodeSelector.matchLabels.pool: without quotes this is a number"},
		{"holdAfter", "holdafter", "spec.holdafter: unknown field: write holdAfter"},
		{"requiredStatus", "requierdStatus", "write requiredStatus"},
		{"holdAfter", "colour", "spec.colour: unknown field: remove it, or use one of checks, "},
		{"    effect", "  effect", "spec.effect: unknown field: check its indentation: it belongs under spec.taint"},
		{"  name: gpu", "name: gpu", "name: unknown field: check its indentation: it belongs under metadata"},
		{"spec:", "labels: {}\nspec:", "labels: unknown field: check its indentation: it belongs under metadata"},
		{"spec:", "  spec: {}\nspec:",
			"metadata.spec: unknown field: check its indentation: it belongs at the top level"},
		{"1m", "60", "spec.holdAfter: is 60: write a duration with its unit"},
		{"holdAfter: 1m", `dryRun: "true"`, "write true or false, without quotes"},
		{"  - type", "    type", "spec.conditions: is an object, not a list"},
		{"      pool: gpu", "      - pool: gpu", "spec.nodeSelector.matchLabels: is a list, not an object"},
		{"    effect", "   effect", `line 15: did not find expected key, ` +
			`at "key: readiness.k8s.io/gpu" or "effect: NoSchedule": check the indentation`},
		{"    effect", "\teffect", "indent with spaces, not tabs"},
		{"v1alpha1", "v1", "apiVersion: write readiness.node.x-k8s.io/v1alpha1"},
		{"kind: NodeReadinessRule", "kind: NodeReadynessRule", "kind: write NodeReadinessRule"},
		{"kind: NodeReadinessRule\n", "", "standard input: the document at line 5 has no kind"},
		{"  name: gpu\n", "", "metadata.name: missing"},
		{"1m", "*minute", "the document at line 5 is not YAML"},
		{clean, "- a\n", "is not a Kubernetes object"},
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
	for recursive, want := range map[bool][]string{false: {"a.yaml", "b.yml"}, true: {"a.yaml", "b.yml", "c.yaml"}} {
		m, err := Read([]string{dir}, recursive, nil)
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
