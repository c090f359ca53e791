package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// checkAgents finds DaemonSets that one rule waits for, and that any rule's taint keeps
// off that rule's nodes. Two rules that each lock the other's agent out hold a node for ever.
func (e *exam) checkAgents(ctx context.Context) (string, error) {
	if err := cmp.Or(e.noRules, e.noNodes); err != nil {
		return "", err
	}
	daemonSets, err := e.client.DaemonSets(ctx)
	for _, rule := range e.survey.Compiled {
		for _, daemonSet := range daemonSets {
			if !rule.Deleting && waitsFor(rule, daemonSet) {
				e.checkAgent(rule, daemonSet)
			}
		}
	}
	return "no rule's taint locks out a DaemonSet that a rule waits for", err
}

func (e *exam) checkAgent(rule *gate.Rule, agent *cluster.Workload) {
	selected := e.selectedBy(rule)
	nodes := slices.DeleteFunc(slices.Clone(selected), func(node *corev1.Node) bool { return !agent.Allows(node) })
	for _, other := range e.survey.Compiled {
		if other.Deleting || other.Invalid != nil {
			continue
		}
		// While the rule has no nodes, the agent may run on any that come.
		sharesNodes := other == rule && len(selected) == 0 || slices.ContainsFunc(nodes, other.Selects)
		if !sharesNodes || check.Tolerates(agent.Template.Spec.Tolerations, other.NodeTaint()) {
			continue
		}
		level := Problem
		if rule.Spec.DryRun || other.Spec.DryRun {
			level = Warning
		}
		e.find(level, "add "+other.Taint.Toleration()+" to its tolerations",
			"rule %s waits for %s, which does not tolerate the taint of rule %s", rule.Name, agent, other.Name)
	}
}

// waitsFor knows an agent by a check that names or selects it, or by a reporter in its pods.
func waitsFor(rule *gate.Rule, agent *cluster.Workload) bool {
	reported := func(want v1alpha1.ConditionRequirement) bool { return reports(agent, want.Type) }
	return slices.ContainsFunc(rule.Spec.Checks, agent.AwaitedBy) || slices.ContainsFunc(rule.Spec.Conditions, reported)
}

func reports(agent *cluster.Workload, conditionType string) bool {
	containers := slices.Concat(agent.Template.Spec.Containers, agent.Template.Spec.InitContainers)
	return slices.ContainsFunc(containers, func(container corev1.Container) bool {
		line := strings.ReplaceAll(strings.Join(slices.Concat(container.Command, container.Args), " "), "=", " ") + " "
		return slices.Contains(container.Env, corev1.EnvVar{Name: "CONDITION_TYPE", Value: conditionType}) ||
			strings.Contains(line, "-condition-type "+conditionType+" ")
	})
}
