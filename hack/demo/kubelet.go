package main

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// The annotations that say how a test ends on a node of the playground.
const (
	// faultAnnotation makes it fail, with its value as the output.
	faultAnnotation = "example.com/fault"
	// tflopsAnnotation is the number that it writes.
	tflopsAnnotation = "example.com/tflops"
)

// simulateKubelets moves each scheduled pod on, two steps a second, until the stage ends. It runs no container.
func (s *stage) simulateKubelets() {
	wait.UntilWithContext(s.ctx, func(ctx context.Context) {
		var pods corev1.PodList
		err := s.cluster.Client.List(ctx, &pods)
		for i := 0; err == nil && i < len(pods.Items); i++ {
			err = client.IgnoreNotFound(s.advance(ctx, &pods.Items[i]))
		}
		if err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "simulated kubelet:", err)
		}
	}, time.Second/2)
}

func (s *stage) advance(ctx context.Context, pod *corev1.Pod) error {
	isTest := pod.Namespace == testcluster.TestNamespace
	switch {
	case pod.Spec.NodeName == "":
		return nil
	case pod.DeletionTimestamp != nil:
		return s.cluster.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))
	case pod.Status.Phase == corev1.PodPending && isTest:
		return s.cluster.StartPod(ctx, pod)
	case pod.Status.Phase == corev1.PodPending:
		return s.cluster.SetPodReady(ctx, pod.Namespace, pod.Name, corev1.ConditionTrue)
	case pod.Status.Phase == corev1.PodRunning && isTest:
		var node corev1.Node
		if err := s.cluster.Client.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil {
			return err
		}
		if fault, broken := node.Annotations[faultAnnotation]; broken {
			return s.cluster.EndPod(ctx, pod, 1, fault)
		}
		if tflops, measures := node.Annotations[tflopsAnnotation]; measures {
			return s.cluster.EndPod(ctx, pod, 0, "tflops="+tflops)
		}
		return s.cluster.EndPod(ctx, pod, 0, "")
	}
	return nil
}
