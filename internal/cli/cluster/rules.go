package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// ErrNoCRD says that the cluster does not serve rules.
var ErrNoCRD = errors.New("the cluster has no CRD " + v1alpha1.CRDName +
	": apply the release's crds.yaml, or check the context")

// Rules is a cluster's rules, with the facts behind their checks.
type Rules struct {
	// Sources has every stored rule, and Compiled those that still have a say. Both go by name.
	Sources  []v1alpha1.NodeReadinessRule
	Compiled []*gate.Rule
	// Templates stand in for the cluster's PodTemplates of the same names.
	Templates []corev1.PodTemplate
	// Facts is nil until ReadFacts.
	Facts *check.Store

	// observed has the rules whose facts were read.
	observed []*gate.Rule
}

// Rules lists the rules. On an error it returns none, but never nil.
func (c *Client) Rules(ctx context.Context) (*Rules, error) {
	var list v1alpha1.NodeReadinessRuleList
	if err := c.RuleAPI.Get().Resource(v1alpha1.Resource).Do(ctx).Into(&list); err != nil {
		return &Rules{}, ruleListError(err)
	}
	return &Rules{Sources: list.Items, Compiled: gate.CompileAll(list.Items)}, nil
}

func ruleListError(err error) error {
	if apierrors.IsNotFound(err) {
		return ErrNoCRD
	}
	return fmt.Errorf("list rules: %w", err)
}

// ReadFacts reads what the rules' checks look at.
func (c *Client) ReadFacts(ctx context.Context, rules *Rules) {
	rules.Facts, rules.observed = check.Read(ctx, c, rules.Compiled, ""), rules.Compiled
	rules.Facts.Suppose(rules.Templates)
}

// ReadFactsOf reads only what decides about one node.
func (c *Client) ReadFactsOf(ctx context.Context, rules *Rules, node *corev1.Node) {
	unselecting := func(rule *gate.Rule) bool { return !rule.Selects(node) }
	rules.observed = slices.DeleteFunc(slices.Clone(rules.Compiled), unselecting)
	rules.Facts = check.Read(ctx, c, rules.observed, node.Name)
}

// Source returns the stored rule of a name, or nil.
func (r *Rules) Source(name string) *v1alpha1.NodeReadinessRule {
	if i := slices.IndexFunc(r.Sources, func(s v1alpha1.NodeReadinessRule) bool { return s.Name == name }); i >= 0 {
		return &r.Sources[i]
	}
	return nil
}

// Find returns the rule of a name, and nil for no name.
func (r *Rules) Find(name string) (*gate.Rule, error) {
	var names []string
	for _, rule := range r.Compiled {
		if rule.Name == name {
			return rule, nil
		}
		names = append(names, rule.Name)
	}
	switch {
	case name == "":
		return nil, nil
	case r.Source(name) != nil:
		return nil, fmt.Errorf("rule %s is deleted, and only another program's finalizer keeps it", name)
	case len(names) == 0:
		return nil, fmt.Errorf("rule %q not found: the cluster has no rules", name)
	}
	return nil, fmt.Errorf("rule %q not found: the cluster has %s", name, screen.Few(names))
}

// Problems lists what keeps a rule from being in force, whoever looks at it.
func (r *Rules) Problems(rule *gate.Rule) []gate.Problem {
	return append(rule.Problems(), slices.DeleteFunc(r.Facts.Problems(rule), ours)...)
}

// Unseen lists the facts that this program could not read. The controller may well see them.
func (r *Rules) Unseen() []string {
	var unseen []string
	for _, rule := range r.observed {
		for _, problem := range r.Facts.Problems(rule) {
			if ours(problem) {
				unseen = append(unseen,
					"could not read what rule "+rule.Name+" checks, so it shows as unknown here: "+problem.Message())
			}
		}
	}
	return unseen
}

// Hides says that all that keeps a node from passing is checks that this program could not read. The controller
// may see that it passes, or that it fails. It may be called on nil.
func (r *Rules) Hides(v *gate.Verdict) bool {
	if r == nil || r.Facts == nil || v.Outcome != gate.Unknown {
		return false
	}
	unmet := v.Unmet()
	for _, finding := range unmet {
		if finding.Kind != v1alpha1.RequirementCheck || !r.Unread(v.Rule, finding.Name) {
			return false
		}
	}
	return len(unmet) > 0
}

// Unread says that this program could not read all that a check looks at. It may be called on nil.
func (r *Rules) Unread(rule *gate.Rule, check string) bool {
	unread := func(problem gate.Problem) bool { return ours(problem) && problem.Check == check }
	return r != nil && r.Facts != nil && slices.ContainsFunc(r.Facts.Problems(rule), unread)
}

// Limited says that the controller reports that a rule's limit is reached. It may be called on nil.
func (r *Rules) Limited(rule *gate.Rule) bool {
	if r == nil {
		return false
	}
	source := r.Source(rule.Name)
	return source != nil && source.Status.ObservedGeneration >= source.Generation &&
		meta.IsStatusConditionTrue(source.Status.Conditions, v1alpha1.ConditionLimited)
}

func ours(problem gate.Problem) bool {
	reasons := []string{v1alpha1.ReasonWatchForbidden, v1alpha1.ReasonWatchFailed, v1alpha1.ReasonWatchNotSynced}
	return slices.Contains(reasons, problem.Reason)
}
