package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Leader is the holder of a Lease of the controller's name.
type Leader struct {
	Namespace, Holder string
	Renewed           time.Time
	Live              bool
}

// Leaders reads the controller's Lease in every namespace.
func (c *Client) Leaders(ctx context.Context) ([]Leader, error) {
	leases, err := c.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + v1alpha1.LeaseName})
	if err != nil {
		return nil, fmt.Errorf("list the controller's leases: %w", err)
	}
	var leaders []Leader
	for _, lease := range leases.Items {
		leader := Leader{Namespace: lease.Namespace, Holder: ptr.Deref(lease.Spec.HolderIdentity, ""), Renewed: ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time}
		length := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		leader.Live = leader.Holder != "" && c.Now().Before(leader.Renewed.Add(length))
		leaders = append(leaders, leader)
	}
	return leaders, nil
}

// controllerSelectors match the pods of the manifests and the static pod, and those of the chart.
var controllerSelectors = []string{
	"component=" + v1alpha1.ControllerName,
	"control-plane=controller-manager,app.kubernetes.io/name in (nrrcontroller," + v1alpha1.ControllerName + ")",
}

// ControllerPods returns the controller's Ready pods, as namespace/name. A controller
// that runs without leader election has no Lease, and shows only here.
func (c *Client) ControllerPods(ctx context.Context) ([]string, error) {
	var names []string
	for _, selector := range controllerSelectors {
		pods, err := c.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, fmt.Errorf("list the controller's pods: %w", err)
		}
		for _, pod := range pods.Items {
			if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			}) {
				names = append(names, pod.Namespace+"/"+pod.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
