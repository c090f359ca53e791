// Package cluster reads what the plugin's commands need, and has gate decide about it.
package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// Client talks to one cluster. It needs no discovery.
type Client struct {
	kubernetes.Interface
	// RuleAPI serves the rules' group and version, in JSON.
	RuleAPI rest.Interface

	metadata metadata.Interface
	clock    clock.PassiveClock
	// skew is how far the API server's clock is ahead of ours.
	skew atomic.Int64
}

// New returns a client. It sends no request.
func New(config *rest.Config, clock clock.PassiveClock) (*Client, error) {
	c := &Client{clock: clock}
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.WarningHandler = -1, "kubectl-readiness/"+version.String(), rest.NoWarnings{}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, c} })
	if err := c.connect(config); err != nil {
		return nil, fmt.Errorf("set up the connection: %w", err)
	}
	return c, nil
}

func (c *Client) connect(config *rest.Config) error {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	if c.Interface, err = kubernetes.NewForConfigAndClient(config, httpClient); err != nil {
		return err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	c.RuleAPI, err = rest.RESTClientForConfigAndClient(config, httpClient)
	return err
}

// ReadinessAPI implements check.Client.
func (c *Client) ReadinessAPI() rest.Interface { return c.RuleAPI }

// Now is the cluster's time, once a request has been answered. By a laptop's own
// clock a live lease could look expired, and a new bypass could be over already.
func (c *Client) Now() time.Time { return c.clock.Now().Add(time.Duration(c.skew.Load())) }

// dateReader learns the skew from the Date header.
type dateReader struct {
	next   http.RoundTripper
	client *Client
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := d.client.clock.Now()
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		// The header is in whole seconds, and from some moment of the round trip.
		skew := date.Sub(d.client.clock.Now())
		if skew <= 0 && date.Add(time.Second).After(sent) {
			skew = 0
		}
		d.client.skew.Store(int64(skew))
	}
	return response, nil
}

// Each visits the items of a list. It reads the next pages while it does.
func Each[T, L runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions,
	visit func(T),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		visit(item.(T))
		return nil
	})
}

// Names lists the names of a resource's objects.
func (c *Client) Names(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]string, error) {
	var names []string
	err := Each(ctx, c.metadata.Resource(resource).Namespace(namespace).List, metav1.ListOptions{},
		func(object *metav1.PartialObjectMetadata) { names = append(names, object.Name) })
	return names, err
}

// Serves says that the cluster is known to have an API group.
func (c *Client) Serves(ctx context.Context, group string) bool {
	return c.CoreV1().RESTClient().Get().AbsPath("/apis", group).Do(ctx).Error() == nil
}

// Node reads one node.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("get node %s: %w", name, err)
	}
	return node, nil
}

// Nodes reads each named node once. A command reads all before it writes any, so that a mistyped
// name changes nothing.
func (c *Client) Nodes(ctx context.Context, names []string) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		node, err := c.Node(ctx, name)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}
