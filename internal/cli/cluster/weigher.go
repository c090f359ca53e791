package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

// Replacements weighs overdue nodes as the controller's planner does. It cannot know a node's time to pass, which is
// in the controller's memory. It reads only what a node makes it need, and that once.
type Replacements struct {
	now    time.Time
	work   func() (map[string][]*work.Pod, error)
	passes func() (*task.Ledger, error)
}

// Replacements is for one node, or with no name for all.
func (c *Client) Replacements(ctx context.Context, node string) *Replacements {
	return &Replacements{
		now:    c.Now(),
		work:   sync.OnceValues(func() (map[string][]*work.Pod, error) { return c.work(ctx, node) }),
		passes: sync.OnceValues(func() (*task.Ledger, error) { return c.passes(ctx) }),
	}
}

// Objection is why a node is not replaced. The zero value is none.
type Objection struct {
	Why string
	// Work says that the node only has to become idle for this one to go.
	Work bool
}

// Weigh takes a node whose replacement a rule wants. If nothing is against it, it charges the budget. An error says
// what could not be read, so that the answer is unknown.
func (r *Replacements) Weigh(decided *Decided, rule *gate.Rule, budget *task.Budget) (Objection, error) {
	node := task.NeedsOf(decided.Node, &decided.Plan, nil, r.now)
	need := node.Request(rule.UID)
	if why := task.Objection(node, need, ""); why != "" {
		return Objection{Why: why}, nil
	}
	pods, err := r.work()
	if err != nil {
		return Objection{}, err
	}
	if why := task.Objection(node, need, work.Describe(pods[node.Name], rule.RequestsWaitFor(), rule)); why != "" {
		return Objection{Why: why, Work: true}, nil
	}
	ledger := task.NewLedger()
	if need.Test != nil && need.Test.Entry.ConfirmedBy == "" {
		if ledger, err = r.passes(); err != nil {
			return Objection{}, err
		}
	}
	task.Settle(budget, nil, ledger, r.now)
	return Objection{Why: task.Charge(budget, node, need, ledger, r.now)}, nil
}

func (c *Client) work(ctx context.Context, node string) (map[string][]*work.Pod, error) {
	var options metav1.ListOptions
	if node != "" {
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", node).String()
	}
	byNode := map[string][]*work.Pod{}
	err := Each(ctx, c.CoreV1().Pods("").List, options, func(source *corev1.Pod) {
		if pod := work.Of(source); pod != nil {
			byNode[pod.Node()] = append(byNode[pod.Node()], pod)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	return byNode, nil
}

// passes reads both tasks and records, as each may outlive the other.
func (c *Client) passes(ctx context.Context) (*task.Ledger, error) {
	ledger := task.NewLedger()
	err := c.EachTask(ctx, fields.Set{"status.phase": string(v1alpha1.TaskSucceeded)}, func(t *task.Task) {
		ledger.Replace(nil, task.Trim(t))
	})
	if err != nil {
		return nil, err
	}
	return ledger, c.EachNode(ctx, "", func(node *corev1.Node) {
		recorded, _ := record.Read(node) // One that cannot be read has no pass.
		for _, entry := range recorded.Rules {
			for _, test := range entry.Tests {
				if test.Result == record.TestResultPassed {
					ledger.NotePass(test.PodSpec, task.MachineType(node), task.Pass{Node: node.Name, At: test.EndedAt})
				}
			}
		}
	})
}
