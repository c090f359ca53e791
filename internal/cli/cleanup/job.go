package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// job is the work that a report describes.
type job struct {
	rules      []*gate.Rule
	finalizers []string
	leftovers  *leftovers
	now        time.Time
}

// newJob goes on without a CRD: the nodes' records still say which taints are ours.
func newJob(ctx context.Context, client *cluster.Client, report *Report) (*job, error) {
	rules, err := client.Rules(ctx)
	if err != nil && !errors.Is(err, cluster.ErrNoCRD) {
		return nil, err
	}
	j := &job{rules: rules.Compiled, now: client.Now(), finalizers: []string{}}
	for _, rule := range j.rules {
		rule.Deleting = true
	}
	for _, source := range rules.Sources {
		if slices.Contains(source.Finalizers, v1alpha1.Finalizer) {
			j.finalizers = append(j.finalizers, source.Name)
		}
	}
	if j.leftovers, err = findLeftovers(ctx, client, report); err != nil {
		return nil, err
	}
	report.Finalizers, report.Nodes = j.finalizers, []string{}
	report.Lift, report.Leave = nodesByTaint{}, nodesByTaint{}
	return j, client.EachNode(ctx, "", func(node *corev1.Node) {
		report.add(&cluster.Decided{Node: node, Plan: j.plan(node, nil)})
	})
}

func (j *job) plan(node *corev1.Node, postponed []record.TaintID) gate.Plan {
	plan := gate.Decide(node, j.rules, gate.Facts{Observer: check.NodeOnly{}, Postponed: postponed}, j.now)
	if len(postponed) > 0 {
		return plan // Only the record may say that those taints are ours.
	}
	// The gate spends no write on a record that is empty or cannot be read, or on the note of a bypass.
	for _, key := range []string{v1alpha1.RecordAnnotation, v1alpha1.BypassNoteAnnotation} {
		if _, exists := node.Annotations[key]; !exists {
			continue
		}
		if plan.Annotations == nil {
			plan.Annotations = map[string]*string{}
		}
		plan.Annotations[key] = nil
	}
	return plan
}

// do removes the finalizers last: a deleted rule must stay for as long as it is
// needed to tell which taints are its own.
func (j *job) do(ctx context.Context, client *cluster.Client) error {
	// Nodes may have registered since the report.
	var nodes []*corev1.Node
	var requested []string
	err := client.EachNode(ctx, "", func(node *corev1.Node) {
		if len(marks.Requests(node)) > 0 {
			requested = append(requested, node.Name)
		}
		if plan := j.plan(node, nil); plan.Writes() {
			nodes = append(nodes, node)
		}
	})
	if err != nil {
		return err
	}
	// The requests go first: a node that loses its taint takes pods, and must not be rebooted or replaced then.
	for _, name := range requested {
		if _, err := client.Withdraw(ctx, name, marks.Requests); err != nil {
			return fmt.Errorf("all taints stay; fix this and run it again: %w", err)
		}
	}
	// Nor may its new pods meet a test.
	if err := j.leftovers.clear(ctx, client); err != nil {
		return fmt.Errorf("all taints stay; fix this and run it again: %w", err)
	}
	written := client.WriteNodes(ctx, nodes, j.plan)
	failed := slices.DeleteFunc(written, func(w cluster.Written) bool { return w.Err == nil })
	if len(failed) > 0 {
		return fmt.Errorf("could not clean %d of %s, so the finalizers stay; fix this and run it again: %w",
			len(failed), screen.Count(len(nodes), "node"), failed[0].Err)
	}
	if len(j.finalizers) == 0 {
		return nil
	}
	return retry.RetryOnConflict(cluster.Conflicts, func() error { return j.removeFinalizers(ctx, client) })
}

func (j *job) removeFinalizers(ctx context.Context, client *cluster.Client) error {
	rules, err := client.Rules(ctx)
	if err != nil {
		return err
	}
	for _, source := range rules.Sources {
		if !slices.Contains(j.finalizers, source.Name) || !slices.Contains(source.Finalizers, v1alpha1.Finalizer) {
			continue
		}
		others := slices.DeleteFunc(source.Finalizers, func(name string) bool { return name == v1alpha1.Finalizer })
		metadata := cluster.RuleMetadata{ResourceVersion: source.ResourceVersion, Finalizers: &others}
		err := client.PatchRule(ctx, source.Name, metadata)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
