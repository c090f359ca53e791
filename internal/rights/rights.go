// Package rights knows which of its opt-in permissions the manager has. A rule that lacks one must say so before
// the first node needs it.
package rights

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Retry is how often a missing right is asked for again.
const Retry = 5 * time.Second

// Right is a verb on a resource, in one namespace or in all.
type Right struct{ Verb, Group, Resource, Subresource, Namespace string }

// String completes "the controller may ...".
func (r Right) String() string {
	words := r.Verb + " " + path.Join(r.Resource, r.Subresource)
	if r.Namespace != "" {
		words += " in namespace " + r.Namespace
	}
	return words
}

// Need is a right that a rule needs, with what the rule reports without it.
type Need struct {
	Right
	Problem gate.Problem
}

// Checker is a runnable of the manager.
type Checker struct {
	client kubernetes.Interface
	needs  func(*gate.Rule) []Need
	// onChange follows a change of what is missing.
	onChange func()
	tracked  chan struct{}

	mu    sync.Mutex
	rules []*gate.Rule
	// allowed has the API server's last answers.
	allowed map[Right]bool
}

// NewChecker returns a checker of the rights that needs gives for each rule.
func NewChecker(client kubernetes.Interface, needs func(*gate.Rule) []Need, onChange func()) *Checker {
	return &Checker{
		client: client, needs: needs, onChange: onChange, tracked: make(chan struct{}, 1), allowed: map[Right]bool{},
	}
}

// Track says which rules exist. Each change of them has the rights asked for afresh.
func (c *Checker) Track(rules []*gate.Rule) {
	c.mu.Lock()
	c.rules = rules
	c.mu.Unlock()
	select {
	case c.tracked <- struct{}{}:
	default:
	}
}

// Start asks until the context ends. A right that is there is not asked for again: its loss shows when it is used.
func (c *Checker) Start(ctx context.Context) error {
	retry := time.NewTicker(Retry)
	defer retry.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.tracked:
			c.askFor(ctx, c.needed())
		case <-retry.C:
			c.askFor(ctx, slices.DeleteFunc(c.needed(), func(right Right) bool {
				allowed, _ := c.answer(right)
				return allowed
			}))
		}
	}
}

func (c *Checker) needed() (rights []Right) {
	c.mu.Lock()
	rules := c.rules
	c.mu.Unlock()
	for _, rule := range rules {
		for _, need := range c.needs(rule) {
			if !slices.Contains(rights, need.Right) {
				rights = append(rights, need.Right)
			}
		}
	}
	return rights
}

func (c *Checker) askFor(ctx context.Context, rights []Right) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, right := range rights {
		if _, err := c.Ask(ctx, right); err != nil {
			return // The next round tries again.
		}
	}
}

// Ask has the API server say whether the manager has a right now.
func (c *Checker) Ask(ctx context.Context, right Right) (bool, error) {
	review, err := c.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: right.Verb, Group: right.Group, Resource: right.Resource, Subresource: right.Subresource,
				Namespace: right.Namespace,
			},
		}}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("ask whether the controller may %s: %w", right, err)
	}
	wasMissing := c.Missing(right)
	c.mu.Lock()
	c.allowed[right] = review.Status.Allowed
	c.mu.Unlock()
	if wasMissing == review.Status.Allowed {
		c.onChange()
	}
	return review.Status.Allowed, nil
}

func (c *Checker) answer(right Right) (allowed, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	allowed, known = c.allowed[right]
	return allowed, known
}

// Missing says that the last answer for a right was no.
func (c *Checker) Missing(right Right) bool {
	allowed, known := c.answer(right)
	return known && !allowed
}

// Problems names the first right that each part of a rule lacks. Those of one part have the same fix.
func (c *Checker) Problems(rule *gate.Rule) (problems []gate.Problem) {
	for _, need := range c.needs(rule) {
		sameFix := func(p gate.Problem) bool { return p.Fix == need.Problem.Fix }
		if c.Missing(need.Right) && !slices.ContainsFunc(problems, sameFix) {
			problems = append(problems, need.Problem)
		}
	}
	return problems
}
