package recipes

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// setting is a dotted path in a file under examples/recipes.
type setting struct{ file, path string }

// read decodes a setting strictly, so that a misspelt field fails.
func read[T any](t testing.TB, s setting) (value T) {
	t.Helper()
	document := readFile[map[string]any](t, s.file)
	field, found, err := unstructured.NestedFieldNoCopy(document, strings.Split(s.path, ".")...)
	if !found {
		t.Fatalf("%s does not set %s: %v", s.file, s.path, err)
	}
	encoded, err := json.Marshal(field)
	if err == nil {
		err = yaml.UnmarshalStrict(encoded, &value)
	}
	if err != nil {
		t.Fatalf("%s in %s: %v", s.path, s.file, err)
	}
	return value
}

// readFile decodes a whole file under examples/recipes, strictly.
func readFile[T any](t testing.TB, name string) (value T) {
	t.Helper()
	content, err := os.ReadFile(testcluster.RepoPath("examples/recipes", name))
	if err == nil {
		err = yaml.UnmarshalStrict(content, &value)
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

func readRule(t testing.TB, recipe string) *harness.Rule {
	t.Helper()
	return readFile[*harness.Rule](t, recipe+"/rule.yaml")
}

// rulePair is the form of a continuous recipe for Cluster Autoscaler.
type rulePair struct{ status, startup *harness.Rule }

func readPair(t testing.TB, recipe string) rulePair {
	t.Helper()
	rules := read[[]*harness.Rule](t, setting{recipe + "/cluster-autoscaler.yaml", "items"})
	if len(rules) != 2 {
		t.Fatalf("%s has %d rules for Cluster Autoscaler, want 2", recipe, len(rules))
	}
	return rulePair{status: rules[0], startup: rules[1]}
}

// recipesWithAPair returns those that need one: the continuous ones, but for those for repair, and for pools
// that Cluster Autoscaler does not scale.
func recipesWithAPair(t testing.TB) []string {
	t.Helper()
	return slices.DeleteFunc(recipesWithARule(t), func(recipe string) bool {
		spec := readRule(t, recipe).Spec
		return recipe == "karpenter" || recipe == "gpu-pool" ||
			spec.Repair != nil || spec.EnforcementMode != v1alpha1.EnforcementModeContinuous
	})
}

// recipesWithARule returns the names of their folders.
func recipesWithARule(t testing.TB) (recipes []string) {
	t.Helper()
	files, err := filepath.Glob(testcluster.RepoPath("examples/recipes/*/rule.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d rules: %v", len(files), err)
	}
	for _, file := range files {
		recipes = append(recipes, filepath.Base(filepath.Dir(file)))
	}
	return recipes
}
