package plugin_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/doctor"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// newLease returns a lease of the controller's name that was renewed just now, for an hour.
func newLease(namespace string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.LeaseName},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("other"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro()),
		},
	}
}

// expireLease makes it as if the killed leader's lease had run out.
func expireLease(e *harness.Env) {
	lease := newLease(testcluster.Namespace)
	e.Update(lease, func() { lease.Spec.RenewTime.Time = time.Now().Add(-5 * time.Minute) })
}

// faults returns the findings that are not OK, as level and check. Each must have its fix.
func faults(o operator, code int) []string {
	o.T.Helper()
	var found []string
	for _, finding := range decode[doctor.Report](o.run(code, "doctor -o json")).Findings {
		if finding.Level == doctor.Problem || finding.Level == doctor.Warning {
			found = append(found, string(finding.Level)+" "+finding.Check)
			equal(o.T, "whether it has a fix: "+finding.Message, true, finding.Fix != "")
		}
	}
	return slices.Compact(found)
}

func TestDoctor(t *testing.T) {
	e := harness.Bare(t, testcluster.Options{})
	o := admin(e)
	equal(t, "an empty cluster", []string{"Problem crd", "Problem leader"}, faults(o, 2))
	o.run(1, "status").warns("has no CRD", "crds.yaml")
	o.typing(ruleFile).run(0, "plan -f -").says("not validated").warns("has no CRD")

	e.Must(e.Install(t.Context()))
	lead(e)
	e.CreateInService(harness.NewNode("a-1", "a"))
	e.SetAgent("a-1", corev1.ConditionTrue)
	agent := harness.NewRule("agent", "a")
	e.Create(agent)
	e.AwaitCondition("agent", v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	equal(t, "a healthy cluster", nil, faults(o, 0))
	o.run(0, "doctor").says("managed by node-readiness-controller", "is the leader, in namespace nrr-system")
	o.clock = skewed(time.Hour)
	equal(t, "a healthy cluster, by a wrong clock", nil, faults(o, 0))

	o = admin(e)
	t.Run("faulty rules", func(t *testing.T) { testDoctorRules(o.in(t)) })
	t.Run("a faulty installation", func(t *testing.T) { testDoctorInstallation(o.in(t), agent) })
}

func testDoctorRules(o operator) {
	reporter := testcluster.NewDaemonSet("default", "reporter",
		corev1.Toleration{Key: "readiness.k8s.io/agent", Operator: corev1.TolerationOpExists})
	reporter.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "CONDITION_TYPE", Value: harness.AgentReady}}
	typo, missing, far := harness.NewRule("typo", "a"), harness.NewRule("missing", "b"), harness.NewRule("far", "c")
	typo.Spec.Conditions[0].Type = "example.org/agentReady"
	missing.Spec.Conditions, missing.Spec.Checks = nil,
		[]v1alpha1.Check{{Name: "cni", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: "cni"}}}
	far.Spec.Conditions[0].Type = "example.com/Far"
	byFlag := testcluster.NewDaemonSet("default", "by-flag", reporter.Spec.Template.Spec.Tolerations...)
	byFlag.Spec.Template.Spec.Containers[0].Args = []string{"--condition-type", harness.AgentReady}
	o.Create(reporter, byFlag, typo, missing, far, harness.NewNode("stray", "none",
		corev1.Taint{Key: "readiness.k8s.io/old", Effect: corev1.TaintEffectNoSchedule}))
	o.AwaitHeld("a-1", typo)
	for _, rule := range []string{"typo", "missing", "far"} {
		o.AwaitStatus(rule, "anything", func(v1alpha1.NodeReadinessRuleStatus) bool { return true })
	}
	equal(o.T, "faults", []string{"Problem rules", "Problem taints", "Problem conditions"}, faults(o, 2))
	o.run(2, "doctor").says(
		"rule missing is not Ready: check cni: DaemonSet default/cni does not exist Fix: create it",
		"no rule will remove readiness.k8s.io/old:NoSchedule from 1 node: stray",
		"nothing reports example.org/agentReady", "node a-1 reports example.com/AgentReady",
	).omits("rule far", "rule agent waits").warns("found 3 problems")

	// The reporters start after rule typo has released the node. That is a fault only once they cannot start at all.
	for _, agent := range []*appsv1.DaemonSet{reporter, byFlag} {
		o.Update(agent, func() { agent.Spec.Template.Spec.Tolerations = nil })
	}
	o.run(2, "doctor").says(
		"rule agent waits for DaemonSet default/reporter, which does not tolerate the taint of rule agent "+
			"Fix: add {key: readiness.k8s.io/agent,",
		"rule agent waits for DaemonSet default/by-flag",
	).warns("found 5 problems")
}

func testDoctorInstallation(o operator, agent *harness.Rule) {
	second := newLease("default")
	o.Create(second)
	o.run(2, "doctor").says("controllers are running in 2 namespaces at once: default, nrr-system")
	o.DeleteAndWait(second)
	unelected := testcluster.NewPod("kube-system", "unelected", "a-1", map[string]string{"component": v1alpha1.ControllerName})
	o.Create(unelected)
	o.Must(o.SetPodReady(o.T.Context(), unelected.Namespace, unelected.Name, corev1.ConditionTrue))
	o.run(2, "doctor").says("controllers are running in 2 namespaces at once: kube-system, nrr-system")

	o.Manager.Kill()
	expireLease(o.Env)
	o.run(2, "doctor").says("pod kube-system/unelected runs without leader election").omits("there is no leader")
	o.Must(o.SetPodReady(o.T.Context(), unelected.Namespace, unelected.Name, corev1.ConditionFalse))
	typo := o.Rule("typo")
	o.Update(typo, func() { typo.Finalizers = nil })
	o.DeleteAndWait(typo)
	o.Must(o.Client.Delete(o.T.Context(), agent))
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.CRDName}}
	o.Update(crd, func() {
		crd.Labels["app.kubernetes.io/managed-by"] = "a-provider"
		delete(crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties, "maxHeld")
	})
	o.run(2, "doctor").says("managed by a-provider, is too old for this release, and drops the fields spec.maxHeld "+
		"Fix: upgrade it through a-provider",
		"FAIL leader: there is no leader", "last renewed 5m", "rule agent has been Terminating",
		"readiness.k8s.io/typo:NoSchedule was deleted, but the taint is still on 1 node: a-1")
	for _, name := range []string{"new", "far"} {
		o.Eventually("plan blames the CRD", func() error {
			result := o.typing(edited("name: agent", "name: "+name, "/agent, effect: NoExecute",
				"/far, effect: NoSchedule")).start("plan -f -")
			<-result.code
			return harness.Want(strings.Contains(result.out.String(), "the cluster's CRD is too old for this rule"),
				"it said: %s", &result.out)
		})
	}
}
