package cleanup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// leftovers is what tests and replacements have left beside the nodes.
type leftovers struct {
	pods []*corev1.Pod
	// tasks have not ended.
	tasks []*task.Task
}

// findLeftovers goes on without the right to list one of the two, and has the report say so.
func findLeftovers(ctx context.Context, client *cluster.Client, report *Report) (*leftovers, error) {
	l := &leftovers{}
	err := cluster.Each(ctx, client.CoreV1().Pods("").List, metav1.ListOptions{LabelSelector: v1alpha1.TestRuleLabel},
		func(pod *corev1.Pod) {
			if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Node" && pod.DeletionTimestamp == nil {
				l.pods = append(l.pods, pod)
				report.TestPods = append(report.TestPods, pod.Namespace+"/"+pod.Name)
			}
		})
	if apierrors.IsForbidden(err) {
		report.Miss("could not see whether test pods are left, so any that are will stay: %v", err)
	} else if err != nil {
		return nil, fmt.Errorf("list test pods: %w", err)
	}
	err = client.EachTask(ctx, nil, func(t *task.Task) {
		if !t.Status.Phase.Finished() {
			l.tasks = append(l.tasks, t)
			report.Tasks = append(report.Tasks, t.Name)
		}
	})
	if apierrors.IsForbidden(err) {
		report.Miss("could not see whether tasks are active, so any that are will stay: %v", err)
	} else if err != nil && !errors.Is(err, cluster.ErrNoTaskCRD) {
		return nil, err
	}
	return l, nil
}

// clear cancels the tasks, and so keeps them for the history.
func (l *leftovers) clear(ctx context.Context, client *cluster.Client) error {
	for _, pod := range l.pods {
		err := client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete test pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	for _, t := range l.tasks {
		status, err := json.Marshal(
			task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskNotNeeded, "the controller was uninstalled", client.Now()))
		if err == nil {
			err = client.RuleAPI.Patch(types.JSONPatchType).Resource(v1alpha1.TaskResource).Name(t.Name).
				Body(fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, status)).Do(ctx).Error()
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cancel task %s: %w", t.Name, err)
		}
	}
	return nil
}
