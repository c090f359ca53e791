package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// checkDNS warns when readiness taints leave CoreDNS no node. No rule names it, but many agents need it to start.
func (e *exam) checkDNS(ctx context.Context) (string, error) {
	if e.noNodes != nil {
		return "", e.noNodes
	}
	deployments, err := e.client.SystemDeployments(ctx)
	for _, dns := range deployments {
		// The Service kube-dns selects this label, whatever the Deployment is called.
		if dns.Template.Labels["k8s-app"] != "kube-dns" {
			continue
		}
		if tolerations := e.tolerationsToStart(dns); len(tolerations) > 0 {
			fix := "add " + strings.Join(tolerations, " and ") + " to its tolerations, or keep some nodes out of the rules"
			e.find(Warning, fix,
				"%s cannot be scheduled on any node, because of readiness taints: "+
					"an agent that needs DNS cannot start, and its nodes stay held", dns)
		}
	}
	return "readiness taints do not keep CoreDNS off every node", err
}

// tolerationsToStart returns none if some node already takes the workload, or if readiness taints are not the cause.
func (e *exam) tolerationsToStart(workload *cluster.Workload) []string {
	missing := map[string]bool{}
	for i := range e.survey.Nodes {
		node := e.survey.Nodes[i].Node
		if !workload.Allows(node) {
			continue
		}
		open := !node.Spec.Unschedulable
		for _, taint := range node.Spec.Taints {
			if check.Tolerates(workload.Template.Spec.Tolerations, taint) {
				continue
			}
			open = false
			if id := record.IDOf(taint); id.Permitted() {
				missing[id.Toleration()] = true
			}
		}
		if open {
			return nil
		}
	}
	return slices.Sorted(maps.Keys(missing))
}
