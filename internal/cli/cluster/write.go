package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// writers bounds the patches in flight.
const writers = 16

// Conflicts paces the retries of a locked write.
var Conflicts = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 12}

// Written is what became of one node: the version that was last decided about, and its plan.
type Written struct {
	Decided
	Err error
	// Refused is set if the plan was stored all the same. It leaves these taints as they are, and Err says why.
	Refused []record.TaintID
}

// Stored says that the node has all that the plan writes.
func (w *Written) Stored() bool { return w.Err == nil || len(w.Refused) > 0 }

// Planner decides about a node, and leaves the postponed taints and their part of the record as they are.
type Planner func(node *corev1.Node, postponed []record.TaintID) gate.Plan

// WriteNodes carries out a plan for each node, under the controller's lock: if someone
// else has written in between, it reads the node and decides again. A node that is
// gone needs nothing.
func (c *Client) WriteNodes(ctx context.Context, nodes []*corev1.Node, decide Planner) []Written {
	results := make([]Written, len(nodes))
	var group errgroup.Group
	group.SetLimit(writers)
	for i, node := range nodes {
		group.Go(func() error {
			results[i] = c.writeNode(ctx, node, decide)
			return nil
		})
	}
	_ = group.Wait() // The results have the errors.
	return results
}

func (c *Client) writeNode(ctx context.Context, node *corev1.Node, decide Planner) Written {
	result := Written{Decided: Decided{Node: node}}
	stale := false
	result.Err = retry.RetryOnConflict(Conflicts, func() error {
		if stale {
			fresh, err := c.Node(ctx, node.Name)
			if err != nil {
				return err
			}
			result.Node = fresh
		}
		stale = true
		result = c.writeVersion(ctx, result.Node, decide)
		return result.Err
	})
	if apierrors.IsNotFound(result.Err) {
		return Written{Decided: Decided{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}}}
	}
	return result
}

func (c *Client) writeVersion(ctx context.Context, node *corev1.Node, decide Planner) Written {
	whole := Written{Decided: Decided{Node: node, Plan: decide(node, nil)}}
	answer := c.patch(ctx, node, whole.Plan)
	whole.Err = answer.Err
	if answer.Outcome != nodewrite.Refused {
		return whole
	}
	// The refusal may be for one taint, as AKS lets nobody remove a pool's. The others must not wait for it.
	refused, err := c.refusedAlone(ctx, node, decide, whole.Plan.Concerned())
	if err != nil {
		return Written{Decided: whole.Decided, Err: err}
	}
	part := Written{Decided: Decided{Node: node, Plan: decide(node, refused)}}
	if len(refused) == 0 || !part.Plan.Writes() {
		return whole
	}
	if part.Err = c.patch(ctx, node, part.Plan).Err; part.Err == nil {
		part.Refused = refused
		part.Err = whole.Err
	}
	return part
}

// refusedAlone tries the change of each taint as a dry run, so that one write can then have all that are accepted.
func (c *Client) refusedAlone(
	ctx context.Context, node *corev1.Node, decide Planner, taints []record.TaintID,
) (refused []record.TaintID, _ error) {
	dryRun := func(request *rest.Request) { request.Param("dryRun", metav1.DryRunAll) }
	for i, taint := range taints {
		others := slices.Delete(slices.Clone(taints), i, i+1)
		switch answer := c.patch(ctx, node, decide(node, others), dryRun); {
		case answer.Outcome == nodewrite.Refused:
			refused = append(refused, taint)
		case answer.Err != nil:
			return nil, answer.Err
		}
	}
	return refused, nil
}

func (c *Client) patch(ctx context.Context, node *corev1.Node, plan gate.Plan, how ...nodewrite.Option) nodewrite.Result {
	if !plan.Writes() {
		return nodewrite.Result{Outcome: nodewrite.Written, Stored: node}
	}
	return nodewrite.Patch(ctx, c.CoreV1().RESTClient(), node, &plan, how...)
}

// Lifted returns the taints that the plan takes off the node.
func (d *Decided) Lifted() []string {
	var lifted []string
	for _, taint := range d.Node.Spec.Taints {
		if id := record.IDOf(taint); !id.In(d.Plan.Taints) {
			lifted = append(lifted, id.String())
		}
	}
	return lifted
}

// RuleMetadata is what the plugin may change of a rule. A resource version locks the write.
type RuleMetadata struct {
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Finalizers      *[]string         `json:"finalizers,omitempty"`
}

// PatchRule changes a rule's metadata.
func (c *Client) PatchRule(ctx context.Context, name string, metadata RuleMetadata) error {
	patch, err := json.Marshal(map[string]RuleMetadata{"metadata": metadata})
	if err == nil {
		err = c.RuleAPI.Patch(types.MergePatchType).Resource(v1alpha1.Resource).Name(name).Body(patch).Do(ctx).Error()
	}
	if apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
		// The configuration that came with the SIGs controller has no matchConditions to let metadata pass.
		return fmt.Errorf("patch rule %s: %w; if that is this controller's webhook, "+
			"delete its ValidatingWebhookConfiguration, or release nodes by name", name, err)
	}
	if err != nil {
		return fmt.Errorf("patch rule %s: %w", name, err)
	}
	return nil
}
