package faults_test

import (
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// isWholeList leaves out a list of one object, which only asks for the latest version.
func isWholeList(r *http.Request) bool {
	watched := slices.Contains([]string{"nodes", "pods", v1alpha1.Resource}, path.Base(r.URL.Path))
	return watched && r.Method == http.MethodGet && !isWatch(r) && r.URL.Query().Get("limit") != "1"
}

// endWatch answers a watch with 200, and then with an error inside the stream.
func endWatch(w http.ResponseWriter, reason metav1.StatusReason, code int) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"type":"ERROR","object":
		{"apiVersion":"v1","kind":"Status","status":"Failure","reason":%q,"code":%d}}`, reason, code)
}

// holdForPod returns once a rule holds a node that lacks both its condition and a Ready pod. All three have this name.
func holdForPod(e *harness.Env, name string) (*harness.Rule, *corev1.Pod) {
	e.T.Helper()
	rule, pod := harness.NewRule(name, name), testcluster.NewPod("default", name, name, map[string]string{"pool": name})
	rule.Spec.Checks = []v1alpha1.Check{
		{Name: "agent", Pods: &v1alpha1.PodsCheck{Namespace: pod.Namespace, Selector: rule.Spec.NodeSelector}},
	}
	e.Create(rule, harness.NewNode(name, name), pod)
	awaitUnmet(e, rule, v1alpha1.RequirementCondition, v1alpha1.RequirementCheck)
	awaitEnforced(e, rule)
	return rule, pod
}

// awaitUnmet waits until the node of a rule's name lacks just these, and requires that it is held meanwhile.
func awaitUnmet(e *harness.Env, rule *harness.Rule, want ...v1alpha1.RequirementKind) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, fmt.Sprint("a node that lacks ", want), func(s status) bool {
		if len(s.NodeEvaluations) == 0 {
			return false
		}
		e.Must(e.IsTainted(rule.Name, rule, true)())
		return slices.EqualFunc(s.NodeEvaluations[0].Unmet, want,
			func(u v1alpha1.Unmet, k v1alpha1.RequirementKind) bool {
				return u.Kind == k
			})
	})
}

func awaitEnforced(e *harness.Env, rule *harness.Rule) *harness.Rule {
	e.T.Helper()
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	return e.Rule(rule.Name)
}

func TestWatchEndsWithAnErrorEvent(t *testing.T) {
	e, n := own(t), &network{}
	e.RunManagerBehind(n.serve)
	for reason, code := range map[metav1.StatusReason]int{
		metav1.StatusReasonExpired: http.StatusGone, metav1.StatusReasonInternalError: http.StatusInternalServerError,
	} {
		t.Run(string(reason), func(t *testing.T) {
			e := e.For(t)
			rule, pod := holdForPod(e, strings.ToLower(string(reason)))
			e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
			awaitUnmet(e, rule, v1alpha1.RequirementCondition)

			finishList := n.breakPodWatch(e, rule.Name, reason, code)
			e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, no))
			history := e.RecordTaint(rule.Name, rule)
			e.SetAgent(rule.Name, yes) // Now only the pod, which was Ready when last seen, holds the node.
			awaitUnmet(e, rule, v1alpha1.RequirementCheck)
			e.AwaitStatus(rule.Name, "that it is not Ready", func(s status) bool {
				return meta.IsStatusConditionFalse(s.Conditions, v1alpha1.ConditionReady)
			})

			finishList()
			awaitEnforced(e, rule)
			ready := time.Now()
			e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
			e.Must(history.Next().NotBefore(ready))
		})
	}
}

// breakPodWatch ends the watch of a pool's pods with an error event, and returns once
// the list that follows has begun. That list waits until finish is called.
func (n *network) breakPodWatch(e *harness.Env, pool string, reason metav1.StatusReason, code int) (finish func()) {
	var ended, listing atomic.Bool
	finished := make(chan struct{})
	n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		ofPool := r.URL.Query().Get("labelSelector") == "pool="+pool
		switch {
		case ofPool && isWatch(r) && !ended.Swap(true):
			endWatch(w, reason, code)
			return
		case ofPool && isWholeList(r) && ended.Load():
			listing.Store(true)
			select {
			case <-finished:
			case <-r.Context().Done():
			}
		}
		apiServer.ServeHTTP(w, r)
	})
	n.cutWatches()
	e.Eventually("the pods are being listed", func() error { return harness.Want(listing.Load(), "no list has come") })
	return func() { close(finished) }
}

// An API server that has just started refuses all requests, until it has read the roles.
func TestRestartOfAPIServerIsNoLackOfRights(t *testing.T) {
	e, n := own(t), &network{}
	e.RunManagerBehind(n.serve)
	rule, pod := holdForPod(e, "rights")

	// As some load balancers do, the proxy keeps requests until the port opens. So they meet that moment.
	address := strings.TrimPrefix(e.Config.Host, "https://")
	n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		for r.Context().Err() == nil && t.Context().Err() == nil && !listens(address) {
			time.Sleep(20 * time.Millisecond)
		}
		apiServer.ServeHTTP(w, r)
	})
	e.APIServer().Kill()
	e.Must(e.StartAPIServer(t.Context()))

	e.SetAgent(rule.Name, yes)
	e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
	e.AwaitEvent(rule.Name, v1alpha1.ReasonTaintRemoved)
	awaitEnforced(e, rule)
	e.Consistently("no one is told of missing rights", time.Second, func() error {
		events := e.Events(rule.Name, v1alpha1.ReasonWatchForbidden)
		logged := strings.Contains(e.Manager.Log(), "Missing permissions")
		return harness.Want(len(events) == 0 && !logged, "there are %d events; in the log: %t", len(events), logged)
	})
}

func listens(address string) bool {
	connection, err := net.Dial("tcp", address)
	return err == nil && connection.Close() == nil
}
