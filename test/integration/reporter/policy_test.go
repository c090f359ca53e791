package reporter

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// The account and the condition of the sidecar example.
const (
	sidecar          = "security-agent"
	sidecarCondition = "example.com/SecurityAgentReady"
)

// withExamples starts a cluster with the shipped role, policy and examples.
func withExamples(t *testing.T) *harness.Env {
	e := harness.New(t, testcluster.Options{})
	for _, file := range []string{
		"config/reporter/role.yaml", "config/reporter/policy.yaml",
		"examples/reporter/sidecar.yaml", "examples/reporter/daemonset.yaml",
	} {
		e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath(file)))
	}
	e.Create(harness.NewNode("mine", "policy"), harness.NewNode("theirs", "policy"))
	return e
}

// tryPatch sends a patch of a node's status as a dry run, which admission sees like any other.
func tryPatch(e *harness.Env, config *rest.Config, node, patch string) error {
	kind := types.StrategicMergePatchType
	if strings.HasPrefix(patch, "[") {
		kind = types.JSONPatchType
	}
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().
		Patch(e.T.Context(), node, kind, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
	return err
}

func refused(err error, why string) error {
	return harness.Want(apierrors.IsForbidden(err) && strings.Contains(err.Error(), why),
		"got %v, want a refusal with %q", err, why)
}

func setting(conditionTypes ...string) string {
	var list []string
	for _, conditionType := range conditionTypes {
		list = append(list, fmt.Sprintf(`{"type":%q,"status":"False"}`, conditionType))
	}
	return `{"status":{"conditions":[` + strings.Join(list, ",") + `]}}`
}

func TestShippedManifests(t *testing.T) {
	t.Parallel()
	e := withExamples(t)
	pod := podConfig(e, metav1.NamespaceSystem, sidecar, "mine")
	e.Eventually("the policy is in force", func() error {
		return refused(tryPatch(e, pod, "theirs", setting(sidecarCondition)), "only the node")
	})

	t.Run("the policy confines a reporter", func(t *testing.T) { confinesAReporter(e.For(t), pod) })
	t.Run("the policy leaves others alone", func(t *testing.T) { leavesOthersAlone(e.For(t)) })
	t.Run("a refusal names the rule to add", func(t *testing.T) {
		r := newRig(e.For(t), "undeclared")
		grant(r.Env, r.account(), getNodes, patchStatus,
			"{apiGroups: [readiness.node.x-k8s.io], resources: [nodeconditions], verbs: [confine]}")
		rule := `{apiGroups: [readiness.node.x-k8s.io], resources: [nodeconditions], ` +
			`resourceNames: ["example.com/AgentReady"], verbs: [report]}`
		r.start().awaitLog(rule)
		grant(r.Env, r.account(), rule)
		r.await(corev1.ConditionTrue, "EndpointOK")
	})
	for daemonSet, rule := range map[string]string{sidecar: "security-agent", "kube-proxy-reporter": "kube-proxy"} {
		t.Run(daemonSet+" gates its node", func(t *testing.T) { gatesItsNode(newRig(e.For(t), rule), daemonSet, rule) })
	}
}

func confinesAReporter(e *harness.Env, pod *rest.Config) {
	e.Must(tryPatch(e, pod, "mine", setting(sidecarCondition)))
	for patch, why := range map[string]string{
		setting("Ready"):                                                                "only its own condition",
		setting("example.com/KubeProxyReady"):                                           "only its own condition",
		setting(sidecarCondition, "Ready"):                                              "only one condition",
		`[{"op":"remove","path":"/status/conditions/0"}]`:                               "only its own condition",
		`[{"op":"copy","from":"/status/conditions/0","path":"/status/conditions/-"}]`:   "only one condition",
		`[{"op":"add","path":"/status/conditions/-","value":{"type":"","status":"x"}}]`: "only its own condition",
		`{"status":{"allocatable":{"cpu":"999"}}}`:                                      "nothing but its condition",
		`{"status":{"addresses":[{"type":"Hostname","address":"x"}]}}`:                  "nothing but its condition",
		`{"status":{"capacity":null}}`:                                                  "nothing but its condition",
		`{"metadata":{"labels":{"pool":"other"}}}`:                                      "nothing but its condition",
		`{"metadata":{"labels":null}}`:                                                  "nothing but its condition",
		`{"metadata":{"annotations":{"readiness.k8s.io/bypass-until":"2999"}}}`:         "nothing but its condition",
	} {
		if err := refused(tryPatch(e, pod, "mine", patch), why); err != nil {
			e.T.Errorf("%s: %v", patch, err)
		}
	}
	unbound, err := e.ConfigFor(e.T.Context(), metav1.NamespaceSystem, sidecar)
	e.Must(err)
	e.Must(refused(tryPatch(e, unbound, "mine", setting(sidecarCondition)), "needs that pod's token"))
}

func leavesOthersAlone(e *harness.Env) {
	kubelet := rest.CopyConfig(e.Config)
	kubelet.Impersonate = rest.ImpersonationConfig{UserName: "system:node:theirs", Groups: []string{"system:nodes"}}
	e.Must(tryPatch(e, kubelet, "theirs", setting("Ready")))
	for name, rule := range map[string]string{
		"detector": patchStatus, "administrator": `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`,
	} {
		r := newRig(e, name)
		grant(e, r.account(), rule)
		e.Must(tryPatch(e, r.config, "theirs", setting("Ready", "KernelDeadlock")))
	}
}

// gatesItsNode goes from an HTTP server, through an example's reporter and rule and the manager, to the taint and back.
func gatesItsNode(r *rig, name, ruleName string) {
	daemonSet := &appsv1.DaemonSet{}
	r.Must(r.Client.Get(r.T.Context(), client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: name}, daemonSet))
	pod := daemonSet.Spec.Template.Spec
	r.config = podConfig(r.Env, metav1.NamespaceSystem, pod.ServiceAccountName, r.node)
	var env []string
	for _, variable := range pod.Containers[len(pod.Containers)-1].Env {
		// The rig has its own node, agent, port and pace.
		ownValues := []string{"NODE_NAME", "CHECK_ENDPOINT", "METRICS_BIND_ADDRESS", "CHECK_INTERVAL"}
		if !slices.Contains(ownValues, variable.Name) {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	rule := r.Rule(ruleName)
	r.Update(rule, func() {
		rule.Spec.DryRun = false
		rule.Spec.NodeSelector = harness.NewRule(ruleName, r.node).Spec.NodeSelector
	})
	r.RunManager()
	r.AwaitHeld(r.node, rule)
	r.start(env...)
	r.AwaitReleased(r.node, rule)
	r.agentCode.Store(http.StatusServiceUnavailable)
	r.AwaitHeld(r.node, rule)
	r.agentCode.Store(http.StatusOK)
	r.AwaitReleased(r.node, rule)
}
