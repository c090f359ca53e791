package cluster

import (
	"cmp"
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

// Weigher weighs reboots and replacements as the controller's planner does. It cannot know a node's time to pass,
// which is in the controller's memory. It reads only what a node makes it need, and that once.
type Weigher struct {
	now    time.Time
	work   func() (map[string][]*work.Pod, error)
	passes func() (*task.Ledger, error)
}

// Weigher is for one node, or with no name for all.
func (c *Client) Weigher(ctx context.Context, node string) *Weigher {
	return &Weigher{
		now:    c.Now(),
		work:   sync.OnceValues(func() (map[string][]*work.Pod, error) { return c.work(ctx, node) }),
		passes: sync.OnceValues(func() (*task.Ledger, error) { return c.passes(ctx) }),
	}
}

// Obstacle is what sort of thing keeps a request from being made.
type Obstacle string

// The obstacles.
const (
	ObstacleWork Obstacle = "Work"
	// ObstacleVeto is anything else on the node itself.
	ObstacleVeto  Obstacle = "Veto"
	ObstaclePause Obstacle = "Pause"
	ObstaclePlace Obstacle = "Place"
	// ObstacleDoubt is a failure that may not be the node's own.
	ObstacleDoubt  Obstacle = "Doubt"
	ObstacleBudget Obstacle = "Budget"
	// ObstacleUnknown is for a caller to set, if Weigh has failed.
	ObstacleUnknown Obstacle = "Unknown"
)

// Objection is why a node is not rebooted or replaced. The zero value is none.
type Objection struct {
	Obstacle Obstacle
	Why      string
}

// Weigh takes a node for which a rule has a request in mind. If nothing is against it, it charges the budget. Repairs
// is nil under a deadline. An error says what could not be read, so that the answer is unknown.
func (w *Weigher) Weigh(decided *Decided, rule *gate.Rule, budget *task.Budget, repairs *Repairs) (Objection, error) {
	node := task.NeedsOf(decided.Node, &decided.Plan, nil, w.now)
	need := node.Request(rule.UID)
	objection, err := w.onNode(node, need)
	if objection = cmp.Or(objection, repairs.objection(rule)); objection.Why != "" || err != nil {
		return objection, err
	}
	ledger := task.NewLedger()
	if need.Test != nil && need.Test.Entry.ConfirmedBy == "" {
		if ledger, err = w.passes(); err != nil {
			return Objection{}, err
		}
	}
	task.Settle(budget, nil, ledger, w.now)
	switch why := task.Charge(budget, node, need, ledger, w.now); {
	case why == "":
		return Objection{}, nil
	case need.Action == v1alpha1.TaskActionReplace && budget.Spent():
		return Objection{ObstacleBudget, why}, nil
	default:
		return Objection{ObstacleDoubt, why}, nil
	}
}

func (w *Weigher) onNode(node *task.Node, need *task.RequestNeed) (Objection, error) {
	switch why := task.Objection(node, need, ""); {
	case why != "":
		return Objection{ObstacleVeto, why}, nil
	case node.HasOtherRequest(need):
		return Objection{ObstacleVeto, "the node has another request, and may have only one at a time"}, nil
	case need.Rule.RequestsWaitFor() == v1alpha1.WaitForNothing:
		return Objection{}, nil
	}
	pods, err := w.work()
	if err != nil {
		return Objection{}, err
	}
	if why := task.Objection(node, need, work.Describe(pods[node.Name], need.Rule.RequestsWaitFor(), need.Rule)); why != "" {
		return Objection{ObstacleWork, why}, nil
	}
	return Objection{}, nil
}

func (c *Client) work(ctx context.Context, node string) (map[string][]*work.Pod, error) {
	var options metav1.ListOptions
	if node != "" {
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", node).String()
	}
	byNode := map[string][]*work.Pod{}
	err := Each(ctx, c.CoreV1().Pods("").List, options, func(source *corev1.Pod) {
		if pod := work.Of(source); pod != nil {
			byNode[pod.Node] = append(byNode[pod.Node], pod)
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
		ledger.Replace(nil, task.Pack(t))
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
