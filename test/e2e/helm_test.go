//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const fullname = "nrc-node-readiness-controller"

func helm(args ...string) []string {
	return append([]string{os.Getenv("HELM"), "--namespace", namespace}, args...)
}

// withChart is a Helm command for the packaged chart, with the given values and rules.
func (e env) withChart(verb, values string, rules ...*harness.Rule) []string {
	type entry struct {
		Name string `json:"name"`
		v1alpha1.NodeReadinessRuleSpec
	}
	entries := []entry{}
	for _, rule := range rules {
		entries = append(entries, entry{rule.Name, rule.Spec})
	}
	list, err := json.Marshal(entries)
	e.Must(err)
	file := e.write(state("values.yaml"), values+"\nnodeReadinessRules: "+string(list))
	return helm(verb, "nrc", dist("node-readiness-controller-0.0.0-e2e.tgz"), "--values", file)
}

func (e env) wantRules(want ...string) {
	e.T.Helper()
	e.Eventually("the rules are as they should be", func() error {
		got := strings.Fields(e.kubectl("get", "nrr", "-o", "jsonpath={.items[*].metadata.name}"))
		return harness.Want(slices.Equal(got, want), "they are %v, want %v", got, want)
	})
}

func (e env) awaitEvaluation(want string) {
	e.T.Helper()
	e.Eventually("the node's evaluation is "+want, func() error {
		got := e.kubectl("get", "nre", "-o", "jsonpath={.items[*].status.state}")
		return harness.Want(got == want, "it is %q", got)
	})
}

// uninstallChart checks that the release leaves nothing in its namespace, and removes what is not its own.
func (e env) uninstallChart(before []string) {
	e.T.Helper()
	e.run(helm("uninstall", "nrc")...)
	want := slices.Sorted(slices.Values(append(before,
		"CustomResourceDefinition//"+v1alpha1.CRDName, "CustomResourceDefinition//"+v1alpha1.EvaluationCRDName,
		"CustomResourceDefinition//"+v1alpha1.TaskCRDName)))
	e.Eventually("only the CRDs are left", func() error {
		diff := cmp.Diff(want, e.inventory())
		return harness.Want(diff == "", "(-want +got):\n%s", diff)
	})
}

func TestHelm(t *testing.T) {
	e := begin(t)
	e.kubectl("create", "namespace", namespace)
	e.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	before := e.inventory()
	seeOther := e.plantOtherInstallation()
	e.rejoin()

	const values = "podDisruptionBudget: {enabled: true}"
	gate, dropped, added := newRule("gate"), newRule("dropped"), newRule("added")
	gate.Spec.ReleaseAfter = &metav1.Duration{Duration: time.Second}
	e.run(e.withChart("install", values, gate, dropped)...)
	e.awaitController(namespace, 2)
	seeOther()
	e.seeGating("gate", e.agentPasses)
	e.awaitEvaluation("Available")
	e.SetAgent(nodeName, "False")
	e.AwaitHeld(nodeName, dropped)
	e.awaitEvaluation("NotAvailable")
	uid := e.Rule("gate").UID

	// Someone else's rule, which selects no node.
	foreign := harness.NewRule("foreign", "none")
	e.Create(foreign)
	e.refused(e.withChart("upgrade", values, gate, foreign), fullname+"-sync")
	log := e.kubectl("logs", "-n", namespace, "-l", "app.kubernetes.io/component=hook")
	if !strings.Contains(log, "foreign: it exists and does not belong to this release") {
		t.Errorf("the failed Job's log is:\n%s", log)
	}
	e.wantRules("dropped", "foreign", "gate")

	gate.Spec.ReleaseAfter = nil
	e.run(e.withChart("upgrade", values, gate, added)...)
	e.wantRules("added", "foreign", "gate")
	e.AwaitReleased(nodeName, dropped)
	if live := e.Rule("gate"); live.UID != uid || live.Spec.ReleaseAfter != nil {
		t.Errorf("the rule with UID %s should have lost releaseAfter in place, but is %+v", uid, live)
	}

	e.run(helm("rollback", "nrc", "1")...)
	e.wantRules("dropped", "foreign", "gate")
	if live := e.Rule("gate"); live.UID != uid || live.Spec.ReleaseAfter == nil {
		t.Errorf("the rule with UID %s should have releaseAfter back, but is %+v", uid, live)
	}

	e.AwaitHeld(nodeName, gate)
	e.AwaitHeld(nodeName, dropped)
	e.uninstallChart(before)
	e.Must(e.IsTainted(nodeName, gate, false)())
	e.wantRules("foreign")
	e.Must(harness.Want(e.Rule("foreign").DeletionTimestamp == nil, "the foreign rule is being deleted"))
	e.kubectl("patch", "nrr", "foreign", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	e.kubectl("delete", crd, evaluationCRD, taskCRD, "namespace/"+namespace)
}

// TestHelmUpgradeFromCRDsFolder starts from a release whose CRD is older and not Helm's own.
func TestHelmUpgradeFromCRDsFolder(t *testing.T) {
	e := begin(t)
	e.kubectl("create", "namespace", namespace)
	before := e.inventory()
	e.run(helm("install", "nrc", e.earlierChart())...)
	uid := e.Rule("kept").UID

	kept := newRule("kept")
	kept.Spec.Checks = []v1alpha1.Check{{Name: "linux", Expression: `node.status.nodeInfo.operatingSystem == "linux"`}}
	e.rejoin()
	e.kubectl("taint", "node", nodeName, startupTaint+"-")
	e.run(e.withChart("upgrade", "hostNetwork: true\nreplicaCount: 1", kept)...)
	if leader := e.awaitController(namespace, 1); leader.Status.PodIP != nodeIP {
		t.Errorf("with hostNetwork the pod has the address %s", leader.Status.PodIP)
	}
	e.wantRules("kept")
	live := e.Rule("kept")
	if live.UID != uid || len(live.Spec.Checks) != 1 || len(live.Spec.NodeSelector.MatchLabels) != 1 {
		t.Errorf("the rule with UID %s should have gained a check and lost a label in place, but is %+v", uid, live)
	}
	owner := e.kubectl("get", crd, "-o", `jsonpath={.metadata.labels.app\.kubernetes\.io/managed-by}`)
	if owner != "a-provider" {
		t.Errorf("the CRD is now managed by %q", owner)
	}
	e.seeGating("kept", e.agentPasses)

	// The controller goes before its rule does, and a new install must not wait for that rule first.
	e.SetAgent(nodeName, "False")
	e.AwaitHeld(nodeName, kept)
	e.run(helm("uninstall", "nrc", "--no-hooks")...)
	e.kubectl("wait", "--for=delete", "pod", "-n", namespace, "-l", managerPods, "--timeout=2m")
	e.kubectl("delete", "nrr", "kept", "--wait=false")
	e.run(e.withChart("install", "replicaCount: 1\ncrds: {preInstallCheck: false}", kept)...)
	if live := e.Rule("kept"); live.UID == uid || live.DeletionTimestamp != nil {
		t.Errorf("the rule should have been created again, but is %+v", live)
	}
	e.uninstallChart(before)
	e.wantRules()
	e.kubectl("delete", crd, evaluationCRD, taskCRD, "namespace/"+namespace)
}

func (e env) earlierChart() string {
	dir := state("earlier-chart")
	e.Must(os.CopyFS(dir, os.DirFS(testdata("earlier-chart"))))
	var older apiextensionsv1.CustomResourceDefinition
	e.Must(yaml.Unmarshal([]byte(e.read(testcluster.RepoPath(testcluster.CRDFile))), &older))
	older.Labels["app.kubernetes.io/managed-by"] = "a-provider"
	fields := older.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	spec := fields["spec"]
	delete(spec.Properties, "checks")
	spec.XValidations = nil
	fields["spec"] = spec
	content, err := yaml.Marshal(older)
	e.Must(err)
	e.Must(os.Mkdir(dir+"/crds", 0o755))
	e.write(dir+"/crds/crd.yaml", string(content))
	return dir
}

// TestHelmWithWebhook installs rules together with the webhook that checks them.
func TestHelmWithWebhook(t *testing.T) {
	e := begin(t)
	e.rejoin()
	const values = "metrics: {enabled: true, secure: true}\nwebhook: {enabled: true}\n" +
		"validatingWebhook: {enabled: true}\ncertManager: {enabled: true}"
	gate := newRule("gate")
	e.run(append(e.withChart("install", values, gate), "--create-namespace")...)
	// cert-manager would have no node to run on until now.
	e.seeGating("gate", e.agentPasses)
	e.SetAgent(nodeName, "False")
	issuer := e.actAsCertManager()
	e.awaitController(namespace, 2)
	e.seeClashRefused()
	e.seeMetricsGuarded(fullname+"-metrics-service", fullname+"-metrics-reader", issuer)

	// A successor with a fault of its own must not cost the rule that works.
	faulty := newRule("gate")
	faulty.Name, faulty.Spec.Checks = "faulty", []v1alpha1.Check{{Name: "typo", Expression: "nod.x"}}
	e.refused(e.withChart("upgrade", values, faulty), fullname+"-sync")
	e.wantRules("gate")

	// The webhook admits the new name only once the old one is on its way out.
	gate.Name = "renamed"
	e.run(e.withChart("upgrade", values, gate)...)
	e.wantRules("renamed")
	e.seeGating("renamed", e.agentPasses)
	e.run(helm("uninstall", "nrc")...)
	e.wantRules()
	e.kubectl("delete", crd, evaluationCRD, taskCRD, "namespace/"+namespace)
}
