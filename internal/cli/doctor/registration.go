package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const karpenterPoolLabel = "karpenter.sh/nodepool"

// poolLabels name a node's pool, for Karpenter, EKS, eksctl, GKE, AKS, kOps and Gardener.
var poolLabels = []string{
	karpenterPoolLabel, "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name",
	"cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", "kops.k8s.io/instancegroup",
	"worker.gardener.cloud/pool",
}

const installPolicy = "install the admission policy that taints nodes at registration, or "

// checkRegistration finds the pools whose new nodes can get pods before the controller has tainted them.
func (e *exam) checkRegistration(ctx context.Context) (string, error) {
	if err := cmp.Or(e.noRules, e.noNodes); err != nil {
		return "", err
	}
	policy, err := e.client.RegistrationPolicy(ctx)
	if err != nil || policy == cluster.PolicyInForce {
		return "the admission policy taints each node as it registers", err
	}
	nodePools, err := e.client.NodePools(ctx)
	if err != nil {
		e.report.Miss("could not see Karpenter's NodePools, if it has any: %v", err)
	}
	for _, rule := range e.survey.Compiled {
		if !rule.Enforcing() {
			continue
		}
		pools := e.newestByPool(rule)
		for i := range nodePools {
			name := karpenterPoolLabel + "=" + nodePools[i].Name
			e.checkNodePool(rule, &nodePools[i], pools[name] != nil, policy)
			delete(pools, name) // Its settings are newer than its nodes.
		}
		if err := e.checkPools(ctx, rule, pools, policy); err != nil {
			return "", err
		}
	}
	return "there is no admission policy to taint new nodes, but no pool is known to register without a rule's taint", nil
}

// newestByPool returns the last node to join each of a rule's pools. It shows the pool's present settings best.
func (e *exam) newestByPool(rule *gate.Rule) map[string]*corev1.Node {
	pools := map[string]*corev1.Node{}
	for _, node := range e.selectedBy(rule) {
		pool := poolOf(node, rule)
		if pools[pool] == nil || pools[pool].CreationTimestamp.Before(&node.CreationTimestamp) {
			pools[pool] = node
		}
	}
	return pools
}

// poolOf names a pool by its label. Without a known one, the labels that the rule looks at must do.
func poolOf(node *corev1.Node, rule *gate.Rule) string {
	for _, key := range poolLabels {
		if value := node.Labels[key]; value != "" {
			return key + "=" + value
		}
	}
	selector, _ := rule.Spec.NodeSelector.Parse() // The rule is valid, as it is enforced.
	requirements, _ := selector.Requirements()
	own := labels.Set{}
	for _, requirement := range requirements {
		if value, has := node.Labels[requirement.Key()]; has {
			own[requirement.Key()] = value
		}
	}
	return cmp.Or(own.String(), "(no pool label)")
}

func (e *exam) checkNodePool(rule *gate.Rule, pool *cluster.NodePool, hasNodes bool, policy cluster.PolicyState) {
	template := &pool.Spec.Template
	next := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Labels: labels.Merge(template.Metadata.Labels, labels.Set{karpenterPoolLabel: pool.Name}),
	}}
	// Karpenter adds more labels, such as the instance type. Only the pool's nodes show those.
	selected := hasNodes || rule.Selects(next)
	if selected && !rule.Taint.In(slices.Concat(template.Spec.StartupTaints, template.Spec.Taints)) {
		e.find(Warning, fixRegistration(policy, "add "+rule.Taint.String()+" to its spec.template.spec.startupTaints; "+
			"Karpenter replaces the pool's nodes after that edit"),
			"NodePool %s registers nodes without the taint of rule %s, so pods can get there first", pool.Name, rule.Name)
	}
}

func (e *exam) checkPools(
	ctx context.Context, rule *gate.Rule, pools map[string]*corev1.Node, policy cluster.PolicyState,
) error {
	fix := fixRegistration(policy, "have the pool's kubelets register with the taint "+rule.Taint.String())
	var untold []string
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		node := pools[pool]
		evaluation, err := e.client.Evaluation(ctx, node.Name)
		if err != nil {
			return err
		}
		switch arrivalOf(node, rule, evaluation) {
		case arrivedUntainted:
			e.find(Warning, fix, "pool %s registers nodes without the taint of rule %s, so pods can get there first: "+
				"its newest node is %s", pool, rule.Name, node.Name)
		case arrivedPartlyTainted:
			e.find(Warning, fix+", unless they do", "pool %s registers nodes with only some of its rules' taints, "+
				"perhaps without that of rule %s: see 'kubectl readiness history %s'", pool, rule.Name, node.Name)
		case arrivalUnknown:
			untold = append(untold, pool)
		}
	}
	if len(untold) > 0 {
		e.find(Skipped, fix+", unless they do",
			"no evaluation shows yet whether new nodes have the taint of rule %s, in %s: %s",
			rule.Name, screen.Count(len(untold), "pool"), screen.Few(untold))
	}
	return nil
}

func fixRegistration(policy cluster.PolicyState, inThePool string) string {
	if policy == cluster.PolicyNotServed {
		return inThePool
	}
	return installPolicy + inThePool
}
