package plugin_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/doctor"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const nodePoolCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodepools.karpenter.sh}
spec:
  group: karpenter.sh
  names: {kind: NodePool, plural: nodepools}
  scope: Cluster
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

const nodePools = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: forgetful}
spec: {template: {metadata: {labels: {pool: a}}}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: careful}
spec:
  template:
    metadata: {labels: {pool: a}}
    spec: {startupTaints: [{key: readiness.k8s.io/agent, effect: NoSchedule}]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: unselected}
spec: {template: {metadata: {labels: {pool: z}}}}
`

func taintOf(rule *harness.Rule) corev1.Taint {
	return corev1.Taint{Key: rule.Spec.Taint.Key, Effect: rule.Spec.Taint.Effect}
}

// awaitRegistration waits until the findings of doctor's check begin with these words, in this order.
func (o operator) awaitRegistration(want ...string) {
	o.T.Helper()
	o.Eventually("doctor's findings about registration", func() error {
		result := o.start("doctor -o json")
		<-result.code
		var got []string
		for _, finding := range decode[doctor.Report](result).Findings {
			if finding.Check == "registration" {
				got = append(got, string(finding.Level)+" "+finding.Message)
			}
		}
		return harness.Want(slices.EqualFunc(got, want, strings.HasPrefix), "got %q, want %q", got, want)
	})
}

func TestDoctorFindsPoolsWithoutTheTaint(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	e.Must(e.InstallEvaluations(t.Context(), testcluster.RepoPath(testcluster.EvaluationCRDFile)))
	e.RunManager(harness.Elect("--enable-node-readiness-evaluation")...)
	o := admin(e)
	rule := harness.NewRule("agent", "a")
	inGroup := func(name, group string, taints ...corev1.Taint) *corev1.Node {
		node := harness.NewNode(name, "a", taints...)
		node.Labels["eks.amazonaws.com/nodegroup"] = group
		return node
	}
	e.CreateInService(inGroup("old", "bare"))
	e.Create(rule)
	e.AwaitHeld("old", rule)
	o.awaitRegistration("Skipped no evaluation shows yet whether new nodes have the taint of rule agent, in 1 pool")

	const bare = "Warning pool eks.amazonaws.com/nodegroup=bare registers nodes without the taint of rule agent"
	// This also makes the node older than the next of its pool.
	e.CreateInService(inGroup("bare-1", "bare"), inGroup("tainted-1", "tainted", taintOf(rule)))
	o.awaitRegistration(bare)
	for _, node := range []string{"bare-1", "tainted-1"} {
		e.SetAgent(node, corev1.ConditionTrue)
		e.Eventually("the evaluation shows the release", func() error {
			result := o.start("startup -o json " + node)
			<-result.code
			return harness.Want(strings.Contains(result.out.String(), `"released": true`), "it has %s", &result.out)
		})
	}
	o.awaitRegistration(bare)

	e.Create(inGroup("bare-2", "bare", taintOf(rule)))
	o.awaitRegistration("OK there is no admission policy")

	passing := harness.NewNode("passing", "a")
	passing.Status.Conditions = append(passing.Status.Conditions, testcluster.Condition(harness.AgentReady, corev1.ConditionTrue))
	e.Create(passing)
	o.awaitRegistration("Warning pool pool=a registers nodes without the taint of rule agent")
	e.DeleteAndWait(passing)

	e.Must(e.Apply(t.Context(), []byte(nodePoolCRD)))
	e.Eventually("NodePools are served", func() error { return e.Apply(t.Context(), []byte(nodePools)) })
	o.awaitRegistration("Warning NodePool forgetful registers nodes without the taint of rule agent")
}

func TestDoctorTellsWhichTaintAPoolLacks(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	e.Must(e.InstallEvaluations(t.Context(), testcluster.RepoPath(testcluster.EvaluationCRDFile)))
	e.RunManager(harness.Elect("--enable-node-readiness-evaluation")...)
	o := admin(e)
	first, second := harness.NewRule("first", "a"), harness.NewRule("second", "a")
	e.CreateInService(harness.NewNode("old", "a"))
	e.Create(first, second)
	e.AwaitHeld("old", first)
	e.AwaitHeld("old", second)
	e.Create(harness.NewNode("new", "a", taintOf(first)))
	o.awaitRegistration("Warning pool pool=a registers nodes without the taint of rule second")
	e.SetAgent("new", corev1.ConditionTrue)
	const partly = "Warning pool pool=a registers nodes with only some of its rules' taints"
	o.awaitRegistration(partly, partly)
}

func TestDoctorFindsThePolicy(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	version, err := e.Clientset.Discovery().ServerVersion()
	e.Must(err)
	folder := "taint-at-registration"
	switch {
	case version.Minor < "34":
		t.Skip("this API server has no MutatingAdmissionPolicy that we support")
	case version.Minor < "36":
		e.Stop()
		folder += "-v1beta1"
		e = harness.Bare(t, testcluster.Options{APIServerArgs: []string{
			"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		}})
	}
	e.Must(e.Install(t.Context()))
	o := admin(e)
	e.Create(harness.NewRule("agent", "a"), harness.NewNode("a-1", "a"))
	o.run(2, "doctor").says("skip registration", "Fix: install the admission policy")

	kubectl, err := testcluster.Asset("kubectl")
	e.Must(err)
	output, err := exec.CommandContext(t.Context(), kubectl, "--kubeconfig", e.Kubeconfig, "--cache-dir", t.TempDir(),
		"apply", "-k", testcluster.RepoPath("config", "components", folder)).CombinedOutput()
	e.Must(harness.Want(err == nil, "kubectl apply: %v\n%s", err, output))
	o.awaitRegistration("OK the admission policy taints each node as it registers")
}
