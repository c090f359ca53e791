//go:build e2e && linux

package e2e

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// remediatorTaint is on a node from the start of a remediation until the operator ends that.
const remediatorTaint = "remediation.medik8s.io/self-node-remediation:NoSchedule"

// testMedik8s runs the real Node Healthcheck Operator, and plays its remediators.
func testMedik8s(e env) {
	g := e.addGuest("medik8s")
	rule := g.enforceRepair(g.name)
	g.startOperator(operator{
		name: "node-healthcheck-operator", webhookPort: 9443, env: []string{"DEPLOYMENT_NAMESPACE=kube-system"},
		args: []string{"--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0"},
	})
	reboots := g.addHealthCheck("repair-medik8s/nodehealthcheck.yaml")
	deletions := g.addHealthCheck("replace-nodes/nodehealthcheck.yaml")
	g.Within(ample, "the new node passes", g.IsTainted(g.name, rule, false))
	remove := g.workloadIn(g.name, "undrained")
	g.awaitRunning("undrained")

	g.logKernel(diskFault)
	g.AwaitHeld(g.name, rule)
	event := g.AwaitEvent(g.name, v1alpha1.ReasonRepairDelayed)
	g.Must(harness.Want(strings.Contains(event.Message, "default/undrained"), "the repair waits because %s", event.Message))
	g.Must(g.hasRemediations(reboots, 0)())
	remove()

	g.Eventually("the operator asks for a reboot", g.hasRemediations(reboots, 1))
	g.kubectl("taint", "node", g.name, remediatorTaint)
	g.Consistently("the remediator's taint withdraws no request", 3*time.Second, g.hasRemediations(reboots, 1))
	g.powerOff()
	g.powerOn()
	// The test cannot start under that taint, so the request must end without it.
	g.Eventually("the operator ends the remediation", g.hasRemediations(reboots, 0))
	g.Must(g.IsTainted(g.name, rule, true)())
	g.kubectl("taint", "node", g.name, remediatorTaint+"-")
	g.awaitReturn(rule)
	g.Must(g.hasRemediations(deletions, 0)())

	g.logKernel(diskFault)
	g.Eventually("after a second fault the operator asks for a new machine", g.hasRemediations(deletions, 1))
	g.awaitStep(rule, v1alpha1.TaskActionReboot, v1alpha1.TaskSucceeded)
	g.Must(g.hasRemediations(reboots, 0)())
}

// addHealthCheck applies a shipped NodeHealthCheck and the template that it names. It returns the kind of object with
// which the operator calls that remediator.
func (g *guest) addHealthCheck(file string) schema.GroupVersionKind {
	g.T.Helper()
	manifest := g.recipeFor(g.name, file)
	var check struct {
		Spec struct{ RemediationTemplate corev1.ObjectReference }
	}
	g.Must(yaml.Unmarshal([]byte(manifest), &check))
	named := check.Spec.RemediationTemplate
	remediation := schema.FromAPIVersionAndKind(named.APIVersion, strings.TrimSuffix(named.Kind, "Template"))
	g.defineStandIn(named.GroupVersionKind(), nil)
	g.defineStandIn(remediation, nil)
	g.Must(g.EnsureNamespace(g.T.Context(), named.Namespace))

	template := &unstructured.Unstructured{Object: map[string]any{}}
	template.SetGroupVersionKind(named.GroupVersionKind())
	template.SetNamespace(named.Namespace)
	template.SetName(named.Name)
	g.Must(unstructured.SetNestedMap(template.Object, map[string]any{}, "spec", "template", "spec"))
	g.Eventually("the template is stored", func() error { return g.Client.Create(g.T.Context(), template) })
	g.admit(manifest)
	return remediation
}

// hasRemediations is a check that there are so many of a kind, and none for another node.
func (g *guest) hasRemediations(kind schema.GroupVersionKind, want int) func() error {
	return func() error {
		remediations := g.listKind(kind)
		for _, remediation := range remediations {
			g.Must(harness.Want(remediation.GetName() == g.name, "node %s is remediated", remediation.GetName()))
		}
		return harness.Want(len(remediations) == want, "there are %d of the kind %s", len(remediations), kind.Kind)
	}
}
