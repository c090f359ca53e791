//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	networkRecipe = "examples/recipes/network-throughput"
	// The speeds of links, and the least that passes, in Mbit/s. They are low so that a busy machine keeps up.
	goodSpeed, slowSpeed, leastSpeed = 100, 4, "15"
	// verdictPatience bounds the wait for a verdict, which takes several runs.
	verdictPatience = 6 * time.Minute
)

// testPairs runs the recipe for network throughput in two pools of four new nodes. Each pool has one bad link.
func testPairs(t *testing.T, e env) {
	e.kubectl("apply", "-f", testcluster.RepoPath(networkRecipe, "template.yaml"))
	for name, run := range map[string]func(*pairPool){
		"cut":  findsCutLink,
		"slow": func(p *pairPool) { findsSlowLink(p); survivesRebootOfPartner(p) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := env{e.For(t)}.addPairPool(name)
			run(p)
			p.logRuns()
			p.DeleteAndWait(p.rule)
			for _, g := range p.nodes {
				g.awaitNoTestPod()
			}
		})
	}
}

// pairPool is some guests, and their rule.
type pairPool struct {
	env
	nodes []*guest
	bad   *guest
	rule  *harness.Rule
}

// addPairPool leaves it to the caller to create the rule.
func (e env) addPairPool(name string) *pairPool {
	e.T.Helper()
	p := &pairPool{env: e, nodes: e.addGuests(name, name+"-1", name+"-2", name+"-3", name+"-4")}
	p.bad = p.nodes[1]
	for _, g := range p.nodes {
		g.limitLink(goodSpeed)
	}
	e.Must(yaml.UnmarshalStrict([]byte(e.read(testcluster.RepoPath(networkRecipe, "rule.yaml"))), &p.rule))
	own := harness.NewRule(name, name)
	p.rule.Name = own.Name
	p.rule.Spec.NodeSelector = own.Spec.NodeSelector
	p.rule.Spec.Taint = own.Spec.Taint
	p.rule.Spec.DryRun = false
	p.rule.Spec.Checks[0].Test.Measurements[0].Min = leastSpeed
	return p
}

func findsCutLink(p *pairPool) {
	p.bad.cutLink()
	for _, run := range p.awaitVerdict() {
		p.Must(harness.Want(strings.Contains(run.Status.Result, "cannot connect"), "a run ended as %+v", run.Status))
	}
}

// findsSlowLink slows only what the node receives. So its number is the low one, whichever rank it has.
func findsSlowLink(p *pairPool) {
	p.bad.limitLink(slowSpeed)
	for _, run := range p.awaitVerdict() {
		numbers := run.Status.Measurements
		p.Must(harness.Want(run.Status.Reason == v1alpha1.TaskOutOfRange && len(numbers) == 2,
			"a run ended as %+v", run.Status))
		own := numbers[slices.Index(nodesOf(run), p.bad.name)]
		p.Must(harness.Want(own.Float() > 0 && own.Float() < 2*slowSpeed, "a link of %d Mbit/s has %s", slowSpeed, own))
	}
}

// survivesRebootOfPartner mends the bad link, and rechecks its node. The partner is therefore a node in service.
func survivesRebootOfPartner(p *pairPool) {
	p.bad.limitLink(goodSpeed)
	finish := p.RecordNodes()
	p.kubectl("annotate", "node", p.bad.name, v1alpha1.RecheckAnnotation+"="+p.rule.Name)
	p.bad.awaitTraffic()
	runs := p.runs()
	run := runs[len(runs)-1]
	p.Must(harness.Want(!run.Status.Phase.Finished(), "the last run has ended as %+v", run.Status))
	partner := p.nodes[slices.IndexFunc(p.nodes, func(g *guest) bool {
		return g != p.bad && slices.Contains(nodesOf(run), g.name)
	})]
	partner.powerOff()
	partner.powerOn()
	partner.limitLink(goodSpeed)

	p.AwaitTask(run.Name, v1alpha1.TaskCanceled)
	p.AwaitReleased(p.bad.name, p.rule)
	p.AwaitEvent(p.bad.name, v1alpha1.ReasonTestPassed)
	for _, later := range p.runs() {
		p.Must(harness.Want(later.CreationTimestamp.Before(&run.CreationTimestamp) || later.Status.Phase != v1alpha1.TaskFailed,
			"a run ended as %+v", later.Status))
	}
	for _, node := range finish() {
		p.Must(harness.Want(node.Name == p.bad.name || !harness.HasTaint(node, harness.TaintOf(p.rule)),
			"node %s was held", node.Name))
	}
}

// awaitVerdict creates the rule, and waits until it has failed the bad node and passed all others. It returns the runs
// that have failed.
func (p *pairPool) awaitVerdict() (failed []v1alpha1.NodeReadinessTask) {
	p.T.Helper()
	began := time.Now()
	p.Create(p.rule)
	check := p.rule.Spec.Checks[0].Name
	p.Within(verdictPatience, "node "+p.bad.name+" has failed", func() error {
		var entry record.TestEntry
		for _, g := range p.nodes {
			own := p.Entry(g.name, p.rule).Tests[check]
			if g == p.bad {
				entry = own
			}
			p.Must(harness.Want(g == p.bad || own.Result != record.TestResultFailed, "node %s is blamed: %+v", g.name, own))
		}
		return harness.Want(entry.Result == record.TestResultFailed, "it has %+v", entry)
	})
	p.T.Logf("after %s, node %s has failed: %s",
		time.Since(began).Round(time.Second), p.bad.name, p.Entry(p.bad.name, p.rule).Tests[check].Failure)

	p.AwaitTainted(p.bad.pool, p.rule, p.bad.name)
	for _, g := range p.nodes {
		if g != p.bad {
			p.AwaitEvent(g.name, v1alpha1.ReasonTestPassed)
		}
	}
	p.Eventually("no run is left", func() error {
		runs := slices.DeleteFunc(p.runs(), func(run v1alpha1.NodeReadinessTask) bool { return run.Status.Phase.Finished() })
		return harness.Want(len(runs) == 0, "there are %+v", runs)
	})
	for _, run := range p.runs() {
		if run.Status.Phase == v1alpha1.TaskFailed {
			p.Must(harness.Want(slices.Contains(nodesOf(run), p.bad.name), "two good nodes have failed: %+v", run))
			failed = append(failed, run)
		}
	}
	p.Must(harness.Want(len(failed) >= 3, "only %d runs have failed", len(failed)))
	return failed
}

func (p *pairPool) runs() []v1alpha1.NodeReadinessTask {
	p.T.Helper()
	return p.TasksOf(p.rule, v1alpha1.TaskActionTest)
}

// nodesOf names them by rank.
func nodesOf(run v1alpha1.NodeReadinessTask) []string {
	return []string{run.Spec.Node, run.Spec.Partner}
}

func (p *pairPool) logRuns() {
	p.T.Helper()
	for _, run := range p.runs() {
		p.T.Logf("%s %v %s: %s", run.CreationTimestamp.Format(time.TimeOnly), nodesOf(run), run.Status.Phase, run.Status.Result)
	}
}
