package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
)

// Leader is the holder of a Lease of the controller's name.
type Leader struct {
	Namespace, Holder string
	Renewed           time.Time
	Live              bool
}

// Leaders reads the controller's Lease in every namespace.
func (c *Client) Leaders(ctx context.Context) ([]Leader, error) {
	byName := metav1.ListOptions{FieldSelector: "metadata.name=" + v1alpha1.LeaseName}
	leases, err := c.CoordinationV1().Leases("").List(ctx, byName)
	if err != nil {
		return nil, fmt.Errorf("list the controller's leases: %w", err)
	}
	var leaders []Leader
	for _, item := range leases.Items {
		leaders = append(leaders, Leader{
			Namespace: item.Namespace,
			Holder:    ptr.Deref(item.Spec.HolderIdentity, ""),
			Renewed:   ptr.Deref(item.Spec.RenewTime, metav1.MicroTime{}).Time,
			Live:      lease.Live(&item, c.Now()),
		})
	}
	return leaders, nil
}

// controllerSelectors match the pods of the manifests and the static pod, and those of the chart.
var controllerSelectors = []string{
	"component=" + v1alpha1.ControllerName,
	"control-plane=controller-manager,app.kubernetes.io/name in (nrrcontroller," + v1alpha1.ControllerName + ")",
}

// ControllerPod is a Ready pod of the controller.
type ControllerPod struct {
	types.NamespacedName
	// Elects says that its command has the flag for leader election.
	Elects bool
	// Account is its service account. A static pod has none.
	Account string
}

// ControllerPods returns them all. A controller that runs without leader election has
// no Lease, and shows only here.
func (c *Client) ControllerPods(ctx context.Context) ([]ControllerPod, error) {
	var ready []ControllerPod
	for _, selector := range controllerSelectors {
		pods, err := c.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, fmt.Errorf("list the controller's pods: %w", err)
		}
		for _, pod := range pods.Items {
			name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
			found := ControllerPod{name, slices.ContainsFunc(pod.Spec.Containers, elects), pod.Spec.ServiceAccountName}
			if check.PodReady(&pod) && !slices.Contains(ready, found) {
				ready = append(ready, found)
			}
		}
	}
	return ready, nil
}

func elects(container corev1.Container) bool {
	return slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(arg string) bool {
		return strings.TrimSuffix(strings.TrimLeft(arg, "-"), "=true") == "leader-elect"
	})
}
