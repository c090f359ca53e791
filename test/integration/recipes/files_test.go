package recipes

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// setting is a dotted path in a file under examples/recipes.
type setting struct{ file, path string }

// read decodes a setting strictly, so that a misspelt field fails.
func read[T any](t testing.TB, s setting) (value T) {
	t.Helper()
	var document map[string]any
	file, err := os.ReadFile(testcluster.RepoPath("examples/recipes", s.file))
	if err == nil {
		err = yaml.UnmarshalStrict(file, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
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
