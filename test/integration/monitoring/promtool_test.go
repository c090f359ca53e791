//go:build e2e

package monitoring

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestAlertsFireAndStayQuiet(t *testing.T) {
	// promtool compares all annotations. The cases spell out the one that is a template.
	file := alertFile(t)
	for _, group := range file.Groups {
		for _, a := range group.Rules {
			delete(a.Annotations, "summary")
			delete(a.Annotations, "runbook_url")
		}
	}
	dir := t.TempDir()
	rules, err := yaml.Marshal(file)
	if err := errors.Join(err, os.CopyFS(dir, os.DirFS("testdata")),
		os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600)); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("promtool", "test", "rules", filepath.Join(dir, "alerts.yaml")).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}
