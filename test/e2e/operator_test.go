//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// operator is another project's controller. It runs beside the API server, as the administrator.
type operator struct {
	// name is that of its program, and of the file with its CRDs and webhooks.
	name        string
	webhookPort int
	env, args   []string
}

// servingDir is where controller-runtime looks for the webhooks' certificate, under TMPDIR.
const servingDir = "k8s-webhook-server/serving-certs"

// startOperator does not wait for the webhooks, which refuse all until they are up.
func (e env) startOperator(o operator) {
	e.T.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeIP, nil, nil)
	e.Must(err)
	dir := filepath.Join(state(o.name), servingDir)
	e.Must(os.MkdirAll(dir, 0o700))
	e.write(dir+"/tls.crt", string(certificate))
	e.write(dir+"/tls.key", string(key))

	objects, err := testcluster.Decode([]byte(e.read(neighbour(o.name + ".yaml"))))
	e.Must(err)
	for _, object := range objects {
		if webhooks, are := object.Object["webhooks"].([]any); are {
			object.SetName(o.name)
			for _, webhook := range webhooks {
				e.redirect(webhook.(map[string]any), o.webhookPort, certificate)
			}
		}
		e.Create(object)
		if object.GetKind() == "CustomResourceDefinition" {
			e.awaitEstablished(object.GetName())
		}
	}
	process, err := e.Run(neighbour(o.name), append(o.env, "TMPDIR="+state(o.name)), o.args...)
	e.Must(err)
	e.T.Cleanup(func() {
		process.Kill()
		if log := process.Log(); e.T.Failed() {
			e.T.Logf("the log of %s ends:\n%s", o.name, log[max(0, len(log)-5000):])
		}
	})
}

// redirect points a webhook to a port of the first node, in place of a Service.
func (e env) redirect(webhook map[string]any, port int, ca []byte) {
	e.T.Helper()
	path, _, err := unstructured.NestedString(webhook, "clientConfig", "service", "path")
	e.Must(err)
	webhook["clientConfig"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&admissionv1.WebhookClientConfig{
		URL: new(fmt.Sprintf("https://%s:%d%s", nodeIP, port, path)), CABundle: ca,
	})
	e.Must(err)
}

func (e env) awaitEstablished(name string) {
	e.T.Helper()
	e.Eventually(name+" is served", func() error {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := e.Client.Get(e.T.Context(), client.ObjectKey{Name: name}, crd); err != nil {
			return err
		}
		return harness.Want(apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), "its status is %+v", crd.Status)
	})
}

// defineStandIn has the API server store a kind of a program that the tests play, with any fields.
func (e env) defineStandIn(kind schema.GroupVersionKind, labels map[string]string) {
	e.T.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: resource.GroupResource().String(), Labels: labels},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: resource.Resource},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
			}},
		},
	}
	e.Create(crd)
	e.awaitEstablished(crd.Name)
}

// admit applies a manifest once the webhooks are up.
func (e env) admit(manifest string) {
	e.T.Helper()
	e.Eventually("the objects are admitted", func() error {
		_, err := execute(manifest, "kubectl", "apply", "-f", "-")
		return err
	})
}

func (e env) listKind(kind schema.GroupVersionKind) []unstructured.Unstructured {
	e.T.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	e.Must(e.Client.List(e.T.Context(), list))
	return list.Items
}
