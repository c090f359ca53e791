package main

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// kubelets stand in for the scheduler too, which would keep a copy of all pods and take the machine's CPU.
type kubelets struct {
	*rig
	// started counts the test pods that have run.
	started atomic.Int64
}

// runKubelets starts every test pod on its node, and then calls run with the number of pods so far.
func (r *rig) runKubelets(run func(pod *corev1.Pod, number int64)) *kubelets {
	k := &kubelets{rig: r}
	pods := r.client.CoreV1().Pods(testcluster.TestNamespace)
	watch := watchcache.New(watchcache.Config[*corev1.Pod, corev1.Pod]{
		Source: &watchcache.Source{
			Client: r.observerClient.CoreV1().RESTClient(), Resource: "pods", Namespace: testcluster.TestNamespace,
		},
		PageSize: 500, Reduce: func(pod *corev1.Pod) *corev1.Pod { return pod },
		OnChange: func(_ string, before, pod *corev1.Pod) {
			switch {
			case pod != nil && pod.DeletionTimestamp != nil:
				go func() {
					k.checkUnlessGone(pods.Delete(r.ctx, pod.Name, metav1.DeleteOptions{
						GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
					}))
				}()
			case before == nil:
				go func() {
					if k.start(pod) {
						run(pod, k.started.Add(1))
					}
				}()
			}
		},
	})
	go watch.Run(r.ctx)
	return k
}

func (k *kubelets) start(pod *corev1.Pod) bool {
	pinned := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
	err := k.client.CoreV1().Pods(pod.Namespace).Bind(k.ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: pinned.MatchFields[0].Values[0]},
	}, metav1.CreateOptions{})
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	status := testcluster.PodStatus(pod, corev1.PodRunning, state)
	status.PodIP = "192.0.2.1"
	return k.checkUnlessGone(err) && k.checkUnlessGone(k.cluster.SetPodStatus(k.ctx, pod, status))
}

// checkUnlessGone allows for a pod that the manager has taken back.
func (r *rig) checkUnlessGone(err error) bool {
	return !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && r.check(err)
}
