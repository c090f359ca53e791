// Package install tests the chart, the manifests and the addon as far as that needs no kubelet.
package install

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

var chart = testcluster.RepoPath("charts/node-readiness-controller")

var crdNames = []string{v1alpha1.CRDName, v1alpha1.EvaluationCRDName, v1alpha1.TaskCRDName}

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// helm returns the output, or on failure the error message. It sees no cluster but the given one.
func helm(t *testing.T, kubeconfig string, args ...string) (output string, ok bool) {
	t.Helper()
	testcluster.TrackManifests()
	// Looking the program up also tells Go's test cache of it.
	program, err := exec.LookPath(cmp.Or(os.Getenv("HELM"), testcluster.RepoPath("bin/helm/conda/bin/helm")))
	if err != nil {
		t.Fatalf("find helm, which `make test` fetches: %v", err)
	}
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+cmp.Or(kubeconfig, t.TempDir()+"/none"), "KUBECACHEDIR="+t.TempDir())
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatalf("run helm: %v", err)
	}
	if err != nil {
		return stderr.String(), false
	}
	return string(stdout), true
}

func mustHelm(t *testing.T, e *harness.Env, args ...string) {
	t.Helper()
	if output, ok := helm(t, e.Kubeconfig, append(args, "--timeout=2m")...); !ok {
		t.Fatalf("helm %v: %s", args, output)
	}
}

type objects []*unstructured.Unstructured

func decode(t *testing.T, manifest string) objects {
	t.Helper()
	decoded, err := testcluster.Decode([]byte(manifest))
	must(t, err)
	return decoded
}

func render(t *testing.T, args ...string) objects {
	t.Helper()
	output, ok := helm(t, "", append([]string{"template", "nrc", chart, "--namespace", "default"}, args...)...)
	if !ok {
		t.Fatal(output)
	}
	return decode(t, output)
}

func kustomize(t *testing.T, dir string) objects {
	t.Helper()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).
		Run(filesys.MakeFsOnDisk(), testcluster.RepoPath(dir))
	must(t, err)
	manifest, err := built.AsYaml()
	must(t, err)
	return decode(t, string(manifest))
}

// names returns Kind/name of each object, sorted.
func (all objects) names() (names []string) {
	for _, object := range all {
		names = append(names, object.GetKind()+"/"+object.GetName())
	}
	return slices.Sorted(slices.Values(names))
}

// find returns the first object of a kind whose name ends as given.
func (all objects) find(t *testing.T, kind, suffix string) *unstructured.Unstructured {
	t.Helper()
	for _, object := range all {
		if object.GetKind() == kind && strings.HasSuffix(object.GetName(), suffix) {
			return object
		}
	}
	t.Fatalf("no %s named *%s among %v", kind, suffix, all.names())
	return nil
}

func (all objects) deployment(t *testing.T) (deployment appsv1.Deployment) {
	t.Helper()
	object := all.find(t, "Deployment", "-manager").Object
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, &deployment, true))
	return deployment
}
