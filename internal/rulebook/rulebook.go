// Package rulebook follows the cluster's rules, compiles each once, and hands them
// out as editions that never change.
package rulebook

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/mirror"
)

// pageSize is small because a rule with its status can be 1 MiB.
const pageSize = 20

// Book mirrors the rules.
type Book struct {
	*mirror.Mirror[*v1alpha1.NodeReadinessRule, v1alpha1.NodeReadinessRule]
	// Client reads and writes rules on the API server.
	Client rest.Interface

	metadata metadata.ResourceInterface
	edition  atomic.Pointer[Edition]
	watches  atomic.Uint64

	// mu also keeps listeners from being called with editions out of order.
	mu        sync.Mutex
	onEdition func(*Edition)
	onObject  func(name string)
}

// New returns a book that is empty until it runs.
func New(config *rest.Config, httpClient *http.Client, onHealth func(error)) (*Book, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	client, err := apiutil.RESTClientForGVK(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind), true, false, config, serializer.NewCodecFactory(scheme), httpClient)
	if err != nil {
		return nil, fmt.Errorf("create the client for rules: %w", err)
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("create the client for the metadata of rules: %w", err)
	}
	b := &Book{Client: client, onObject: func(string) {}, metadata: metadataClient.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.Resource))}
	b.edition.Store(&Edition{book: b})
	b.Mirror = mirror.New(mirror.Config[*v1alpha1.NodeReadinessRule, v1alpha1.NodeReadinessRule]{
		Source:   cache.NewFilteredListWatchFromClient(client, v1alpha1.Resource, "", func(*metav1.ListOptions) {}),
		PageSize: pageSize,
		Reduce: func(rule *v1alpha1.NodeReadinessRule) *v1alpha1.NodeReadinessRule {
			rule.ManagedFields = nil
			return rule
		},
		OnChange: func(name string, _, _ *v1alpha1.NodeReadinessRule) { b.changed(name) },
		OnHealth: func(health error) {
			onHealth(health)
			b.Announce()
		},
		OnWatch: func() {
			b.watches.Add(1)
			b.Announce()
		},
	})
	return b, nil
}

// Edition returns the rules as they are now.
func (b *Book) Edition() *Edition { return b.edition.Load() }

// OnEdition calls f with the current edition, and then with each new one.
func (b *Book) OnEdition(f func(*Edition)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.onEdition = f
	f(b.Edition())
}

// OnObject calls f with the name of each rule, and then on any change of one.
func (b *Book) OnObject(f func(name string)) {
	b.mu.Lock()
	b.onObject = f
	b.mu.Unlock()
	b.Announce()
}

// Announce tells OnObject's listener of every rule, after a change that concerns the status of all.
func (b *Book) Announce() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range b.Keys() {
		b.onObject(name)
	}
}

// Watches counts the watches that have begun. A change of the CRD ends the running one.
func (b *Book) Watches() uint64 { return b.watches.Load() }

// Wrote takes in a rule that the API server returned for a write.
func (b *Book) Wrote(rule *v1alpha1.NodeReadinessRule) {
	b.Advance(rule)
	b.changed(rule.Name)
}

// Live lists the rules from the API server, past the mirror.
func (b *Book) Live(ctx context.Context) ([]*gate.Rule, error) {
	var list v1alpha1.NodeReadinessRuleList
	if err := b.Client.Get().Resource(v1alpha1.Resource).Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("list rules: %w", err)
	}
	return gate.CompileAll(list.Items), nil
}

func (b *Book) changed(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if rules := b.compile(); !slices.Equal(rules, b.Edition().Rules) {
		edition := newEdition(b, rules)
		b.edition.Store(edition)
		if b.onEdition != nil {
			b.onEdition(edition)
		}
	}
	b.onObject(name)
}

// compile reuses each rule in which nothing that decisions read has changed.
func (b *Book) compile() []*gate.Rule {
	known := map[types.UID]*gate.Rule{}
	for _, rule := range b.Edition().Rules {
		known[rule.UID] = rule
	}
	var rules []*gate.Rule
	for _, name := range b.Keys() {
		source := b.Get(name)
		if source == nil || gate.Finalized(source) {
			continue
		}
		rule := known[source.UID]
		if rule == nil || !Current(rule, source) {
			rule = gate.Compile(source)
		}
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, gate.ByName)
	return rules
}

// Current says whether a compiled rule still describes the stored one.
func Current(rule *gate.Rule, source *v1alpha1.NodeReadinessRule) bool {
	return rule.Generation == source.Generation && rule.Deleting == (source.DeletionTimestamp != nil) && rule.Bypass == gate.ParseBypass(source.Annotations)
}
