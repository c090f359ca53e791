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
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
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
	// Timed and ReadsBeyondDigest say whether that is so of any rule.
	Timed, ReadsBeyondDigest bool

	cache    *Cache
	departed sync.Map

	confirming sync.Mutex
	failure    error
	failedAt   time.Time
}

func newSnapshot(cache *Cache, rules []*gate.Rule) *Snapshot {
	return &Snapshot{
		Rules: rules, cache: cache,
		Timed:             slices.ContainsFunc(rules, (*gate.Rule).Timed),
		ReadsBeyondDigest: slices.ContainsFunc(rules, (*gate.Rule).ReadsBeyondDigest),
	}
}

// Departed says whether Confirm has found a rule missing or deleted.
func (s *Snapshot) Departed(uid types.UID) bool {
	_, ok := s.departed.Load(uid)
	return ok
}

// Confirm checks with a live list that rules are missing or deleted, and that this
// snapshot has every other rule, any of which might want the same taint. A deletion
// is final, so one list serves every node.
func (s *Snapshot) Confirm(ctx context.Context, uids []types.UID, clock clock.PassiveClock) error {
	s.confirming.Lock()
	defer s.confirming.Unlock()
	if !slices.ContainsFunc(uids, func(uid types.UID) bool { return !s.Departed(uid) }) {
		return nil
	}
	if s.failure != nil && clock.Since(s.failedAt) < ConfirmPause {
		return s.failure
	}
	if s.failure = s.compare(ctx); s.failure != nil {
		s.failedAt = clock.Now()
		return s.failure
	}
	// Every live rule is in this snapshot, so those that it has as missing or deleted are.
	for _, uid := range uids {
		s.departed.Store(uid, true)
	}
	return nil
}

func (s *Snapshot) compare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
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
