package check

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// costlyAbove is the CEL cost, of one rule on one node, above which the rule is costly.
const costlyAbove = 2000

// Listener hears what must be decided again.
type Listener interface {
	// NodeFactsChanged follows a change that concerns one node.
	NodeFactsChanged(node string)
	// RuleFactsChanged follows a change that concerns all nodes of these rules.
	RuleFactsChanged(rules []types.UID)
}

// Client reads what checks look at.
type Client interface {
	kubernetes.Interface
	// ReadinessAPI serves the group and version of rules and tasks.
	ReadinessAPI() rest.Interface
}

// Store is a gate.Observer.
type Store struct {
	client Client
	// listener is nil in a store that only reads once.
	listener Listener
	// node, if set, narrows what is read to one node.
	node string
	// start begins to fill a new index, and returns what stops that.
	start func(runner) context.CancelFunc

	mu           sync.RWMutex
	rules        []*gate.Rule
	watches      map[queryKey]*watch
	evaluators   map[checkID]evaluator
	costly       map[ruleID]bool
	ledger       *task.Ledger
	taskListener TaskListener
	// supposed has the PodTemplates that stand in for the cluster's, by namespace/name.
	supposed map[string]*task.Template
}

// watch is a running query, with the rules that need it.
type watch struct {
	index runner
	stop  context.CancelFunc
	users []types.UID
}

// ruleID has the generation, so that an edited check is never answered from its former watches.
type ruleID struct {
	uid        types.UID
	generation int64
}

type checkID struct {
	rule ruleID
	name string
}

func idOf(rule *gate.Rule) ruleID { return ruleID{rule.UID, rule.Generation} }

func newStore(client Client) *Store {
	return &Store{client: client, watches: map[queryKey]*watch{}, costly: map[ruleID]bool{}}
}

// Watch returns a store that follows what the rules given to Track need, until the context ends.
func Watch(ctx context.Context, client Client, listener Listener) *Store {
	s := newStore(client)
	s.listener = listener
	s.start = func(index runner) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		go index.Run(ctx)
		return stop
	}
	return s
}

// Read lists once what the rules need; with a node's name, only for that node. What
// cannot be read is unknown, and shows in Problems.
func Read(ctx context.Context, client Client, rules []*gate.Rule, node string) *Store {
	var unread []runner
	s := newStore(client)
	s.node = node
	s.start = func(index runner) context.CancelFunc {
		unread = append(unread, index)
		return func() {}
	}
	// A DaemonSet must be read before its pods can be, so this takes more than one round.
	for s.Track(rules); len(unread) > 0; s.Track(rules) {
		var round sync.WaitGroup
		for _, index := range unread {
			round.Go(func() { index.Fill(ctx) })
		}
		round.Wait()
		unread = nil
	}
	return s
}

// Track starts the watches that the rules need, and stops all others. It does not wait for them.
func (s *Store) Track(rules []*gate.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = rules
	maps.DeleteFunc(s.costly, func(id ruleID, _ bool) bool {
		return !slices.ContainsFunc(rules, func(rule *gate.Rule) bool { return idOf(rule) == id })
	})
	s.bindAll()
}

func (s *Store) bindAll() {
	for _, w := range s.watches {
		w.users = nil
	}
	s.evaluators = map[checkID]evaluator{}
	for _, rule := range s.rules {
		if rule.Deleting || rule.Invalid != nil {
			continue
		}
		for _, spec := range rule.Spec.Checks {
			s.evaluators[checkID{idOf(rule), spec.Name}] = Of(spec).bind(&binder{store: s, rule: rule, tracked: true})
		}
	}
	s.bindTasks()
	for key, w := range s.watches {
		if len(w.users) == 0 {
			w.stop()
			delete(s.watches, key)
		}
	}
}

// binder gives the checks of one rule their watches. The store's lock is held meanwhile.
type binder struct {
	store *Store
	rule  *gate.Rule
	// tracked is false for a rule that Track has not been given. It may read the watches
	// of other rules, but starts none.
	tracked bool
}

// need returns the index of a query, which all checks with an equal query share. It is
// nil if the watch does not run.
func need[T any](b *binder, q query[T]) *index[T] {
	w := b.store.watches[q]
	if w == nil && !b.tracked {
		return nil
	}
	if w == nil {
		w = &watch{index: q.open(b.store)}
		w.stop = b.store.start(w.index)
		b.store.watches[q] = w
	}
	if b.tracked {
		w.users = append(w.users, b.rule.UID)
	}
	return w.index.(*index[T])
}

// indexOf returns the index of a query, or nil if no rule needs it.
func indexOf[T any](s *Store, q query[T]) *index[T] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return need(&binder{store: s}, q)
}

func (s *Store) evaluator(rule *gate.Rule, spec v1alpha1.Check) evaluator {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if bound := s.evaluators[checkID{idOf(rule), spec.Name}]; bound != nil {
		return bound
	}
	return Of(spec).bind(&binder{store: s, rule: rule})
}

// Observe answers one check for one node, from memory.
func (s *Store) Observe(rule *gate.Rule, spec v1alpha1.Check, subject *gate.Subject) gate.Observation {
	seen := s.evaluator(rule, spec).observe(subject)
	if subject.Cost > costlyAbove && !s.Costly(rule) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.costly[idOf(rule)] = true
	}
	return seen
}

// Costly says that the expressions of this generation of a rule have been costly to run on some node.
func (s *Store) Costly(rule *gate.Rule) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.costly[idOf(rule)]
}

// Problems lists why some of a rule's checks cannot be answered.
func (s *Store) Problems(rule *gate.Rule) []gate.Problem {
	if rule.Deleting || rule.Invalid != nil {
		return nil
	}
	var problems []gate.Problem
	for _, spec := range rule.Spec.Checks {
		if found := s.evaluator(rule, spec).problem(); found != nil {
			problem := *found
			problem.Check = spec.Name
			problems = append(problems, problem)
		}
	}
	return problems
}

// nodeChanged follows a change that concerns one node.
func (s *Store) nodeChanged(node string) {
	if s.listener != nil {
		s.listener.NodeFactsChanged(node)
	}
}

// rulesChanged follows a change that concerns all nodes of the rules that need a
// query. Their checks may now need other watches.
func (s *Store) rulesChanged(key queryKey) {
	if s.listener == nil {
		return
	}
	s.mu.Lock()
	s.bindAll()
	var rules []types.UID
	if w := s.watches[key]; w != nil {
		rules = slices.DeleteFunc(slices.Clone(w.users), func(uid types.UID) bool { return uid == "" })
	}
	s.mu.Unlock()
	if len(rules) > 0 {
		s.listener.RuleFactsChanged(rules)
	}
}

// NodeOnly is a gate.Observer for a caller that has read only the node. Checks that look
// at other objects are unknown.
type NodeOnly struct{}

// Observe implements gate.Observer.
func (NodeOnly) Observe(rule *gate.Rule, spec v1alpha1.Check, subject *gate.Subject) gate.Observation {
	bound := Of(spec).bind(&binder{store: &Store{}, rule: rule})
	if spec.Test == nil && bound.problem() != nil { // A test may have its result in the node's record.
		return gate.NotObserved
	}
	return bound.observe(subject)
}
