package faults_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// keepReporting writes a condition to one node after another, 25 times a second, until
// the test ends. It returns after the first round.
func keepReporting(e *harness.Env, nodes []string, inRound func(round int) corev1.NodeCondition) {
	for _, node := range nodes {
		e.Must(e.SetConditions(e.T.Context(), node, inRound(0)))
	}
	var reporting sync.WaitGroup
	e.T.Cleanup(reporting.Wait)
	reporting.Go(func() {
		ctx, ticks := e.T.Context(), time.Tick(time.Second/25)
		for i := len(nodes); ctx.Err() == nil; i++ {
			err := e.SetConditions(context.WithoutCancel(ctx), nodes[i%len(nodes)], inRound(i/len(nodes)))
			if err != nil {
				e.T.Error(err)
				return
			}
			<-ticks
		}
	})
}

func TestFlappingNodesStarveNoOtherWork(t *testing.T) {
	e := own(t)
	flapping := harness.NewRule("flapping", "flapping")
	flapping.Spec.Conditions[0].DefaultStatus = yes
	nodes := e.CreatePool(flapping.Name, 150)
	e.Create(flapping)
	e.RunManager("--kube-api-qps=5")
	deleted, calm := holdPool(e, "quiet", 3)

	keepReporting(e, nodes, func(round int) corev1.NodeCondition {
		return testcluster.Condition(harness.AgentReady, []corev1.ConditionStatus{no, yes}[round%2])
	})
	created := harness.NewRule("created", "quiet")
	e.Create(created)
	e.Must(e.Client.Delete(t.Context(), deleted))

	e.AwaitTainted("quiet", created, calm...)
	e.AwaitTainted("quiet", deleted)
	awaitCounts(e, created, v1alpha1.NodeCounts{Matched: 3, Held: 3})
	e.AwaitGone(deleted)
}

// costlyRule has as many checks as a rule can have. Each runs to about the cost limit.
func costlyRule(name string) *harness.Rule {
	rule := harness.NewRule(name, name)
	rule.Spec.DryRun, rule.Spec.HoldAfter = true, span(time.Hour)
	list := "[" + strings.Repeat("1,", 69) + "1]"
	for i := range 32 {
		rule.Spec.Checks = append(rule.Spec.Checks, v1alpha1.Check{
			Name:       fmt.Sprint("costly-", i),
			Expression: fmt.Sprintf("%s.all(a, %[1]s.all(b, a + b + size(node.status.conditions) > -%d))", list, i),
		})
	}
	return rule
}

func TestCostlyRuleStallsNoOther(t *testing.T) {
	e := own(t)
	e.RunManager()
	cheap, costly := harness.NewRule("cheap", "cheap"), costlyRule("costly")
	e.Create(costly, cheap, harness.NewNode(cheap.Name, cheap.Name))
	e.AwaitHeld(cheap.Name, cheap)
	e.AwaitCondition(costly.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonDryRun)

	// A manager that works through these in order is busy for minutes, and falls ever further behind.
	nodes := e.CreatePool(costly.Name, 50)
	beat := func(round int) corev1.NodeCondition {
		condition := testcluster.Condition(harness.AgentReady, yes)
		condition.Message = fmt.Sprint("heartbeat ", round)
		return condition
	}
	for i := range 1000 {
		e.Must(e.SetConditions(t.Context(), nodes[i%len(nodes)], beat(-i)))
	}
	keepReporting(e, nodes, beat)
	for range 2 {
		e.SetAgent(cheap.Name, yes)
		e.AwaitReleased(cheap.Name, cheap)
		e.SetAgent(cheap.Name, no)
		e.AwaitHeld(cheap.Name, cheap)
	}
}
