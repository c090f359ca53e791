package testcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Where the shipped manifests put the manager.
const (
	Namespace      = "nrr-system"
	ServiceAccount = "nrr-controller-manager"
)

// CRDFile is the shipped CRD, from the root of the checkout.
const CRDFile = "config/crd/bases/readiness.node.x-k8s.io_nodereadinessrules.yaml"

// EvaluationCRDFile is the shipped CRD of evaluations.
const EvaluationCRDFile = "config/crd/bases/readiness.node.x-k8s.io_nodereadinessevaluations.yaml"

// TaskCRDFile is the shipped CRD of tasks.
const TaskCRDFile = "config/crd/bases/readiness.node.x-k8s.io_nodereadinesstasks.yaml"

// Install applies the shipped CRDs of rules and tasks, and the manager's shipped account and roles.
func (c *Cluster) Install(ctx context.Context) error {
	if err := c.InstallCRD(ctx, RepoPath(CRDFile)); err != nil {
		return err
	}
	if err := c.installCRD(ctx, RepoPath(TaskCRDFile), &v1alpha1.NodeReadinessTaskList{}); err != nil {
		return err
	}
	return c.InstallRBAC(ctx)
}

// InstallCRD applies a CRD for rules, and waits until they are served.
func (c *Cluster) InstallCRD(ctx context.Context, path string) error {
	return c.installCRD(ctx, path, &v1alpha1.NodeReadinessRuleList{})
}

func (c *Cluster) installCRD(ctx context.Context, path string, list client.ObjectList) error {
	if err := c.ApplyFiles(ctx, path); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, pollPause, time.Minute, true, func(ctx context.Context) (bool, error) {
		return c.Client.List(ctx, list) == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait until %s is served: %w", path, err)
	}
	return nil
}

// InstallEvaluations applies a CRD for evaluations, and waits until they are served.
func (c *Cluster) InstallEvaluations(ctx context.Context, path string) error {
	return c.installCRD(ctx, path, &v1alpha1.NodeReadinessEvaluationList{})
}

// InstallRBAC applies the manager's shipped namespace, account and roles.
func (c *Cluster) InstallRBAC(ctx context.Context) error {
	if err := c.EnsureNamespace(ctx, Namespace); err != nil {
		return err
	}
	return c.ApplyFiles(ctx, RepoPath("config/rbac/role.yaml"), RepoPath("config/rbac/account.yaml"))
}

// EnsureNamespace creates a namespace unless it exists.
func (c *Cluster) EnsureNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return client.IgnoreAlreadyExists(c.Client.Create(ctx, namespace))
}

// ApplyFiles applies the objects in YAML files.
func (c *Cluster) ApplyFiles(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		manifest, err := os.ReadFile(path)
		if err == nil {
			err = c.Apply(ctx, manifest)
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", path, err)
		}
	}
	return nil
}

// Apply applies the objects in a YAML stream, on the server side.
func (c *Cluster) Apply(ctx context.Context, manifest []byte) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	for _, object := range objects {
		err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object),
			client.FieldOwner("testcluster"), client.ForceOwnership)
		if err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// Decode returns the objects in a YAML stream.
func Decode(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifest))
	for {
		var object *unstructured.Unstructured
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("decode YAML: %w", err)
		case object != nil:
			objects = append(objects, object)
		}
	}
}

// ConfigFor returns a client configuration that acts as an existing service account.
func (c *Cluster) ConfigFor(ctx context.Context, namespace, account string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))},
	}
	token, err := c.Clientset.CoreV1().ServiceAccounts(namespace).
		CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("get a token for %s/%s: %w", namespace, account, err)
	}
	config := rest.CopyConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

// WriteKubeconfig saves a configuration's host, CA and token, and returns the file's path.
func (c *Cluster) WriteKubeconfig(config *rest.Config) (string, error) {
	const name = "testcluster"
	file, err := os.CreateTemp(c.Dir, "kubeconfig-")
	if err != nil {
		return "", fmt.Errorf("create a kubeconfig: %w", err)
	}
	return file.Name(), errors.Join(file.Close(), clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: config.Host, CertificateAuthorityData: config.CAData},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, file.Name()))
}
