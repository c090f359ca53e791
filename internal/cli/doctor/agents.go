package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// dependency says that a rule cannot release a node before another rule has, because it waits for an agent that
// does not tolerate the other's taint. That alone is a sound way to start agents in order.
type dependency struct {
	rule, on *gate.Rule
	agent    *cluster.Workload
}

func (d dependency) String() string {
	return fmt.Sprintf("rule %s waits for %s, which does not tolerate the taint of rule %s", d.rule.Name, d.agent, d.on.Name)
}

func (d dependency) reach() cluster.Reach {
	selector, _ := d.rule.Spec.NodeSelector.Parse() // An invalid rule has no dependencies.
	return d.agent.Reach(selector)
}

// onlyWhereItRuns says that the rule does not wait for the agent on a node that the agent does not select.
func (d dependency) onlyWhereItRuns() bool {
	always := func(c v1alpha1.Check) bool {
		ifEligible := c.DaemonSets != nil || c.DaemonSet != nil && c.DaemonSet.IfEligible
		return !ifEligible && d.agent.AwaitedBy(c)
	}
	reported := func(want v1alpha1.ConditionRequirement) bool { return reports(d.agent, want.Type) }
	return !slices.ContainsFunc(d.rule.Spec.Checks, always) && !slices.ContainsFunc(d.rule.Spec.Conditions, reported)
}

// checkAgents finds rules that wait for each other in a circle, and so hold a node for ever. The shortest circle
// is a rule whose agent does not tolerate the rule's own taint.
func (e *exam) checkAgents(ctx context.Context) (string, error) {
	if err := cmp.Or(e.noRules, e.noNodes); err != nil {
		return "", err
	}
	daemonSets, err := e.client.DaemonSets(ctx)
	all, reported := e.dependencies(daemonSets), map[dependency]bool{}
	for _, together := range e.onSameNode(all) {
		for _, first := range together {
			if reported[first] {
				continue
			}
			if cycle := cycleFrom(first, together); cycle != nil {
				e.reportCycle(cycle)
				for _, d := range cycle {
					reported[d] = true
				}
			}
		}
	}
	return "no rule waits for a DaemonSet that can never start", err
}

func (e *exam) dependencies(daemonSets []*cluster.Workload) []dependency {
	rules := slices.DeleteFunc(slices.Clone(e.survey.Compiled), func(r *gate.Rule) bool {
		return r.Deleting || r.Invalid != nil
	})
	var all []dependency
	for _, rule := range rules {
		for _, agent := range daemonSets {
			if !waitsFor(rule, agent) {
				continue
			}
			for _, other := range rules {
				if !check.Tolerates(agent.Template.Spec.Tolerations, other.NodeTaint()) {
					all = append(all, dependency{rule, other, agent})
				}
			}
		}
	}
	return all
}

// onSameNode returns each set of dependencies that meet on some node. Those on different nodes make no cycle.
func (e *exam) onSameNode(all []dependency) [][]dependency {
	var sets [][]dependency
	add := func(applies func(dependency) bool) {
		set := slices.DeleteFunc(slices.Clone(all), func(d dependency) bool { return !applies(d) })
		if !slices.ContainsFunc(sets, func(known []dependency) bool { return slices.Equal(known, set) }) {
			sets = append(sets, set)
		}
	}
	for i := range e.survey.Nodes {
		node := e.survey.Nodes[i].Node
		add(func(d dependency) bool { return d.rule.Selects(node) && d.on.Selects(node) && d.agent.Allows(node) })
	}
	// While a rule has no nodes, its selector is all that is known of them. Rules with the same will be there too.
	for _, rule := range e.survey.Compiled {
		if len(e.selectedBy(rule)) == 0 {
			alike := func(other *gate.Rule) bool {
				return equality.Semantic.DeepEqual(other.Spec.NodeSelector, rule.Spec.NodeSelector)
			}
			add(func(d dependency) bool { return alike(d.rule) && alike(d.on) && d.reach() != cluster.NoNodes })
		}
	}
	return sets
}

// cycleFrom returns the shortest cycle that starts with a dependency, or nil.
func cycleFrom(first dependency, all []dependency) []dependency {
	paths, reached := [][]dependency{{first}}, map[*gate.Rule]bool{first.on: true}
	for ; len(paths) > 0; paths = paths[1:] {
		path := paths[0]
		end := path[len(path)-1].on
		if end == first.rule {
			return path
		}
		for _, next := range all {
			if next.rule == end && !reached[next.on] {
				reached[next.on] = true
				paths = append(paths, append(slices.Clone(path), next))
			}
		}
	}
	return nil
}

func (e *exam) reportCycle(cycle []dependency) {
	level := Problem
	var steps, fixes []string
	for _, d := range cycle {
		// Under anyOf, another condition may release the node without this agent.
		optional := d.rule.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf && len(d.rule.Spec.Conditions) > 1 &&
			!slices.ContainsFunc(d.rule.Spec.Checks, d.agent.AwaitedBy)
		unsure := len(e.selectedBy(d.rule)) == 0 && d.onlyWhereItRuns() && d.reach() == cluster.SomeNodes
		if d.rule.Spec.DryRun || optional || unsure {
			level = Warning
		}
		step := d.String()
		if unsure {
			step += " (if it runs on the rule's nodes, of which there are none yet)"
		}
		steps = append(steps, step)
		fixes = append(fixes, fmt.Sprintf("add %s to the tolerations of %s", d.on.Taint.Toleration(), d.agent))
	}
	if len(cycle) == 1 {
		e.find(level, fixes[0], "%s", steps[0])
		return
	}
	e.find(level, "let one agent start first: "+strings.Join(fixes, ", or "),
		"%d rules wait for each other: %s", len(cycle), strings.Join(steps, "; "))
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
