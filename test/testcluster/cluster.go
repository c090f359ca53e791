// Package testcluster runs a real etcd, kube-apiserver and kube-scheduler on
// loopback, for the demo, the tests and the benchmark. It starts them itself, not
// through envtest, because those need to kill, freeze and restart single processes,
// and must leave none behind when they are killed themselves.
package testcluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Options shape a cluster.
type Options struct {
	// Scheduler also starts kube-scheduler.
	Scheduler bool
	// ControllerManager also starts kube-controller-manager, which only conda-forge's Kubernetes has.
	ControllerManager bool
	// NodeGracePeriod is how long that waits for a node's heartbeat. The default is 5 minutes, so that a busy
	// machine does not make nodes look dead.
	NodeGracePeriod time.Duration
	// APIServerArgs are added to kube-apiserver's flags.
	APIServerArgs []string
}

// Cluster is a running control plane. It has no kubelet.
type Cluster struct {
	// Dir holds the cluster's data, logs and kubeconfigs.
	Dir string
	// Kubeconfig, Config, Client and Clientset all act as the administrator.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	Clientset  *kubernetes.Clientset

	etcd, apiServer         *Process
	etcdArgs, apiServerArgs []string
	etcdURL                 string

	mu        sync.Mutex
	processes []*Process
}

// Start returns once the API server is ready. The caller must call Stop.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	TrackManifests()
	dir, err := os.MkdirTemp("", "nrc-cluster-")
	if err != nil {
		return nil, fmt.Errorf("create the cluster's folder: %w", err)
	}
	c := &Cluster{Dir: dir}
	if err := c.start(ctx, options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop kills all that the cluster started, and removes its folder.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
	_ = os.RemoveAll(c.Dir) // It is a temporary folder.
}

// APIServer returns the running kube-apiserver.
func (c *Cluster) APIServer() *Process { return c.apiServer }

// Etcd returns the running etcd.
func (c *Cluster) Etcd() *Process { return c.etcd }

// StartAPIServer starts kube-apiserver again, on the same port and data, after the
// caller has ended it.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	if c.apiServer, err = c.runAsset("kube-apiserver", c.apiServerArgs...); err != nil {
		return err
	}
	return c.apiServer.await(ctx, c.ready)
}

func (c *Cluster) ready(ctx context.Context) bool {
	return c.Clientset.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil &&
		c.Clientset.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error() == nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	var ports [3]int
	for i := range ports {
		port, err := FreePort()
		if err != nil {
			return err
		}
		ports[i] = port
	}
	etcd, peer, port := "http://"+loopback(ports[0]), "http://"+loopback(ports[1]), ports[2]
	c.etcdURL = etcd
	c.etcdArgs = []string{
		"--data-dir", c.path(etcdData), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--quota-backend-bytes", strconv.Itoa(8 << 30),
	}
	if err := c.startEtcd(); err != nil {
		return err
	}
	if err := c.issueCredentials(port); err != nil {
		return fmt.Errorf("issue the cluster's credentials: %w", err)
	}
	c.apiServerArgs = append([]string{
		"--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", strconv.Itoa(port),
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/16", "--allow-privileged",
		"--tls-cert-file", c.path("tls.crt"), "--tls-private-key-file", c.path("tls.key"),
		"--token-auth-file", c.path("tokens.csv"), "--authorization-mode", "Node,RBAC",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", c.path("sa.key"), "--service-account-signing-key-file", c.path("sa.key"),
		"--enable-admission-plugins", "NodeRestriction",
	}, options.APIServerArgs...)
	if !options.ControllerManager {
		// No controller would make service accounts, or lift the not-ready taint.
		c.apiServerArgs = append(c.apiServerArgs, "--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition")
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return c.startControllers(options)
}

func (c *Cluster) startControllers(options Options) (err error) {
	args := []string{"--kubeconfig", c.Kubeconfig, "--leader-elect=false", "--secure-port", "0"}
	if options.Scheduler {
		_, err = c.runAsset("kube-scheduler", args...)
	}
	if options.ControllerManager && err == nil {
		grace := cmp.Or(options.NodeGracePeriod, 5*time.Minute)
		_, err = c.runAsset("kube-controller-manager", append(args, "--node-monitor-grace-period", grace.String(),
			"--node-monitor-period", min(grace/4, 5*time.Second).String(),
			"--service-account-private-key-file", c.path("sa.key"))...)
	}
	return err
}

func (c *Cluster) issueCredentials(port int) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		"tls.crt": certificate, "tls.key": key, "sa.key": signingKey,
		"tokens.csv": []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	c.Config = &rest.Config{
		Host: "https://" + loopback(port), BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, WarningHandler: rest.NoWarnings{},
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Config); err != nil {
		return err
	}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: Scheme()})
	return err
}

// Scheme knows the built-in kinds, CRDs and rules.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) runAsset(name string, args ...string) (*Process, error) {
	path, err := Asset(name)
	if err != nil {
		return nil, err
	}
	return c.Run(path, nil, args...)
}
