//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const clusterAPIPool = "cluster-api"

var (
	machineKind  = schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Machine"}
	providerKind = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1"}.WithKind
)

// testClusterAPI runs the real core controllers, in a cluster that manages itself. It plays the provider, whose nodes
// have no kubelet. Of four machines one is bad, one has a fault and a veto, one is good, and one never joins.
func testClusterAPI(e env) {
	e.startClusterAPI()
	rule := e.enforceRepair(clusterAPIPool)
	first := e.awaitMachines(4)
	go e.keepNodesAlive()
	names := sets.List(first)
	bad, vetoed, good := names[0], names[1], names[2]
	for _, name := range []string{bad, vetoed, good} {
		e.provision(name)
		e.AwaitReleased(name, rule)
	}
	e.awaitHealthyMachines(3)
	timeout := e.kubectl("get", "machinehealthcheck", "-o", "jsonpath={.items[0].spec.checks.nodeStartupTimeoutSeconds}")
	e.Must(harness.Want(timeout == "0", "a machine that takes %s seconds to join would be deleted", timeout))

	e.reportDisk(bad, corev1.ConditionTrue)
	e.awaitStep(rule, v1alpha1.TaskActionReplace, v1alpha1.TaskRunning)
	e.kubectl("annotate", "node", vetoed, v1alpha1.DoNotRepairAnnotation+"=true")
	e.reportDisk(vetoed, corev1.ConditionTrue)

	var successor string
	e.Within(ample, "Cluster API has replaced the machine", func() error {
		now := e.machines()
		successor, _ = now.Difference(first).PopAny()
		return harness.Want(!now.Has(bad) && successor != "", "the machines are %v", sets.List(now))
	})
	task := e.awaitStep(rule, v1alpha1.TaskActionReplace, v1alpha1.TaskSucceeded)
	e.Must(harness.Want(task.Spec.Node == bad, "node %s was replaced", task.Spec.Node))
	e.AwaitHeld(vetoed, rule)
	e.AwaitEvent(vetoed, v1alpha1.ReasonRepairDelayed)
	e.provision(successor)
	e.AwaitReleased(successor, rule)
	e.awaitHealthyMachines(3)
	want, got := first.Clone().Delete(bad).Insert(successor), e.machines()
	e.Must(harness.Want(got.Equal(want), "the machines are %v, want %v", sets.List(got), sets.List(want)))
}

func (e env) startClusterAPI() {
	e.T.Helper()
	for _, kind := range []string{"StandInCluster", "StandInControlPlane", "StandInMachine", "StandInMachineTemplate"} {
		e.defineStandIn(providerKind(kind), map[string]string{"cluster.x-k8s.io/v1beta2": "v1"})
	}
	e.startOperator(operator{name: "cluster-api", webhookPort: 9444, args: []string{
		"--webhook-port=9444", "--webhook-cert-dir=" + filepath.Join(state("cluster-api"), servingDir),
		"--diagnostics-address=0", "--health-addr=0",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
	}})
	e.Create(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "my-cluster-kubeconfig",
			Labels: map[string]string{"cluster.x-k8s.io/cluster-name": "my-cluster"},
		},
		StringData: map[string]string{"value": e.read(adminKubeconfig)},
	})
	e.admit(e.read(testdata("cluster-api.yaml")))
	e.admit(e.read(recipeFile("replace-nodes/machinehealthcheck.yaml")))
}

// machines returns their names. The provider's object and the node of each have the same.
func (e env) machines() sets.Set[string] {
	names := sets.New[string]()
	for _, machine := range e.listKind(machineKind) {
		names.Insert(machine.GetName())
	}
	return names
}

func (e env) awaitMachines(want int) (names sets.Set[string]) {
	e.T.Helper()
	e.Eventually("Cluster API has created the machines", func() error {
		names = e.machines()
		return harness.Want(len(names) == want, "there are %v", sets.List(names))
	})
	return names
}

// awaitHealthyMachines waits until the MachineHealthCheck has judged all four, and finds so many healthy.
func (e env) awaitHealthyMachines(want int) {
	e.T.Helper()
	e.Eventually("the health check has seen the nodes", func() error {
		checks := e.listKind(machineKind.GroupVersion().WithKind("MachineHealthCheck"))
		status, _ := checks[0].Object["status"].(map[string]any)
		return harness.Want(status["currentHealthy"] == int64(want) && status["expectedMachines"] == int64(4),
			"its status is %v", status)
	})
}

// provision has a machine's node register with the rule's taint, and report no fault.
func (e env) provision(name string) {
	e.T.Helper()
	node := testcluster.NewNode(name, map[string]string{"pool": clusterAPIPool},
		corev1.Taint{Key: v1alpha1.TaintPrefix + clusterAPIPool, Effect: corev1.TaintEffectNoSchedule})
	node.Spec.ProviderID = "stand-in://" + name
	e.Create(node)
	e.reportDisk(name, corev1.ConditionFalse)

	machine := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	machine.SetGroupVersionKind(providerKind("StandInMachine"))
	patch := fmt.Appendf(nil, `{"spec": {"providerID": %q}, "status": {"initialization": {"provisioned": true}}}`,
		node.Spec.ProviderID)
	e.Must(e.Client.Patch(e.T.Context(), machine, client.RawPatch(types.MergePatchType, patch)))
}

func (e env) reportDisk(node string, readOnly corev1.ConditionStatus) {
	e.T.Helper()
	e.Must(e.SetConditions(e.T.Context(), node, testcluster.Condition("ReadonlyFilesystem", readOnly),
		testcluster.Condition("KernelDeadlock", corev1.ConditionFalse)))
}

// keepNodesAlive sends the kubelets' heartbeats until the test ends.
func (e env) keepNodesAlive() {
	wait.UntilWithContext(e.T.Context(), func(ctx context.Context) {
		var nodes corev1.NodeList
		_ = e.Client.List(ctx, &nodes, client.MatchingLabels{"pool": clusterAPIPool}) // The next round tries again.
		for _, node := range nodes.Items {
			_ = e.SetConditions(ctx, node.Name, testcluster.Condition("Ready", corev1.ConditionTrue))
		}
	}, 10*time.Second)
}
