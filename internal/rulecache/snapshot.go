package rulecache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// ErrBehind says that the API server has rules which this snapshot lacks. A new one will follow.
var ErrBehind = errors.New("the watch of rules is behind the API server")

// ConfirmPause is how long a failed confirmation answers for all that ask again.
const ConfirmPause = time.Second

// confirmTimeout is short, as every worker may be waiting for the one list.
const confirmTimeout = 5 * time.Second

// Snapshot is all rules at one moment.
type Snapshot struct {
	// Rules are sorted by name.
	Rules []*gate.Rule
	// Timed, ReadsBeyondDigest and HasExpression say whether that is so of any rule.
	Timed, ReadsBeyondDigest, HasExpression bool

	cache    *Cache
	departed sync.Map

	// confirming is a lock that a context can end the wait for. It guards the last failure.
	confirming chan struct{}
	failure    error
	failedAt   time.Time
}

func newSnapshot(cache *Cache, rules []*gate.Rule) *Snapshot {
	return &Snapshot{
		Rules: rules, cache: cache, confirming: make(chan struct{}, 1),
		Timed:             slices.ContainsFunc(rules, (*gate.Rule).Timed),
		ReadsBeyondDigest: slices.ContainsFunc(rules, (*gate.Rule).ReadsBeyondDigest),
		HasExpression:     slices.ContainsFunc(rules, hasExpression),
	}
}

func hasExpression(rule *gate.Rule) bool {
	return slices.ContainsFunc(rule.Spec.Checks, func(check v1alpha1.Check) bool { return check.Expression != "" })
}

// Departed says whether Confirm has found a rule missing or deleted.
func (s *Snapshot) Departed(key record.RuleKey) bool {
	_, ok := s.departed.Load(key)
	return ok
}

// ForgetDeparted is for when etcd may have been restored. That brings deleted rules back, and the nodes that they
// hold may be seen before the rules are.
func (s *Snapshot) ForgetDeparted() { s.departed.Clear() }

// Confirm checks with a live list that rules are missing or deleted, and that this
// snapshot has every other rule, any of which might want the same taint. Only a restore
// of etcd undoes a deletion, so one list serves every node.
func (s *Snapshot) Confirm(ctx context.Context, keys []record.RuleKey) error {
	select {
	case s.confirming <- struct{}{}:
		defer func() { <-s.confirming }()
	case <-ctx.Done():
		return fmt.Errorf("wait for a list of rules to confirm a deletion: %w", ctx.Err())
	}
	if !slices.ContainsFunc(keys, func(key record.RuleKey) bool { return !s.Departed(key) }) {
		return nil
	}
	if s.failure != nil && time.Since(s.failedAt) < ConfirmPause {
		return s.failure
	}
	s.failure = s.compare(ctx)
	if s.failure != nil {
		s.failedAt = time.Now()
		return s.failure
	}
	// Every live rule is in this snapshot, so those that it has as missing or deleted are.
	for _, key := range keys {
		s.departed.Store(key, true)
	}
	return nil
}

func (s *Snapshot) compare(ctx context.Context) error {
	list, err := s.cache.metadata.List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("list rules to confirm a deletion: %w", err)
	}
	generations := map[types.UID]int64{}
	for _, rule := range s.Rules {
		generations[rule.UID] = rule.Generation
	}
	for _, live := range list.Items {
		if live.DeletionTimestamp == nil && generations[live.UID] != live.Generation {
			return ErrBehind
		}
	}
	return nil
}
