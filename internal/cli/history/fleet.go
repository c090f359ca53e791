package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// FleetReport is the command's result for all nodes.
type FleetReport struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Failures, Reboots and Replacements are oldest first.
	Failures     []Failure `json:"failures"`
	Reboots      []Request `json:"reboots"`
	Replacements []Request `json:"replacements"`
	// Held has the costliest first. A node that two rules hold counts for both, and once in NodeHours.
	Held      []*Held `json:"held"`
	NodeHours float64 `json:"nodeHours"`
	// Limits says what the sum can never see. Unseen says what it lacks this time.
	Limits string `json:"limits"`
	command.Gaps
}

const limits = "A node that is gone counts only from its hold's start to its last task's end, and not at all if it " +
	"had no task. Holds by invalid rules are left out. The metric node_readiness_held_seconds_total " +
	"has them all."

// Subject is the node and the rule of something that has happened.
type Subject struct {
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Gone says that the node no longer exists, though another may have its name.
	Gone bool   `json:"gone"`
	Rule string `json:"rule"`
}

// Failure is a failed attempt of a test, or the hold of a node that failed something else, in service or overdue.
type Failure struct {
	Subject
	Cause v1alpha1.HoldCause `json:"cause"`
	Why   string             `json:"why"`
	// Task and Attempt are set for a test. A run of a pair is listed for both of its nodes.
	Partner string `json:"partner,omitempty"`
	Task    string `json:"task,omitempty"`
	Attempt int32  `json:"attempt,omitempty"`
}

// Request is the task of a reboot or a replacement.
type Request struct {
	Subject
	MachineType string             `json:"machineType,omitempty"`
	Phase       v1alpha1.TaskPhase `json:"phase"`
	Why         string             `json:"why"`
	// Result says how it ended, or what it waits for.
	Result string `json:"result,omitempty"`
	Task   string `json:"task"`
}

// past is what is known about one node.
type past struct {
	name string
	gone bool
	// selected goes by the labels that the node has, or had at its last task.
	selected bool
	// evaluated says that holds is from the node's evaluation.
	evaluated bool
	holds     []v1alpha1.Hold
	tasks     []*task.Task
}

// fleet is the working state of one report.
type fleet struct {
	*FleetReport
	rule     string
	selector labels.Selector
	nodes    map[types.UID]*past
	// ruleSeen says that a hold or a task names the rule, at any time.
	ruleSeen bool
}

func (o *options) readFleet(ctx context.Context, client *cluster.Client) (*FleetReport, error) {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector does not parse: %w", err)
	}
	f := &fleet{rule: o.rule, selector: selector, nodes: map[types.UID]*past{}, FleetReport: &FleetReport{
		Failures: []Failure{}, Reboots: []Request{}, Replacements: []Request{}, Held: []*Held{}, Limits: limits,
	}}
	if err := f.read(ctx, client); err != nil {
		return nil, err
	}
	f.Until = client.Now().UTC().Truncate(time.Second).Add(time.Second)
	f.Since = f.Until.Add(-cmp.Or(o.since, fleetWindow))
	f.sumUp()
	if f.rule != "" && !f.ruleSeen { // It may be a typo.
		rules, err := client.Rules(ctx)
		if err == nil {
			_, err = rules.Find(f.rule)
		}
		if err != nil {
			return nil, fmt.Errorf("no hold or task names rule %s: %w", f.rule, err)
		}
	}
	return f.FleetReport, nil
}

// read lists the nodes last, so that one which has just joined is not taken for gone.
func (f *fleet) read(ctx context.Context, client *cluster.Client) error {
	tasksErr := client.EachCachedTask(ctx, nil, f.addTask)
	evaluated := map[types.UID][]v1alpha1.Hold{}
	evaluationsErr := cluster.EachEvaluation(ctx, client, func(e *evaluation) {
		if i := slices.IndexFunc(e.Metadata.OwnerReferences, isNode); i >= 0 {
			evaluated[e.Metadata.OwnerReferences[i].UID] = e.Status.Holds
		}
	})
	if tasksErr != nil && evaluationsErr != nil {
		return errors.Join(tasksErr, evaluationsErr)
	}
	if tasksErr != nil {
		f.Miss("failed tests, reboots, replacements and nodes that are gone are left out: %v", tasksErr)
	}
	if evaluationsErr != nil {
		f.Miss("only what tasks tell is shown: %v", evaluationsErr)
	}
	return client.EachNodeMetadata(ctx, "", func(node *metav1.PartialObjectMetadata) {
		p := f.pastOf(node.UID, node.Name)
		p.gone = false
		p.selected = f.selector.Matches(labels.Set(node.Labels))
		p.holds, p.evaluated = evaluated[node.UID]
	})
}

// evaluation is the part of one that is read.
type evaluation struct {
	Metadata struct {
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Status struct {
		Holds []v1alpha1.Hold `json:"holds"`
	} `json:"status"`
}

func isNode(owner metav1.OwnerReference) bool { return owner.Kind == "Node" }

func (f *fleet) pastOf(uid types.UID, name string) *past {
	if f.nodes[uid] == nil {
		f.nodes[uid] = &past{name: name, gone: true}
	}
	return f.nodes[uid]
}

func (f *fleet) addTask(source *task.Task) {
	t := task.Trim(source)
	if t == nil {
		return
	}
	for _, side := range task.Sides(t) {
		if run := side.Spec.Test; task.SeenFromPartner(side) { // The task has only rank 0's hold.
			side.Spec.HeldSince = nil
			if !run.Untainted {
				side.Spec.HeldSince = new(metav1.NewTime(cmp.Or(run.DueAt.Time, side.CreationTimestamp.Time)))
			}
		}
		f.addSide(side, source.Spec.NodeLabels)
	}
}

// addSide keeps a node's latest task last. The labels are rank 0's, and a partner with no others goes by them too.
func (f *fleet) addSide(t *task.Task, nodeLabels labels.Set) {
	p := f.pastOf(t.Spec.NodeUID, t.Spec.Node)
	i, _ := slices.BinarySearchFunc(p.tasks, t, cluster.ByTime)
	isOwn := func(t *task.Task) bool { return !task.SeenFromPartner(t) }
	if len(p.tasks) == 0 || isOwn(t) && !slices.ContainsFunc(p.tasks[i:], isOwn) {
		p.selected = f.selector.Matches(nodeLabels)
	}
	p.tasks = slices.Insert(p.tasks, i, t)
}

// wants says that the report is about a rule.
func (f *fleet) wants(rule string) bool {
	f.ruleSeen = f.ruleSeen || rule == f.rule
	return f.rule == "" || rule == f.rule
}

func (f *fleet) sumUp() {
	sum := &sum{since: f.Since, until: f.Until, held: map[heldKey]*Held{}}
	var unevaluated, cut []string
	for _, p := range f.nodes {
		holds := p.holds
		if !p.evaluated {
			holds = holdsOf(p.tasks)
		}
		lostHolds := p.evaluated && mayHaveLost(holds, f.Since)
		holds = slices.DeleteFunc(holds, func(h v1alpha1.Hold) bool { return !f.wants(h.Rule) })
		tasks := slices.DeleteFunc(p.tasks, func(t *task.Task) bool { return !f.wants(t.Spec.Rule) })
		if !p.selected {
			continue
		}
		sum.add(p.name, holds)
		f.noteHolds(p, holds)
		f.noteTasks(p, tasks)
		if lostHolds {
			cut = append(cut, p.name)
		} else if !p.gone && !p.evaluated {
			unevaluated = append(unevaluated, p.name)
		}
	}
	f.Held, f.NodeHours = sum.result()
	slices.SortStableFunc(f.Failures, func(a, b Failure) int { return a.compare(b.Subject) })
	for _, requests := range [][]Request{f.Reboots, f.Replacements} {
		slices.SortStableFunc(requests, func(a, b Request) int { return a.compare(b.Subject) })
	}
	f.missNodes("only tasks tell of the holds of %s with no evaluation: %s", unevaluated)
	f.missNodes("the earlier holds of %s may be missing, as an evaluation keeps only the last ones: %s", cut)
}

func (f *fleet) missNodes(format string, names []string) {
	if slices.Sort(names); len(names) > 0 {
		f.Miss(format, screen.Count(len(names), "node"), screen.Few(names))
	}
}

func (s Subject) compare(other Subject) int {
	return cmp.Or(s.Time.Compare(other.Time), cmp.Compare(s.Node, other.Node))
}

// noteHolds also takes a failure that began earlier, and lasted into the time.
func (f *fleet) noteHolds(p *past, holds []v1alpha1.Hold) {
	for _, h := range holds {
		if h.Failure != "" && (h.To == nil || h.To.After(f.Since)) {
			subject := Subject{h.From.UTC(), p.name, p.gone, h.Rule}
			f.Failures = append(f.Failures, Failure{Subject: subject, Cause: h.Cause, Why: h.Failure})
		}
	}
}

func (f *fleet) noteTasks(p *past, tasks []*task.Task) {
	for _, t := range tasks {
		subject := Subject{task.EndedAt(t).Truncate(time.Second), p.name, p.gone, t.Spec.Rule}
		switch {
		case t.Status.Phase.Finished() && subject.Time.Before(f.Since):
		case t.Spec.Test == nil:
			subject.Time = requestedAt(t).Truncate(time.Second)
			list := &f.Replacements
			if t.Spec.Action == v1alpha1.TaskActionReboot {
				list = &f.Reboots
			}
			*list = append(*list, Request{
				Subject: subject, MachineType: t.Spec.MachineType, Phase: t.Status.Phase, Why: t.Status.Cause,
				Result: cmp.Or(t.Status.Result, t.Status.WaitingFor), Task: t.Name,
			})
		case t.Status.Phase == v1alpha1.TaskFailed:
			f.Failures = append(f.Failures, Failure{
				Subject: subject, Cause: v1alpha1.HoldCause{Kind: v1alpha1.HoldFailedTest, Name: t.Spec.Check},
				Why: t.Status.Result, Task: t.Name, Attempt: t.Spec.Test.Attempt, Partner: t.Spec.Partner,
			})
		}
	}
}
