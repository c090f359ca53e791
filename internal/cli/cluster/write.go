package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
)

// writers bounds the patches in flight.
const writers = 16

// Conflicts paces the retries of a locked write.
var Conflicts = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 12}

// Written is what became of one node: the version that was last decided about, and its plan.
type Written struct {
	Decided
	Err error
}

// WriteNodes carries out a plan for each node, under the controller's lock: if someone
// else has written in between, it reads the node and decides again. A node that is
// gone needs nothing.
func (c *Client) WriteNodes(ctx context.Context, nodes []*corev1.Node, decide func(*corev1.Node) gate.Plan) []Written {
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

func (c *Client) writeNode(ctx context.Context, node *corev1.Node, decide func(*corev1.Node) gate.Plan) Written {
	result, stale := Written{Decided: Decided{Node: node}}, false
	result.Err = retry.RetryOnConflict(Conflicts, func() error {
		if stale {
			fresh, err := c.Node(ctx, node.Name)
			if err != nil {
				return err
			}
			result.Node = fresh
		}
		if result.Plan, stale = decide(result.Node), true; !result.Plan.Writes() {
			return nil
		}
		return nodewrite.Patch(ctx, c.CoreV1().RESTClient(), result.Node, &result.Plan).Err
	})
	if apierrors.IsNotFound(result.Err) {
		return Written{Decided: Decided{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}}}
	}
	return result
}

// Lifted returns the taints that the plan takes off the node.
func (d *Decided) Lifted() []string {
	var lifted []string
	for _, taint := range d.Node.Spec.Taints {
		if id := gate.IDOf(taint); !id.In(d.Plan.Taints) {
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
