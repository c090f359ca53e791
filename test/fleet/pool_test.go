//go:build e2e && linux

package fleet

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	poolLabel = "karpenter.sh/nodepool"
	gpu       = "nvidia.com/gpu"
)

// pool is one test's NodePool. Its rule, and the namespace of its pods, have the same name.
type pool struct {
	*harness.Env
	*machines
	name     string
	rule     *harness.Rule
	nodePool *unstructured.Unstructured
	// tolerations are the agents'. They name each taint, as Karpenter drains no pod that tolerates all.
	tolerations []corev1.Toleration
	// needsTest says that the pool's nodes must also pass a test.
	needsTest bool
	// ungated says that pods are meant to land early.
	ungated bool
}

// newPool reads the shipped Karpenter recipe, and changes only its names, its cloud and its dry run. The test may
// change more before it calls start.
func newPool(t *testing.T, name string) *pool { return newPoolOf(t, name, "karpenter") }

func newPoolOf(t *testing.T, name, recipe string) *pool {
	p := &pool{
		Env: &harness.Env{Cluster: cluster, T: t, Manager: manager}, machines: &machines{brokenDriver: nowhere},
		name: name, rule: &harness.Rule{}, nodePool: &unstructured.Unstructured{},
	}
	p.readRecipe(recipe+"/rule.yaml", p.rule)
	p.rule.Name, p.rule.Spec.DryRun = name, false
	p.rule.Spec.NodeSelector.MatchLabels[poolLabel] = v1alpha1.LabelValue(name)
	for _, check := range p.rule.Spec.Checks {
		check.DaemonSet.Namespace = name
	}
	p.tolerate(p.rule)
	p.readRecipe("karpenter/nodepool.yaml", p.nodePool)
	p.nodePool.SetName(name)
	p.Must(unstructured.SetNestedStringMap(p.nodePool.Object,
		map[string]string{"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
		"spec", "template", "spec", "nodeClassRef"))
	p.Must(p.EnsureNamespace(t.Context(), name))
	return p
}

func (p *pool) tolerate(rule *harness.Rule) {
	p.tolerations = append(p.tolerations, corev1.Toleration{Key: rule.Spec.Taint.Key, Operator: corev1.TolerationOpExists})
}

func (p *pool) readRecipe(file string, into client.Object) {
	p.T.Helper()
	content, err := os.ReadFile(testcluster.RepoPath("examples/recipes", file))
	p.Must(err)
	p.Must(yaml.UnmarshalStrict(content, into))
}

// start creates the agents, the rule and the NodePool, in the order that the recipe asks for. The pool has large
// nodes and no consolidation, so that a test can count them.
func (p *pool) start() *pool {
	p.T.Helper()
	p.T.Cleanup(p.finish)
	go p.run(p.T.Context(), p.name)
	for _, name := range agents {
		agent := testcluster.NewDaemonSet(p.name, name, p.tolerations...)
		agent.Spec.Template.Spec.NodeSelector = map[string]string{poolLabel: p.name}
		agent.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(3600))
		p.Create(agent)
	}
	if !p.ungated {
		p.enforce(p.rule)
	}
	p.Create(p.nodePool)
	p.patchNodePool(`{spec: {disruption: {consolidateAfter: Never}}}`)
	p.allowTypes("large")
	return p
}

func (p *pool) enforce(rule *harness.Rule) {
	p.T.Helper()
	p.Create(rule)
	p.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}

// finish audits the pool, and then keeps it from buying nodes while other tests run.
func (p *pool) finish() {
	a := p.audit()
	p.T.Log(a)
	if len(a.violations) > 0 && !p.ungated {
		p.T.Error(strings.Join(a.violations, "\n"))
	}
	ctx := context.Background()
	if p.T.Failed() {
		objects, err := kubectl(ctx, "get", "nodeclaims,nodes", "-l", poolLabel+"="+p.name)
		pods, _ := kubectl(ctx, "get", "pods", "-n", p.name, "-o", "wide")
		status, _ := kubectl(ctx, "get", "nrr", p.name, "-o", "jsonpath={.status.nodes}{.status.conditions}")
		p.T.Log(err, "\n"+objects, pods, status)
	}
	p.Must(p.Client.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(p.name)))
}

// patchNodePool applies a merge patch that is written in YAML.
func (p *pool) patchNodePool(patch string) {
	p.T.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(patch))
	p.Must(err)
	p.Must(p.Client.Patch(p.T.Context(), p.nodePool, client.RawPatch(types.MergePatchType, encoded)))
}

// allowTypes also rules out spot, which consolidation would ask for although no type offers it.
func (p *pool) allowTypes(names ...string) {
	p.T.Helper()
	p.patchNodePool(fmt.Sprintf(`{spec: {template: {spec: {requirements: [
		{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
		{key: node.kubernetes.io/instance-type, operator: In, values: [%s]}]}}}}`, strings.Join(names, ", ")))
}

// editRule changes the stored rule. The audit judges the whole history by the rule's last form.
func (p *pool) editRule(change func(*v1alpha1.NodeReadinessRuleSpec)) {
	p.T.Helper()
	p.Update(p.rule, func() { change(&p.rule.Spec) })
}

// deploy creates a Deployment in the pool, whose pods each request so many GPUs, and their share of CPU and memory.
// A large node has 8.
func (p *pool) deploy(name string, replicas int32, gpus int64) *appsv1.Deployment {
	p.T.Helper()
	labels := map[string]string{"app": name}
	spec := testcluster.NewPod(p.name, name, "", nil).Spec
	spec.NodeSelector = map[string]string{poolLabel: p.name}
	spec.Containers[0].Resources.Limits = corev1.ResourceList{
		gpu:                   *resource.NewQuantity(gpus, resource.DecimalSI),
		corev1.ResourceCPU:    *resource.NewQuantity(gpus*11, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(gpus*90<<30, resource.BinarySI),
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.name, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
	p.Create(deployment)
	return deployment
}

func (p *pool) scale(deployment *appsv1.Deployment, replicas int32) {
	p.T.Helper()
	p.Update(deployment, func() { deployment.Spec.Replicas = &replicas })
}

// nodeClaims reads the pool's NodeClaims.
func (p *pool) nodeClaims() []unstructured.Unstructured {
	p.T.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(p.nodePool.GroupVersionKind().GroupVersion().WithKind("NodeClaimList"))
	p.Must(p.Client.List(p.T.Context(), list, client.MatchingLabels{poolLabel: p.name}))
	return list.Items
}
