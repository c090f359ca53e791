// Package rulecache follows the cluster's rules, compiles each once, and hands them
// out as snapshots that never change.
package rulecache

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pageSize = 50

// Cache holds the rules.
type Cache struct {
	*watchcache.Cache[*v1alpha1.NodeReadinessRule, Stored]
	// Client reads and writes rules on the API server.
	Client rest.Interface

	metadata   metadata.ResourceInterface
	snapshot   atomic.Pointer[Snapshot]
	reconnects atomic.Uint64

	// mu also keeps listeners from being called with snapshots out of order.
	mu         sync.Mutex
	onSnapshot func(*Snapshot)
	onObject   []func(name string)
}

// New returns a cache that is empty until it runs.
func New(config *rest.Config, httpClient *http.Client, onHealth func(error)) (*Cache, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	kind, codecs := v1alpha1.GroupVersion.WithKind(v1alpha1.Kind), serializer.NewCodecFactory(scheme)
	client, err := apiutil.RESTClientForGVK(kind, true, false, config, codecs, httpClient)
	if err != nil {
		return nil, fmt.Errorf("create the client for rules: %w", err)
	}
	// Unlike the deadline of a context, this leaves out the wait for --kube-api-qps.
	impatient := *httpClient
	impatient.Timeout = confirmTimeout
	metadataClient, err := metadata.NewForConfigAndClient(config, &impatient)
	if err != nil {
		return nil, fmt.Errorf("create the client for the metadata of rules: %w", err)
	}
	c := &Cache{
		Client:   client,
		metadata: metadataClient.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.Resource)),
	}
	c.snapshot.Store(newSnapshot(c, nil))
	c.Cache = watchcache.New(watchcache.Config[*v1alpha1.NodeReadinessRule, Stored]{
		Source:   &watchcache.Source{Client: client, Resource: v1alpha1.Resource, Decoder: codecs.UniversalDeserializer()},
		HasRoom:  memory.NodesAndRules.HasRoom,
		PageSize: pageSize,
		Reduce:   Pack,
		OnChange: func(name string, _, _ *Stored) { c.changed(name) },
		OnHealth: func(health error) {
			onHealth(health)
			c.Announce()
		},
		OnReconnect: func() {
			c.reconnects.Add(1)
			c.Announce()
		},
	})
	return c, nil
}

// Snapshot returns the rules as they are now.
func (c *Cache) Snapshot() *Snapshot { return c.snapshot.Load() }

// OnSnapshot calls f with the current snapshot, and then with each new one.
func (c *Cache) OnSnapshot(f func(*Snapshot)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onSnapshot = f
	f(c.Snapshot())
}

// OnObject calls f with the name of each rule, and then on any change of one.
func (c *Cache) OnObject(f func(name string)) {
	c.mu.Lock()
	c.onObject = append(c.onObject, f)
	c.mu.Unlock()
	c.Announce()
}

// Announce tells OnObject's listeners of every rule, after a change that concerns the status of all.
func (c *Cache) Announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.Keys() {
		c.announce(name)
	}
}

// Reconnects counts the watches that were begun afresh. A change of the CRD ends the running one.
func (c *Cache) Reconnects() uint64 { return c.reconnects.Load() }

// Wrote takes in a rule that the API server returned for a write.
func (c *Cache) Wrote(rule *v1alpha1.NodeReadinessRule) {
	c.Advance(rule)
	c.changed(rule.Name)
}

// List reads the rules from the API server, past the cache.
func (c *Cache) List(ctx context.Context) ([]v1alpha1.NodeReadinessRule, error) {
	var list v1alpha1.NodeReadinessRuleList
	if err := c.Client.Get().Resource(v1alpha1.Resource).Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("list rules: %w", err)
	}
	return list.Items, nil
}

// Behind says that a rule has been edited, bypassed or deleted, and that the watch has yet to bring that. While the
// watch is broken, or if the list fails, the last known rule stays in force.
func (c *Cache) Behind(ctx context.Context, rule *gate.Rule) bool {
	if c.Health() != nil {
		return false
	}
	named := fields.OneTermEqualSelector(metav1.ObjectNameField, rule.Name).String()
	list, err := c.metadata.List(ctx, metav1.ListOptions{FieldSelector: named})
	return err == nil && !slices.ContainsFunc(list.Items, func(live metav1.PartialObjectMetadata) bool {
		return describes(rule, &live.ObjectMeta)
	})
}

// Live compiles the rules that List reads.
func (c *Cache) Live(ctx context.Context) ([]*gate.Rule, error) {
	sources, err := c.List(ctx)
	return gate.CompileAll(sources), err
}

func (c *Cache) changed(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if rules := c.compile(name); !slices.Equal(rules, c.Snapshot().Rules) {
		snapshot := newSnapshot(c, rules)
		c.snapshot.Store(snapshot)
		if c.onSnapshot != nil {
			c.onSnapshot(snapshot)
		}
	}
	c.announce(name)
}

func (c *Cache) announce(name string) {
	for _, f := range c.onObject {
		f(name)
	}
}

// compile reuses each rule in which nothing that decisions read has changed.
func (c *Cache) compile(changed string) []*gate.Rule {
	known := map[types.UID]*gate.Rule{}
	for _, rule := range c.Snapshot().Rules {
		known[rule.UID] = rule
	}
	var rules []*gate.Rule
	for _, name := range c.Keys() {
		stored := c.Get(name)
		if stored == nil || gate.Finalized(&stored.NodeReadinessRule) {
			continue
		}
		source := &stored.NodeReadinessRule
		rule := known[source.UID]
		// After a restore of etcd, a generation can come again with another spec.
		sameSpec := rule != nil && (name != changed || equality.Semantic.DeepEqual(rule.Spec, source.Spec))
		if !sameSpec || !stored.Is(rule) {
			rule = gate.Compile(source)
		}
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, gate.ByName)
	return rules
}
