package replace

import (
	"context"
	"fmt"
	"path"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// rightsRetry is how often a missing right is asked for again.
const rightsRetry = 5 * time.Second

type right struct{ group, resource, subresource, verb string }

// The rights are opt-in, so their absence is normal, and must not use up a budget.
var (
	writeCondition = right{resource: "nodes", subresource: "status", verb: "patch"}
	deleteClaims   = right{group: nodeClaims.Group, resource: nodeClaims.Resource, verb: "delete"}
)

// rights has the last answer of the API server for each right.
type rights struct {
	mu      sync.Mutex
	answers map[right]rightAnswer
}

type rightAnswer struct {
	allowed bool
	at      time.Time
}

func (r *rights) get(wanted right) (answer rightAnswer, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	answer, known = r.answers[wanted]
	return answer, known
}

func (r *rights) set(wanted right, allowed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers == nil {
		r.answers = map[right]rightAnswer{}
	}
	r.answers[wanted] = rightAnswer{allowed, time.Now()}
}

func (r *rights) missing(wanted right) bool {
	answer, known := r.get(wanted)
	return known && !answer.allowed
}

// may says whether the manager has a right. Unless it must be fresh, a yes holds for good.
func (c *Controller) may(ctx context.Context, wanted right, fresh bool) (bool, error) {
	last, known := c.rights.get(wanted)
	if last.allowed && !fresh || known && !last.allowed && time.Since(last.at) < rightsRetry {
		return last.allowed, nil
	}
	review, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Group: wanted.group, Resource: wanted.resource, Subresource: wanted.subresource, Verb: wanted.verb,
			},
		}}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("ask whether the controller may %s %s: %w", wanted.verb, wanted.resource, err)
	}
	allowed := review.Status.Allowed
	c.rights.set(wanted, allowed)
	if !allowed || known && !last.allowed {
		c.Rules.Announce()
	}
	return allowed, nil
}

func (c *Controller) mayReplace(ctx context.Context, node *candidate) (bool, error) {
	allowed, err := c.may(ctx, writeCondition, true)
	if allowed && node.hasClaim {
		return c.may(ctx, deleteClaims, true)
	}
	return allowed, err
}

// Problems says which right a rule lacks to replace its nodes.
func (c *Controller) Problems(rule *gate.Rule) []gate.Problem {
	if !rule.Replaces() {
		return nil
	}
	if c.rights.missing(writeCondition) {
		return []gate.Problem{lacks(writeCondition)}
	}
	if c.rights.missing(deleteClaims) {
		for _, node := range c.candidates.all() {
			if node.hasClaim && node.answer(rule.UID) == gate.ReplacementWanted {
				return []gate.Problem{lacks(deleteClaims)}
			}
		}
	}
	return nil
}

func lacks(r right) gate.Problem {
	return gate.Problem{
		Reason: v1alpha1.ReasonReplacementForbidden,
		Cause: fmt.Sprintf("the controller may not %s %s, so the deadline only reports overdue nodes",
			r.verb, path.Join(r.resource, r.subresource)),
		Fix: "add the Kustomize component config/components/replace, or set the chart value replace.enabled",
	}
}
