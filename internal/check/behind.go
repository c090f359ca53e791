package check

import (
	"context"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Two watches keep no order between them. A pod may be seen to go before its DaemonSet is, and a device before the
// pod that provides it. So a failure is compared with the API server before it is acted on.

const (
	// lookTimeout is short, as a failing node goes untainted meanwhile.
	lookTimeout = 3 * time.Second
	// BehindPause is how long a look that failed, or that found a watch behind, answers for all nodes.
	BehindPause = time.Second
)

// look is what the API server had at one moment.
type look[T any] struct {
	began, ended time.Time
	objects      []*T
	err          error
	wasAhead     bool
}

// DaemonSetsBehind says that a rule's DaemonSets are not as the watch has them. One list serves all the nodes that
// were decided before it began. A list that fails shows nothing.
func (s *Store) DaemonSetsBehind(ctx context.Context, rule *gate.Rule, decided time.Time) bool {
	return slices.ContainsFunc(indexesOf[daemonSet](s, rule), func(x *index[daemonSet]) bool {
		return x.behind(ctx, decided)
	})
}

// PodsBehind says that the pods which a rule checks on a node are not as the watch has them.
func (s *Store) PodsBehind(ctx context.Context, rule *gate.Rule, node string) bool {
	return slices.ContainsFunc(indexesOf[pod](s, rule), func(x *index[pod]) bool {
		return x.differs(x.look(ctx, fields.OneTermEqualSelector("spec.nodeName", node).String()), node)
	})
}

// indexesOf leaves out the watches that are broken. Their checks are unknown anyway.
func indexesOf[T any](s *Store, rule *gate.Rule) (indexes []*index[T]) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, w := range s.watches {
		if x, ok := w.index.(*index[T]); ok && slices.Contains(w.users, rule.UID) && x.Health() == nil {
			indexes = append(indexes, x)
		}
	}
	return indexes
}

// behind is for an index that is only read whole.
func (x *index[T]) behind(ctx context.Context, decided time.Time) bool {
	select {
	case x.looking <- struct{}{}:
		defer func() { <-x.looking }()
	case <-ctx.Done():
		return false
	}
	last := x.lastLook
	stillInTrouble := last.err != nil || last.wasAhead && x.differs(last, everything)
	paused := stillInTrouble && time.Since(last.ended) < BehindPause
	if !paused && !last.began.After(decided) {
		x.lastLook = x.look(ctx, "")
		x.lastLook.wasAhead = x.differs(x.lastLook, everything)
	}
	return x.differs(x.lastLook, everything)
}

func (x *index[T]) look(ctx context.Context, fieldSelector string) look[T] {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	l := look[T]{began: time.Now()}
	l.objects, l.err = x.read(ctx, fieldSelector)
	l.ended = time.Now()
	return l
}

func (x *index[T]) differs(l look[T], key string) bool {
	cached := x.get(key)
	isNew := func(live *T) bool {
		return !slices.ContainsFunc(cached, func(known *T) bool { return reflect.DeepEqual(known, live) })
	}
	return l.err == nil && (len(l.objects) != len(cached) || slices.ContainsFunc(l.objects, isNew))
}
