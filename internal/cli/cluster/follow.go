package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const (
	// minPause lets a burst of changes become one survey.
	minPause = 200 * time.Millisecond
	pageSize = 500
)

// Observer hears what Follow sees.
type Observer interface {
	// Surveyed follows each change, and says whether it has seen enough.
	Surveyed(*Survey) (done bool, err error)
	// Interrupted says that the API server is out of reach. Follow keeps trying.
	Interrupted(error)
}

type storedRule struct {
	source   *v1alpha1.NodeReadinessRule
	compiled *gate.Rule
}

type follower struct {
	client  *Client
	rules   *watchcache.Cache[*v1alpha1.NodeReadinessRule, storedRule]
	nodes   *watchcache.Cache[*corev1.Node, corev1.Node]
	facts   *check.Store
	changed chan struct{}
	// surveyed says that the cluster has been seen once, so that a failure may pass.
	surveyed bool
	// whole says that all nodes are followed.
	whole bool
}

// Follow surveys the named nodes, or all, whenever the answer may have changed. It
// returns when the observer is done or the context ends.
func (c *Client) Follow(ctx context.Context, names []string, observer Observer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := c.follow(ctx, names)
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-f.changed:
		case <-due:
		}
		began := time.Now()
		survey, err := f.survey(observer)
		if err != nil {
			return err
		}
		if survey == nil {
			continue
		}
		if done, err := observer.Surveyed(survey); done || err != nil {
			return err
		}
		due = survey.nextDue()
		// In a large cluster something always changes, and that must not take a whole core.
		select {
		case <-ctx.Done():
		case <-time.After(max(minPause, 3*time.Since(began))):
		}
	}
}

func (c *Client) follow(ctx context.Context, names []string) *follower {
	f := &follower{client: c, changed: make(chan struct{}, 1), whole: len(names) == 0}
	f.facts = check.Watch(ctx, c, f)
	f.rules = watchcache.New(watchcache.Config[*v1alpha1.NodeReadinessRule, storedRule]{
		Source:   cache.NewListWatchFromClient(c.RuleAPI, v1alpha1.Resource, "", fields.Everything()),
		Reduce:   func(rule *v1alpha1.NodeReadinessRule) *storedRule { return &storedRule{rule, gate.Compile(rule)} },
		OnChange: func(string, *storedRule, *storedRule) { f.wake() },
		OnHealth: func(error) { f.wake() },
	})
	selector := fields.Everything()
	if len(names) == 1 {
		selector = fields.OneTermEqualSelector("metadata.name", names[0])
	}
	f.nodes = watchcache.New(watchcache.Config[*corev1.Node, corev1.Node]{
		Source:   cache.NewListWatchFromClient(c.CoreV1().RESTClient(), "nodes", "", selector),
		PageSize: pageSize,
		Reduce: func(node *corev1.Node) *corev1.Node {
			if len(names) > 0 && !slices.Contains(names, node.Name) {
				return nil
			}
			return gate.Trim(node)
		},
		OnChange: func(string, *corev1.Node, *corev1.Node) { f.wake() },
		OnHealth: func(error) { f.wake() },
	})
	go f.rules.Run(ctx)
	go f.nodes.Run(ctx)
	return f
}

// passing are the failures worth waiting out. An API server that has just started may refuse what it will soon allow.
var passing = []watchcache.Cause{watchcache.Unreachable, watchcache.Refused, watchcache.Forbidden}

// survey returns nil while there is nothing current to show.
func (f *follower) survey(observer Observer) (*Survey, error) {
	switch cause, err := f.health(); {
	case cause == watchcache.NotSynced:
		return nil, nil
	case f.surveyed && slices.Contains(passing, cause):
		observer.Interrupted(err)
		return nil, nil
	case err != nil:
		return nil, err
	}
	rules := f.currentRules()
	for _, rule := range rules.Compiled {
		notSynced := func(p gate.Problem) bool { return p.Reason == v1alpha1.ReasonWatchNotSynced }
		if slices.ContainsFunc(f.facts.Problems(rule), notSynced) {
			return nil, nil
		}
	}
	names := f.nodes.Keys()
	nodes := make(chan *corev1.Node, len(names))
	for _, name := range names {
		if node := f.nodes.Get(name); node != nil {
			nodes <- node
		}
	}
	close(nodes)
	f.surveyed = true
	survey := rules.survey(nodes, f.client.Now())
	if f.whole {
		survey.pair()
	}
	return survey, nil
}

func (f *follower) health() (watchcache.Cause, error) {
	if err := f.rules.Health(); err != nil {
		return watchcache.Classify(err), ruleListError(err)
	}
	if err := f.nodes.Health(); err != nil {
		return watchcache.Classify(err), fmt.Errorf("watch nodes: %w", err)
	}
	return watchcache.Healthy, nil
}

func (f *follower) currentRules() *Rules {
	rules := &Rules{Facts: f.facts}
	for _, name := range slices.Sorted(slices.Values(f.rules.Keys())) {
		if rule := f.rules.Get(name); rule != nil {
			rules.Sources = append(rules.Sources, *rule.source)
			if !gate.Finalized(rule.source) {
				rules.Compiled = append(rules.Compiled, rule.compiled)
			}
		}
	}
	rules.observed = rules.Compiled
	f.facts.Track(rules.Compiled)
	return rules
}

// nextDue fires when time alone may change a decision, and never if it cannot.
func (s *Survey) nextDue() <-chan time.Time {
	var next time.Time
	for i := range s.Nodes {
		if due := s.Nodes[i].Plan.NextDue; !due.IsZero() && (next.IsZero() || due.Before(next)) {
			next = due
		}
	}
	if next.IsZero() {
		return nil
	}
	return time.After(next.Sub(s.Now))
}

func (f *follower) wake() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *follower) NodeFactsChanged(string) { f.wake() }

func (f *follower) RuleFactsChanged([]types.UID) { f.wake() }
