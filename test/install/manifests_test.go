package install

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/install/minikube"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestOverlays(t *testing.T) {
	base := []string{
		"Namespace/nrr-system", "Deployment/nrr-controller-manager", "ServiceAccount/nrr-controller-manager",
		"ClusterRole/nrr-manager-role", "ClusterRoleBinding/nrr-manager-rolebinding",
		"Role/nrr-leader-election-role", "RoleBinding/nrr-leader-election-rolebinding",
		"ClusterRole/nrr-nodereadinessrule-admin-role", "ClusterRole/nrr-nodereadinessrule-editor-role",
		"ClusterRole/nrr-nodereadinessrule-viewer-role", "ResourceQuota/nrr-critical-pods",
	}
	var crds []string
	for _, name := range crdNames {
		crds = append(crds, "CustomResourceDefinition/"+name)
	}
	issuer := []string{"Issuer/nrr-selfsigned-issuer", "Certificate/nrr-ca", "Issuer/nrr-ca-issuer"}
	metrics := []string{"Service/nrr-metrics-service"}
	tls := []string{
		"Certificate/nrr-metrics-certs", "ClusterRole/nrr-metrics-auth-role",
		"ClusterRoleBinding/nrr-metrics-auth-rolebinding", "ClusterRole/nrr-metrics-reader",
	}
	webhook := []string{
		"Certificate/nrr-serving-cert", "Service/nrr-webhook-service",
		"ValidatingWebhookConfiguration/nrr-validating-webhook-configuration",
	}
	const tlsFlags = " --metrics-bind-address=:8443 --metrics-secure" +
		" --metrics-cert-dir=/tmp/k8s-metrics-server/metrics-certs"
	for dir, want := range map[string]struct {
		objects []string
		flags   string
	}{
		"default":           {base, ""},
		"overlays/metrics":  {slices.Concat(base, metrics), " --metrics-bind-address=:8080"},
		"overlays/tls":      {slices.Concat(base, issuer, metrics, tls), tlsFlags},
		"overlays/webhook":  {slices.Concat(base, issuer, webhook), " --enable-webhook"},
		"overlays/full":     {slices.Concat(base, issuer, metrics, tls, webhook), tlsFlags + " --enable-webhook"},
		"overlays/minikube": {slices.Concat(base, crds), ""},
	} {
		t.Run(dir, func(t *testing.T) {
			built := kustomize(t, "config/"+dir)
			if diff := cmp.Diff(slices.Sorted(slices.Values(want.objects)), built.names()); diff != "" {
				t.Errorf("objects (-want +got):\n%s", diff)
			}
			spec := built.deployment(t).Spec
			got := strings.Join(spec.Template.Spec.Containers[0].Command, " ")
			if got != "/manager --leader-elect --enable-node-readiness-evaluation"+want.flags {
				t.Errorf("the command is %s", got)
			}
			selector := map[string]string{
				"control-plane": "controller-manager", "app.kubernetes.io/name": "nrrcontroller",
			}
			diff := cmp.Diff(selector, spec.Selector.MatchLabels)
			if diff != "" {
				t.Errorf("the immutable selector (-want +got):\n%s", diff)
			}
		})
	}
}

func TestEveryWayHasTasksAndTheirRights(t *testing.T) {
	addon, err := minikube.Render(minikube.Images{Image: "controller:v1", Registry: "registry.test"})
	must(t, err)
	addonCRDs, err := os.ReadFile(testcluster.RepoPath("deploy/addons/nrc/crds.yaml"))
	must(t, err)
	crds := kustomize(t, "config/crd")
	for way, all := range map[string]objects{
		"install.yaml":      slices.Concat(crds, kustomize(t, "config/default")),
		"install-full.yaml": slices.Concat(crds, kustomize(t, "config/overlays/full")),
		"stock minikube":    kustomize(t, "config/overlays/minikube"),
		"addon":             slices.Concat(decode(t, string(addonCRDs)), decode(t, addon)),
		"chart":             render(t),
	} {
		t.Run(way, func(t *testing.T) {
			all.find(t, "CustomResourceDefinition", v1alpha1.TaskCRDName)
			var role rbacv1.ClusterRole
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(all.find(t, "ClusterRole", "manager-role").Object, &role))
			for resource, want := range map[string]string{
				v1alpha1.TaskResource: "create delete list patch watch",
				"priorityclasses":     "list watch " + v1alpha1.RetestPriorityClass,
			} {
				var rights []string
				for _, rule := range role.Rules {
					if slices.Contains(rule.Resources, resource) {
						rights = slices.Concat(rights, rule.Verbs, rule.ResourceNames)
					}
				}
				if got := strings.Join(rights, " "); got != want {
					t.Errorf("the manager's rights to %s are %q, want %q", resource, got, want)
				}
			}
		})
	}
}

func TestStaticPodKeepsEvaluations(t *testing.T) {
	manifest, err := os.ReadFile(testcluster.RepoPath("examples/static-pod/node-readiness-controller.yaml"))
	must(t, err)
	command := query(t, decode(t, string(manifest))[0], "{.spec.containers[0].command[*]}")
	if !slices.Contains(strings.Fields(command), "--enable-node-readiness-evaluation") {
		t.Errorf("the command is %s", command)
	}
}

func TestProviderCanRelabelCRD(t *testing.T) {
	for dir, want := range map[string]string{
		"config/crd": "node-readiness-controller", "test/install/testdata/provider": "my-platform",
	} {
		for _, name := range crdNames {
			crd := kustomize(t, dir).find(t, "CustomResourceDefinition", name)
			if got := crd.GetLabels()["app.kubernetes.io/managed-by"]; got != want {
				t.Errorf("in %s, %s is managed by %q, want %q", dir, name, got, want)
			}
		}
	}
}

func TestAddonRenders(t *testing.T) {
	path := "team/controller:v1@sha256:" + strings.Repeat("a", 64)
	for registry, overrides := range map[string]minikube.Images{
		"registered.test": {},
		"mirror.test":     {ImageRepository: "mirror.test"},
		"custom.test":     {ImageRepository: "mirror.test", CustomRegistry: "custom.test"},
	} {
		overrides.Image, overrides.Registry = path, "registered.test"
		manifest, err := minikube.Render(overrides)
		must(t, err)
		addon := decode(t, manifest)
		spec := addon.deployment(t).Spec
		pod := spec.Template.Spec
		if got := pod.Containers[0].Image; got != registry+"/"+path {
			t.Errorf("with %+v the image is %s", overrides, got)
		}
		const role = "node-role.kubernetes.io/control-plane"
		_, selects := pod.NodeSelector[role]
		if !selects || pod.Tolerations[0].Key != role || *spec.Replicas != 1 ||
			pod.PriorityClassName != "system-cluster-critical" {
			t.Errorf("it is not one critical replica on the control plane: %+v", spec)
		}
		for _, object := range addon {
			labels := object.GetLabels()
			if labels["kubernetes.io/minikube-addons"] != "nrc" ||
				labels["addonmanager.kubernetes.io/mode"] != "Reconcile" {
				t.Errorf("%s has the labels %v", object.GetName(), labels)
			}
		}
	}
}

func TestAddonRegistrations(t *testing.T) {
	registrations := func(image string) (string, error) {
		cmd := exec.Command(harness.Binary(t, "../hack/manifests"), "minikube", image)
		cmd.Dir = testcluster.RepoPath()
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	output, err := registrations("example.com/controller:v1")
	if err == nil || !strings.Contains(output, "registry/path:tag@sha256:digest") {
		t.Errorf("an image with no digest gave %v: %s", err, output)
	}
	path := "team/controller:v1@sha256:" + strings.Repeat("a", 64)
	output, err = registrations("localhost:5000/" + path)
	must(t, err)
	for _, want := range []string{
		`{"NrcController": "` + path + `"}`, `{"NrcController": "localhost:5000"}`,
		`"nrc/crds.yaml", vmpath.GuestAddonsDir, "nrc-crds.yaml"`, `"nrc/nrc.yaml.tmpl"`,
	} {
		if !strings.Contains(output, want) {
			t.Errorf("%s is not in:\n%s", want, output)
		}
	}
	source := strings.NewReplacer(
		"// deploy/addons/assets.go", "var (//",
		"// pkg/minikube/", ")\nvar _ = map[string]*Addon{//",
		"// pkg/addons/", "}\nvar _ = []*Addon{//",
	).Replace(output)
	if _, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+source+"}", 0); err != nil {
		t.Errorf("the three parts are not Go where they belong: %v", err)
	}
}
