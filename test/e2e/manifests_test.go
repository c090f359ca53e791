//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestReleaseManifests also holds the tests of what the controller does to real pods.
func TestReleaseManifests(t *testing.T) {
	e := begin(t)
	seeOther := e.plantOtherInstallation()
	e.rejoin()
	if output := e.kubectl("apply", "-f", dist("crds.yaml"), "-f", dist("install.yaml")); strings.Contains(output, "Warning") {
		t.Errorf("the API server warns:\n%s", output)
	}
	e.awaitController(namespace, 2)
	seeOther()
	e.useAndDeleteRule()

	for _, step := range []struct {
		name string
		run  func(env)
	}{
		{"a daemonSet check follows a real DaemonSet", daemonSetCheck},
		{"the reporter works as a sidecar", reporterSidecar},
		{"NoExecute evicts only the pod without a toleration", noExecute},
		{"replacing args leaves leader election on", debugLogging},
		{"installing again frees a rule that outlived the controller", recovery},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(env{e.For(t)}) }) {
			return
		}
	}
	e.kubectl("delete", "-f", dist("install.yaml"), "-f", dist("crds.yaml"))
}

func daemonSetCheck(e env) {
	e.kubectl("apply", "-f", testdata("agent.yaml"))
	rule := newRule("agent")
	rule.Spec.Conditions = nil
	rule.Spec.Checks = []v1alpha1.Check{{Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: "agent"}}}
	e.Create(rule)
	e.seeGating("agent", func() { e.inPod("default", "daemonset/agent", "mkdir -p /tmp && touch /tmp/up") })
	e.inPod("default", "daemonset/agent", "rm /tmp/up")
	e.AwaitHeld(nodeName, rule)
	e.DeleteAndWait(rule)
	e.kubectl("delete", "-f", testdata("agent.yaml"))
}

func (e env) inPod(namespace, owner, script string) {
	e.T.Helper()
	e.Eventually("a command runs in "+owner, func() error {
		_, err := execute("", "kubectl", "exec", "-n", namespace, owner, "-c", "agent", "--", "sh", "-c", script)
		return err
	})
}

// reporterSidecar runs the shipped example, with busybox for the agent.
func reporterSidecar(e env) {
	example := strings.NewReplacer(
		"image: example.com/security-agent:1",
		"command: [sh, -c, 'mkdir -p /www; exec httpd -f -p 8080 -h /www']\n        image: "+busybox,
		"image: node-readiness-reporter", "image: "+image("reporter"),
		"      containers:", "      terminationGracePeriodSeconds: 0\n      containers:",
		"dryRun: true", "dryRun: false", "value: 5s", "value: 1s",
	).Replace(e.read(testcluster.RepoPath("examples/reporter/sidecar.yaml")))
	file := e.write(state("sidecar.yaml"), example)
	e.kubectl("apply", "-k", testcluster.RepoPath("config/reporter"))
	e.kubectl("apply", "-f", file)
	e.seeGating("security-agent", func() {
		e.Eventually("the reporter has found the agent unhealthy", func() error {
			reason := e.kubectl("get", "node", nodeName, "-o",
				`jsonpath={.status.conditions[?(@.type=="example.com/SecurityAgentReady")].reason}`)
			return harness.Want(reason == "EndpointNotReady", "the reason is %q", reason)
		})
		e.inPod("kube-system", "daemonset/security-agent", "echo ok >/www/healthz")
	})
	e.kubectl("delete", "-f", file)
	e.kubectl("delete", "-k", testcluster.RepoPath("config/reporter"))
}

func noExecute(e env) {
	rule := newRule("evict")
	rule.Spec.Taint.Effect = corev1.TaintEffectNoExecute
	e.agentPasses()
	e.Create(rule)
	e.workload("plain")
	remove := e.workload("tolerant", corev1.Toleration{Key: rule.Spec.Taint.Key, Operator: corev1.TolerationOpExists})
	e.awaitRunning("plain")
	e.awaitRunning("tolerant")
	leader := e.awaitController(namespace, 2)

	e.SetAgent(nodeName, corev1.ConditionFalse)
	e.Eventually("the plain pod is evicted", func() error {
		return harness.Want(len(e.pods("workload=plain")) == 0, "it is there")
	})
	e.Consistently("the tolerant pod stays", 2*time.Second, func() error {
		pods := e.pods("workload=tolerant")
		return harness.Want(len(pods) == 1 && pods[0].DeletionTimestamp == nil, "it is %+v", pods)
	})
	if after := e.awaitController(namespace, 2); after.UID != leader.UID {
		e.T.Errorf("the leader was %s, and is now %s", leader.Name, after.Name)
	}
	e.DeleteAndWait(rule)
	remove()
}

func debugLogging(e env) {
	e.kubectl("patch", "-n", namespace, deployment, "--type=json", "-p",
		`[{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": ["--zap-log-level=debug"]}]`)
	e.kubectl("rollout", "status", "-n", namespace, deployment, "--timeout=2m")
	leader := e.awaitController(namespace, 2)
	e.rejoin()
	e.useAndDeleteRule()
	if log := e.logOf(leader); !strings.Contains(log, `"level":"debug"`) {
		e.T.Errorf("the leader's log has no debug line:\n%s", log)
	}
	for _, pod := range e.pods(managerPods) {
		if pod.Name != leader.Name && strings.Contains(e.logOf(pod), "Starting Controller") {
			e.T.Errorf("the standby %s has started its controllers too", pod.Name)
		}
	}
}

func recovery(e env) {
	rule := newRule("stuck")
	e.Create(rule)
	e.AwaitHeld(nodeName, rule)
	e.awaitHolding("stuck")
	e.kubectl("delete", "-f", dist("install.yaml"))
	e.kubectl("delete", "nrr", "stuck", "--wait=false")
	e.Must(harness.Want(e.Rule("stuck").DeletionTimestamp != nil, "the rule is not Terminating"))
	e.Must(e.IsTainted(nodeName, rule, true)())

	e.kubectl("apply", "-f", dist("install.yaml"))
	e.kubectl("wait", "--for=delete", "nrr/stuck", "--timeout=2m")
	e.Must(e.IsTainted(nodeName, rule, false)())
}

// TestFullManifests upgrades the plain installation to the full one.
func TestFullManifests(t *testing.T) {
	e := begin(t)
	e.rejoin()
	e.kubectl("apply", "-f", dist("crds.yaml"), "-f", dist("install.yaml"))
	e.kubectl("apply", "-f", dist("install-full.yaml"))
	issuer := e.actAsCertManager()
	e.kubectl("rollout", "status", "-n", namespace, deployment, "--timeout=2m")
	e.awaitController(namespace, 2)
	e.useAndDeleteRule()
	e.seeClashRefused()
	e.seeMetricsGuarded("nrr-metrics-service", "nrr-metrics-reader", issuer)

	issuer.renew()
	for _, pod := range e.pods(managerPods) {
		issuer.awaitServed(pod.Status.PodIP+":8443", "nrr-metrics-service."+namespace+".svc")
		issuer.awaitServed(pod.Status.PodIP+":9443", "nrr-webhook-service."+namespace+".svc")
	}
	e.awaitController(namespace, 2)
	e.seeClashRefused()
	e.kubectl("delete", "-f", dist("install-full.yaml"), "-f", dist("crds.yaml"))
}

// TestFullManifestsInAGatedCluster has cert-manager wait for the only node, as its pods would.
func TestFullManifestsInAGatedCluster(t *testing.T) {
	e := begin(t)
	e.rejoin()
	e.kubectl("apply", "-f", dist("crds.yaml"))
	rule := newRule("gate")
	e.Eventually("the rule is admitted", func() error { return e.Client.Create(t.Context(), rule) })
	e.kubectl("apply", "-f", dist("install-full.yaml"))
	e.seeGating("gate", e.agentPasses)

	e.actAsCertManager()
	e.awaitController(namespace, 2)
	e.seeClashRefused()
	e.DeleteAndWait(rule)
	e.kubectl("delete", "-f", dist("install-full.yaml"), "-f", dist("crds.yaml"))
}

func (e env) seeClashRefused() {
	e.T.Helper()
	first, second := newRule("first"), newRule("second")
	second.Spec.Taint = first.Spec.Taint
	e.Eventually("the first rule is admitted", func() error { return e.Client.Create(e.T.Context(), first) })
	if err := e.Client.Create(e.T.Context(), second); err == nil ||
		!strings.Contains(err.Error(), `rule "first" has the same taint`) {
		e.T.Fatalf("creating a rule that clashes gave %v", err)
	}
	e.DeleteAndWait(first)
}
