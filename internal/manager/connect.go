package manager

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodeclient"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

const (
	podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	// dialTimeout is client-go's own.
	dialTimeout = 30 * time.Second
)

// connect returns the configuration for all requests but those for the lease, which no limit may hold up.
func (o *Options) connect(cluster *rest.Config, identity string) (*rest.Config, *lease.Lease, error) {
	base := rest.CopyConfig(cluster)
	base.UserAgent, base.QPS = v1alpha1.ControllerName+"/"+version.String(), -1
	held, err := o.newLease(base, identity)
	if err != nil {
		return nil, nil, err
	}
	limited := rest.CopyConfig(base)
	if o.qps > 0 {
		burst := o.burst
		if burst <= 0 {
			burst = int(math.Ceil(o.qps))
		}
		limited.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(o.qps), burst)
	}
	return limited, held, nil
}

func (o *Options) newLease(config *rest.Config, identity string) (*lease.Lease, error) {
	if !o.leaderElect {
		return lease.Unelected(), nil
	}
	namespace := o.leaseNamespace
	if namespace == "" {
		own, err := os.ReadFile(podNamespaceFile)
		if err != nil {
			return nil, fmt.Errorf("--leader-elect needs --leader-election-namespace outside a pod "+
				"with a service account: %w", err)
		}
		namespace = strings.TrimSpace(string(own))
	}
	return lease.New(config, namespace, identity, o.renewDeadline())
}

// ownConnection is for busy watches. On one HTTP/2 connection with the answers to a burst of writes, a watch falls
// behind until the API server cuts it, which costs a list. client-go shares no connection between dialers.
func ownConnection(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	return config
}

// connection has the clients for built-in resources that share one connection.
type connection struct {
	kubernetes.Interface
	nodes rest.Interface
	http  *http.Client
}

func dial(config *rest.Config) (c *connection, err error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c = &connection{}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("set up the connection to %s: %w", config.Host, err)
	}
	if c.Interface, err = kubernetes.NewForConfigAndClient(config, c.http); err != nil {
		return nil, fmt.Errorf("create the client: %w", err)
	}
	if c.nodes, err = nodeclient.New(config, c.http); err != nil {
		return nil, fmt.Errorf("create the client for nodes: %w", err)
	}
	return c, nil
}
