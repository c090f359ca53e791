package cluster

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Decided is a node, and what the rules want of it.
type Decided struct {
	Node *corev1.Node
	Plan gate.Plan
	// Rules is what the decision was made from. It is nil for a command's own write.
	Rules *Rules
}

// Survey is the decisions about many nodes, by name.
type Survey struct {
	*Rules
	Nodes []Decided
	Now   time.Time
}

// Decide lacks the controller's memory: timers start now, no place under a limit has
// been granted, and an old heartbeat counts at once.
func (r *Rules) Decide(node *corev1.Node, now time.Time) Decided {
	return Decided{node, gate.Decide(node, r.Compiled, gate.Facts{Observer: r.Facts}, now), r}
}

// nodeBacklog lets the largest supported cluster be read while the facts still are.
const nodeBacklog = 5000

// Survey reads the rules' facts and the nodes that match a label selector, and decides
// about each node while later ones are read. If the nodes cannot be listed it returns
// a survey without them, beside the error.
func (c *Client) Survey(ctx context.Context, rules *Rules, selector string) (*Survey, error) {
	var err error
	nodes := make(chan *corev1.Node, nodeBacklog)
	go func() {
		defer close(nodes)
		err = c.EachNode(ctx, selector, func(node *corev1.Node) { nodes <- node })
	}()
	c.ReadFacts(ctx, rules)
	survey := rules.survey(nodes, c.Now())
	if err != nil {
		survey.Nodes = nil
	}
	if selector == "" {
		survey.pair()
	}
	return survey, err
}

// EachNode visits the nodes that match a label selector, trimmed.
func (c *Client) EachNode(ctx context.Context, selector string, visit func(*corev1.Node)) error {
	options := metav1.ListOptions{LabelSelector: selector}
	err := Each(ctx, c.CoreV1().Nodes().List, options, func(node *corev1.Node) { visit(gate.Trim(node)) })
	if err != nil {
		return fmt.Errorf("list nodes: %w", err)
	}
	return nil
}

func (r *Rules) survey(nodes <-chan *corev1.Node, now time.Time) *Survey {
	shares := make([][]Decided, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for i := range shares {
		workers.Go(func() {
			for node := range nodes {
				shares[i] = append(shares[i], r.Decide(node, now))
			}
		})
	}
	workers.Wait()
	survey := &Survey{Rules: r, Nodes: slices.Concat(shares...), Now: now}
	slices.SortFunc(survey.Nodes, func(a, b Decided) int { return strings.Compare(a.Node.Name, b.Node.Name) })
	survey.prove()
	return survey
}

// prove decides again where one node shows that a rule is not mistyped, before the rule's status does.
func (s *Survey) prove() {
	for i := range s.Nodes {
		for _, v := range s.Nodes[i].Plan.Verdicts {
			v.Rule.Proven = v.Rule.Proven || v.Meets
		}
	}
	outdated := func(v gate.Verdict) bool { return v.Unproven && v.Rule.Proven }
	for i, decided := range s.Nodes {
		if slices.ContainsFunc(decided.Plan.Verdicts, outdated) {
			s.Nodes[i] = s.Decide(decided.Node, s.Now)
		}
	}
}
