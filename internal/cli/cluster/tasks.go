package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// ErrNoTaskCRD says that the cluster does not serve tasks.
var ErrNoTaskCRD = errors.New("the CRD " + v1alpha1.TaskCRDName + " is not installed")

// taskVerbs are what the manager does with tasks.
var taskVerbs = []string{"list", "watch", "create", "patch", "delete"}

// EachTask visits the tasks that have some fields, or all. With their output they are tens of MB, so they are decoded
// as they arrive.
func (c *Client) EachTask(ctx context.Context, having fields.Set, visit func(*task.Task)) error {
	return c.eachTask(ctx, having, "", visit)
}

// EachCachedTask is for a command that only looks back. Its tasks may be a moment old, and the API server reads none
// from etcd, where it would have to decode all of them to find a few.
func (c *Client) EachCachedTask(ctx context.Context, having fields.Set, visit func(*task.Task)) error {
	return c.eachTask(ctx, having, "0", visit)
}

func (c *Client) eachTask(ctx context.Context, having fields.Set, version string, visit func(*task.Task)) error {
	list := func() *rest.Request {
		return c.RuleAPI.Get().Resource(v1alpha1.TaskResource).Param("resourceVersion", version)
	}
	err := stream(ctx, list().Param("fieldSelector", having.String()), visit)
	if apierrors.IsBadRequest(err) { // Kubernetes 1.30 selects by no field of a custom resource.
		wanted := having.AsSelector()
		err = stream(ctx, list(), func(t *task.Task) {
			has := fields.Set{"spec.node": t.Spec.Node, "spec.partner": t.Spec.Partner, "spec.rule": t.Spec.Rule,
				"spec.action": string(t.Spec.Action), "status.phase": string(t.Status.Phase)}
			if wanted.Matches(has) {
				visit(t)
			}
		})
	}
	if apierrors.IsNotFound(err) {
		return ErrNoTaskCRD
	}
	if err != nil {
		return fmt.Errorf("list tasks: %w", err)
	}
	return nil
}

// NodeTasks lists the tasks of all nodes that have had a name, in the order in which they ran. A task of a
// pair is seen from that node's side.
func (c *Client) NodeTasks(ctx context.Context, node string) ([]*task.Task, error) {
	var tasks []*task.Task
	for rank, field := range []string{"spec.node", "spec.partner"} {
		err := c.EachCachedTask(ctx, fields.Set{field: node}, func(t *task.Task) {
			if task.Trim(t) != nil {
				tasks = append(tasks, task.Sides(t)[rank])
			}
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(tasks, ByTime)
	return tasks, nil
}

// ByTime orders tasks by their creation, which is in whole seconds, and then by their end.
func ByTime(a, b *task.Task) int {
	end := func(t *task.Task) int64 {
		if t.Status.Phase.Finished() {
			return task.EndedAt(t).UnixMicro()
		}
		return math.MaxInt64
	}
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(end(a), end(b)))
}

// NeedsTasks says that a rule has tests run or nodes rebooted or replaced, or would without its dry run.
func NeedsTasks(rule *gate.Rule) bool {
	deadline := rule.Spec.Deadline
	return rule.HasTests() || rule.Spec.Repair != nil ||
		deadline != nil && deadline.Action == v1alpha1.DeadlineActionReplace
}

// InspectTasks returns what keeps the manager from running any task, or nil.
func (c *Client) InspectTasks(ctx context.Context) (*gate.Problem, error) {
	// Everyone may read this, unlike the CRD or the tasks.
	served, err := c.Discovery().ServerResourcesForGroupVersion(v1alpha1.GroupVersion.String())
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("check whether the cluster serves tasks: %w", err)
	}
	isTask := func(resource metav1.APIResource) bool { return resource.Name == v1alpha1.TaskResource }
	if apierrors.IsNotFound(err) || !slices.ContainsFunc(served.APIResources, isTask) {
		return &gate.Problem{
			Reason: v1alpha1.ReasonAPINotServed, Cause: ErrNoTaskCRD.Error(), Fix: "apply the release's crds.yaml",
		}, nil
	}
	var rights []authorizationv1.ResourceAttributes
	for _, verb := range taskVerbs {
		rights = append(rights, authorizationv1.ResourceAttributes{
			Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.TaskResource,
		})
	}
	lack, err := c.managerLacks(ctx, "", rights)
	if err != nil {
		return nil, fmt.Errorf("check the controller's permission to write tasks: %w", err)
	}
	if lack == "" {
		return nil, nil
	}
	return &gate.Problem{Reason: v1alpha1.ReasonTaskForbidden, Cause: lack, Fix: "apply the release's role"}, nil
}
