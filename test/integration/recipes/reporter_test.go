package recipes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestTheSidecarReportsOnAnInHouseAgent(t *testing.T) {
	e := harness.Shared(t)
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("config/reporter/role.yaml"),
		testcluster.RepoPath("config/reporter/policy.yaml"), testcluster.RepoPath("examples/reporter/sidecar.yaml")))
	rule, daemonSet := e.Rule("security-agent"), &appsv1.DaemonSet{}
	e.Update(rule, func() { rule.Spec.DryRun = false })
	e.Create(testcluster.NewNode("new", nil, harness.TaintOf(rule)))

	e.Must(e.Client.Get(t.Context(), client.ObjectKey{Namespace: "kube-system", Name: "security-agent"}, daemonSet))
	pod := testcluster.NewDaemonPod(daemonSet, "new")
	pod.Spec = daemonSet.Spec.Template.Spec
	e.Create(pod)
	e.Eventually("the scheduler has placed the agent", func() error {
		e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		return harness.Want(pod.Spec.NodeName == "new", "it has the conditions %v", pod.Status.Conditions)
	})

	healthy := runReporter(e, pod)
	e.Eventually("the reporter has found the agent unhealthy", func() error {
		conditions := e.Node("new").Status.Conditions
		unhealthy := func(c corev1.NodeCondition) bool { return c.Reason == "EndpointNotReady" }
		return harness.Want(slices.ContainsFunc(conditions, unhealthy), "the node has %v", conditions)
	})
	e.Must(e.IsTainted("new", rule, true)())
	healthy.Store(true)
	e.AwaitReleased("new", rule)
}

// runReporter runs the real reporter with its pod's variables and token, against an
// agent that is healthy once the returned flag is set.
func runReporter(e *harness.Env, pod *corev1.Pod) *atomic.Bool {
	healthy := &atomic.Bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !healthy.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	e.T.Cleanup(server.Close)

	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name},
	}}
	token, err := e.Clientset.CoreV1().ServiceAccounts(pod.Namespace).
		CreateToken(e.T.Context(), pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	e.Must(err)
	config := rest.CopyConfig(e.Config)
	config.BearerToken = token.Status.Token
	kubeconfig, err := e.WriteKubeconfig(config)
	e.Must(err)
	port, err := testcluster.FreePort()
	e.Must(err)

	var env []string
	for _, container := range pod.Spec.Containers {
		for _, variable := range container.Env {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	env = append(env, "KUBECONFIG="+kubeconfig, "NODE_NAME="+pod.Spec.NodeName, "CHECK_ENDPOINT="+server.URL,
		"CHECK_INTERVAL=100ms", fmt.Sprintf("METRICS_BIND_ADDRESS=127.0.0.1:%d", port))
	process, err := e.Run(harness.Binary(e.T, "readiness-condition-reporter"), env)
	e.Must(err)
	e.T.Cleanup(process.Kill)
	return healthy
}
