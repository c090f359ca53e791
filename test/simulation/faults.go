package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// How long the manager may take to notice what no error tells it.
const (
	noticeRestore = time.Minute
	noticeSilence = 3 * time.Minute
)

// pauseOfLists is how long the manager may wait before it lists again, after a list that was denied or slow.
const pauseOfLists = time.Minute + 10*time.Second

// longestFault outlasts the lease.
const longestFault = 25 * time.Second

// maxBackups keeps within what the store has room for.
const maxBackups = 25

var faultActions = []action{
	{6, (*generator).failRequests},
	{4, (*generator).failPatches},
	{2, (*generator).undoRecords},
	{4, (*generator).delayWatches},
	{4, (*generator).breakWatches},
	{2, (*generator).failBehindBrokenWatch},
	{1, (*generator).silenceWatches},
	{1, (*generator).restartServer},
	{2, (*generator).backUpOrRestore},
	{2, (*generator).restartReplica},
	{1, (*generator).partitionReplica},
	{1, (*generator).settleAroundBadNode},
	{1, (*generator).idle},
}

var (
	patches = []apiserver.Verb{apiserver.Patch}
	lists   = []apiserver.Verb{apiserver.List}
	watches = []apiserver.Verb{apiserver.Watch}
	reads   = []apiserver.Verb{apiserver.Get, apiserver.List, apiserver.Watch}
	writes  = []apiserver.Verb{apiserver.Create, apiserver.Update, apiserver.Patch, apiserver.Delete}
)

func describe(scope apiserver.Scope) string {
	words := []string{"all requests"}
	if scope.Verbs != nil {
		words[0] = fmt.Sprint(scope.Verbs, " requests")
	}
	if scope.Resource != nil {
		words = append(words, "for", scope.Resource.Name, scope.Name)
	}
	if scope.Client != "" {
		words = append(words, "by", scope.Client)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func inject(fault apiserver.Fault) step {
	return newStep(func(c *cluster) {
		c.server.Inject(fault)
		hitsLists := fault.Verbs == nil || slices.Contains(fault.Verbs, apiserver.List)
		if c.pool != nil && hitsLists && (fault.Effect == apiserver.Forbid || fault.Effect == apiserver.Hang) {
			c.change(func(world) { c.pool.Trouble(fault.For + pauseOfLists) })
		}
	}, "for %s, %s %s", fault.For, describe(fault.Scope), fault.Effect)
}

func wait(length time.Duration) step {
	return newStep(func(*cluster) { time.Sleep(length) }, "%s pass", length)
}

// together makes one step of several.
func together(steps ...step) step {
	var texts []string
	for _, s := range steps {
		texts = append(texts, s.text)
	}
	return newStep(func(c *cluster) {
		for _, s := range steps {
			s.do(c)
		}
	}, "%s", strings.Join(texts, "; "))
}

func (g *generator) scope(verbs []apiserver.Verb) apiserver.Scope {
	resource := pick(g, nil, nil, apiserver.Nodes, apiserver.Nodes, apiserver.Rules, apiserver.Pods, apiserver.Pods,
		pick(g, apiserver.DaemonSets, apiserver.CSINodes, apiserver.ResourceSlices, apiserver.Leases))
	if g.Evaluations && g.chance(20) {
		resource = apiserver.Evaluations
	}
	if (g.Tests || g.Replace) && g.chance(25) {
		resource = pick(g, apiserver.Tasks, apiserver.Tasks, apiserver.Tasks, apiserver.PodTemplates)
	}
	return apiserver.Scope{Client: pick(g, "", "", g.replica()), Verbs: verbs, Resource: resource}
}

func (g *generator) replica() string { return replicaName(g.IntN(g.Replicas)) }

func (g *generator) effect() apiserver.Effect {
	return pick(g, apiserver.Forbid, apiserver.Throttle, apiserver.Shed, apiserver.Fail, apiserver.Unreachable,
		apiserver.LoseAnswer, apiserver.Hang)
}

func (g *generator) failRequests() step {
	return g.failFor(g.scope(pick(g, nil, reads, writes, lists)))
}
func (g *generator) failNodePatches() step { return g.failFor(g.nodePatches()) }

func (g *generator) nodePatches() apiserver.Scope {
	return apiserver.Scope{Verbs: patches, Resource: apiserver.Nodes, Name: pick(g, "", g.node())}
}

func (g *generator) failFor(scope apiserver.Scope) step {
	return inject(apiserver.Fault{Scope: scope, Effect: g.effect(), For: g.seconds(1, 3, 8, 20)})
}

// failPatches sometimes lets time pass with nothing else going on, which shows whether the manager backs off.
func (g *generator) failPatches() step {
	scope := g.nodePatches()
	if g.chance(75) {
		return g.failFor(scope)
	}
	const length = 12 * time.Second
	return together(
		inject(apiserver.Fault{Scope: scope, Effect: apiserver.Forbid, For: length}), g.setFactEverywhere(),
		wait(length))
}

func (g *generator) undoRecords() step {
	return inject(apiserver.Fault{Scope: g.nodePatches(), Effect: apiserver.KeepRecord, For: g.seconds(3, 15)})
}

func (g *generator) delayWatches() step {
	late := apiserver.Fault{
		Scope: g.scope(watches), Effect: apiserver.Late, For: g.seconds(5, 20), Delay: g.seconds(1, 8),
	}
	s := inject(late)
	s.text += " by " + late.Delay.String()
	return s
}

func interrupt(scope apiserver.Scope, how apiserver.Interruption) step {
	return newStep(func(c *cluster) { c.server.Interrupt(scope, how) }, "the open %s %s", describe(scope), how)
}

// breakWatches often keeps the manager from listing again for a while, so that the cluster changes meanwhile.
func (g *generator) breakWatches() step {
	scope := g.scope(watches)
	broken := interrupt(scope, pick(g, apiserver.Close, apiserver.Reset, apiserver.Expire, apiserver.Expire))
	if g.chance(30) {
		return broken
	}
	scope.Verbs = pick(g, lists, lists, reads)
	effect := pick(g, apiserver.Hang, g.effect())
	return together(inject(apiserver.Fault{Scope: scope, Effect: effect, For: g.seconds(5, 20)}), broken)
}

// failBehindBrokenWatch has a node fail in a way that the manager cannot see while it lists again, and then fixes
// what it can see. Only stale facts could release the node.
func (g *generator) failBehindBrokenWatch() step {
	name, driver, hidden := g.node(), g.facts[0], pick(g, g.facts[1:]...)
	steps := []step{g.fix(name), setFact(name, driver, driver.states[1]), wait(2 * time.Second)}
	for _, resource := range []*apiserver.Resource{apiserver.Pods, apiserver.CSINodes, apiserver.ResourceSlices} {
		listing := apiserver.Scope{Verbs: lists, Resource: resource}
		steps = append(steps,
			inject(apiserver.Fault{Scope: listing, Effect: apiserver.Hang, For: 12 * time.Second}),
			interrupt(apiserver.Scope{Verbs: watches, Resource: resource}, apiserver.Expire))
	}
	return together(append(steps,
		setFact(name, hidden, hidden.states[1]), wait(4*time.Second),
		setFact(name, driver, driver.states[0]), wait(7*time.Second))...)
}

func (g *generator) silenceWatches() step { return silence(g.scope(watches)) }

func silence(scope apiserver.Scope) step {
	silent := interrupt(scope, apiserver.Silence)
	return newStep(func(c *cluster) {
		silent.do(c)
		c.allowToNotice(noticeSilence)
	}, "%s", silent.text)
}

func (g *generator) restartServer() step {
	down := apiserver.Fault{Effect: apiserver.Unreachable, For: g.seconds(1, 5, 20)}
	return newStep(func(c *cluster) {
		c.server.Inject(down)
		c.server.Interrupt(apiserver.Scope{}, apiserver.Reset)
		c.server.Compact()
	}, "the API server restarts, which takes %s", down.For)
}

func (g *generator) backUpOrRestore() step {
	if g.backups == 2*maxBackups {
		return g.restartServer()
	}
	g.backups++
	if g.backups%2 == 1 {
		return backUp
	}
	outage := apiserver.Fault{Effect: pick(g, apiserver.Hang, apiserver.Unreachable), For: g.seconds(0, 3, 20)}
	return together(inject(outage), restore)
}

var (
	backUp  = newStep(func(c *cluster) { c.change(func(w world) { c.backup = w.Backup() }) }, "etcd is backed up")
	restore = newStep(func(c *cluster) {
		c.server.Restore(c.backup)
		c.allowToNotice(noticeRestore)
	}, "etcd is restored")
)

func (g *generator) restartReplica() step {
	i, how := g.IntN(g.Replicas), pick(g, "is killed", "is stopped")
	return newStep(func(c *cluster) { c.replicas[i].stop(how == "is killed") }, "%s %s", replicaName(i), how)
}

// partitionReplica cuts one replica off for longer than its lease lasts.
func (g *generator) partitionReplica() step {
	scope, effect := apiserver.Scope{Client: g.replica()}, pick(g, apiserver.Hang, apiserver.Unreachable)
	return inject(apiserver.Fault{Scope: scope, Effect: effect, For: longestFault})
}
