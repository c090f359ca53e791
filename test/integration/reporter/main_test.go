// Package reporter tests the reporter's binary and manifests against a real API server.
package reporter

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	command = "readiness-condition-reporter"
	writes  = "node_readiness_reporter_condition_writes_total"
	checks  = "node_readiness_reporter_checks_total"

	// The rights of existing installs.
	getNodes      = `{apiGroups: [""], resources: [nodes], verbs: [get]}`
	patchStatus   = `{apiGroups: [""], resources: [nodes/status], verbs: [patch]}`
	updateStatus  = `{apiGroups: [""], resources: [nodes/status], verbs: [update]}`
	impersonating = `{apiGroups: [""], resources: [users], verbs: [impersonate]}`
)

func TestMain(m *testing.M) { harness.Main(m) }

// rig is one node, a healthy agent on it, and an account of the same name without rights.
type rig struct {
	*harness.Env
	node, conditionType string
	agentURL            string
	agentCode           atomic.Int32
	config              *rest.Config
}

func newRig(e *harness.Env, node string) *rig {
	r := &rig{Env: e, node: node, conditionType: harness.AgentReady}
	r.agentCode.Store(http.StatusOK)
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "as of "+time.Now().String(), int(r.agentCode.Load()))
	}))
	e.T.Cleanup(agent.Close)
	r.agentURL = agent.URL
	e.Create(harness.NewNode(node, node),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: node}})
	r.config = podConfig(e, metav1.NamespaceDefault, node, node)
	return r
}

// podConfig starts a pod on a node, and connects with the token that its kubelet would get for it.
func podConfig(e *harness.Env, namespace, account, node string) *rest.Config {
	pod := testcluster.NewPod(namespace, account+"-"+node, node, nil)
	pod.Spec.ServiceAccountName = account
	e.Create(pod)
	accounts := e.Clientset.CoreV1().ServiceAccounts(namespace)
	token, err := accounts.CreateToken(e.T.Context(), account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name},
		},
	}, metav1.CreateOptions{})
	e.Must(err)
	config := rest.CopyConfig(e.Config)
	config.BearerToken = token.Status.Token
	return config
}

// grant gives rules to a user, and waits until the API server's authorizer has seen them.
func grant(e *harness.Env, user string, rules ...string) {
	name := fmt.Sprintf("role-%d", time.Now().UnixNano())
	// The last rule is there to be waited for.
	rules = append(rules, fmt.Sprintf("{nonResourceURLs: [/%s], verbs: [get]}", name))
	e.Must(e.Apply(e.T.Context(), fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules: [%[2]s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[3]q}]
`, name, strings.Join(rules, ", "), user)))
	e.Eventually("the role is in force", func() error {
		var code int
		e.Clientset.RESTClient().Get().AbsPath(name).SetHeader("Impersonate-User", user).
			Do(e.T.Context()).StatusCode(&code)
		return harness.Want(code == http.StatusNotFound, "its path gives %d", code)
	})
}

func (r *rig) account() string  { return "system:serviceaccount:default:" + r.node }
func (r *rig) nodeUser() string { return "system:node:" + r.node }

// allow gives the least rights that a reporter needs, and returns the variable that selects the mode.
func (r *rig) allow(impersonate bool) string {
	if impersonate {
		grant(r.Env, r.account(), impersonating)
		grant(r.Env, r.nodeUser(), getNodes, updateStatus)
	} else {
		grant(r.Env, r.account(), getNodes, patchStatus)
	}
	return fmt.Sprint("IMPERSONATE_NODE=", impersonate)
}

// spy puts a proxy between later reporters and the API server, which calls before
// ahead of each request. It returns the methods that have been sent so far.
func (r *rig) spy(before func(*http.Request)) (methods func() []string) {
	var mu sync.Mutex
	var seen []string
	r.config = r.Proxy(r.config, func(w http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		mu.Lock()
		seen = append(seen, request.Method)
		mu.Unlock()
		before(request)
		apiServer.ServeHTTP(w, request)
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

// running is a reporter's process.
type running struct {
	*testcluster.Process
	e       *harness.Env
	address string
}

// start runs a reporter that is set up by variables alone, as existing manifests do.
func (r *rig) start(env ...string) running {
	kubeconfig, err := r.WriteKubeconfig(r.config)
	r.Must(err)
	port, err := testcluster.FreePort()
	r.Must(err)
	address := fmt.Sprintf("127.0.0.1:%d", port)
	process, err := r.Run(harness.Binary(r.T, command), append([]string{
		"KUBECONFIG=" + kubeconfig, "NODE_NAME=" + r.node, "CONDITION_TYPE=" + r.conditionType,
		"CHECK_ENDPOINT=" + r.agentURL,
		"CHECK_INTERVAL=50ms", "METRICS_BIND_ADDRESS=" + address,
	}, env...))
	r.Must(err)
	r.T.Cleanup(func() {
		if process.Kill(); r.T.Failed() {
			r.T.Logf("the reporter's log:\n%s", process.Log())
		}
	})
	return running{process, r.Env, address}
}

func (p running) awaitCount(family, result string, least float64) {
	p.e.T.Helper()
	p.e.Eventually(fmt.Sprintf("%s{%s} reaches %v", family, result, least), func() error {
		metrics, err := testcluster.Scrape(p.e.T.Context(), p.address)
		count, _ := metrics.Sum(family, map[string]string{"result": result})
		return harness.Want(count >= least, "it is %v, with scrape error %v", count, err)
	})
}

func (p running) awaitLog(part string) {
	p.e.T.Helper()
	p.e.Eventually("the log has "+part, func() error {
		return harness.Want(strings.Contains(p.Log(), part), "it does not")
	})
}

func (p running) awaitExit(want int) {
	p.e.T.Helper()
	ctx, cancel := context.WithTimeout(p.e.T.Context(), harness.Patience)
	defer cancel()
	defer context.AfterFunc(ctx, p.Kill)()
	p.e.Must(harness.Want(p.ExitCode() == want, "exit code %d, want %d", p.ExitCode(), want))
}

// condition returns the reporter's condition, which is empty while the node lacks it.
func (r *rig) condition() corev1.NodeCondition {
	for _, c := range r.Node(r.node).Status.Conditions {
		if string(c.Type) == r.conditionType {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func (r *rig) await(status corev1.ConditionStatus, reason string) (c corev1.NodeCondition) {
	r.T.Helper()
	r.Eventually(fmt.Sprintf("the condition is %s for %s", status, reason), func() error {
		c = r.condition()
		return harness.Want(c.Status == status && c.Reason == reason, "it is %+v", c)
	})
	return c
}

var longAgo = metav1.NewTime(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))

// plant stores a condition that was last written long ago.
func (r *rig) plant(conditionType string, status corev1.ConditionStatus) {
	r.Must(r.SetConditions(r.T.Context(), r.node, corev1.NodeCondition{
		Type: corev1.NodeConditionType(conditionType), Status: status, Reason: "Planted",
		LastHeartbeatTime: longAgo, LastTransitionTime: longAgo,
	}))
}
