package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// clusterActions are the changes that a scenario may or may not have.
var clusterActions = []action{
	{10, (*generator).rejoin},
	{2, (*generator).deleteNode},
	{8, (*generator).movePool},
	{12, (*generator).toggleTaint},
	{8, (*generator).reboot},
	{10, (*generator).cordon},
	{8, (*generator).recheck},
	{6, (*generator).setFactEverywhere},
	{4, (*generator).bypassNode},
	{4, (*generator).stopOrStartAgent},
	{2, (*generator).loseRecord},
	{4, (*generator).changeDaemonSet},
	{2, (*generator).deleteRule},
	{2, (*generator).replaceRule},
	{2, (*generator).bypassRule},
	{3, (*generator).switchDryRun},
}

// foreignTaints belong to no rule, though one has the prefix of a rule's.
var foreignTaints = []corev1.Taint{
	{Key: "example.com/dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule},
	{Key: v1alpha1.TaintPrefix + "other", Effect: corev1.TaintEffectNoSchedule},
}

func nodeChange(name string, do func(*corev1.Node), format string, args ...any) step {
	return change(func(w world) { w.editNode(name, do) }, name+" "+format, args...)
}

func (g *generator) state(f fact) string { return pick(g, f.states[0], pick(g, f.states...)) }

func (g *generator) rejoin() step { return g.join(g.node()) }

func (g *generator) join(name string) step { return g.joinPool(name, g.pool()) }

func (g *generator) joinPool(name, pool string) step {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": pool}}}
	node.Annotations, node.Status.NodeInfo.BootID = map[string]string{}, "first"
	text := fmt.Sprintf("%s joins pool %s", name, pool)
	if machineType := pick(g, machineTypes...); machineType != "" {
		node.Labels[corev1.LabelInstanceTypeStable], text = machineType, text+", of type "+machineType
	}
	if clockError := pick(g, "", "", "", "3m", "-3m"); clockError != "" {
		node.Annotations[clockAnnotation], text = clockError, text+", with a clock off by "+clockError
	}
	if kind := pick(g, "", ownedByKarpenter, inDemand); g.Replace && kind != "" {
		node.Annotations[kindAnnotation], text = kind, text+", "+kind
	}
	for _, taint := range subset(g, ruleTaints[:2], 50) {
		node.Spec.Taints, text = append(node.Spec.Taints, taint), text+", with "+taint.ToString()
	}
	chosen, states := subset(g, g.facts, 85), []string{}
	for _, f := range chosen {
		states = append(states, g.state(f))
		text += ", " + f.name + " " + states[len(states)-1]
	}
	return change(func(w world) {
		w.register(node.DeepCopy())
		for i, f := range chosen {
			w.set(name, f, states[i])
		}
	}, "%s", text)
}

func (g *generator) pool() string { return pick(g, "a", "a", "a", "b") }

func (g *generator) deleteNode() step {
	name, again := g.node(), g.seconds(1, 20)
	rejoin := g.join(name)
	return newStep(func(c *cluster) {
		c.change(func(w world) { w.remove(apiserver.Nodes, name) })
		c.after(again, func() { rejoin.do(c) })
	}, "%s is deleted, and after %s: %s", name, again, rejoin.text)
}

func (w world) set(name string, f fact, state string) {
	if node := w.node(name); node != nil {
		f.set(w, node, state)
	}
}

func setFact(name string, f fact, state string) step {
	return change(func(w world) { w.set(name, f, state) }, "%s: %s is %s", name, f.name, state)
}

func (g *generator) changeFact() step {
	name, f := g.node(), pick(g, g.facts...)
	if f.name == machineFact.name && g.chance(80) {
		f = g.facts[0] // Machines seldom break.
	}
	return setFact(name, f, g.state(f))
}

func (g *generator) fixNode() step { return g.fix(g.node()) }

func (g *generator) fix(name string) step {
	return change(func(w world) {
		for _, f := range g.facts {
			w.set(name, f, f.states[0])
		}
	}, "%s: all is well", name)
}

func (g *generator) setFactEverywhere() step {
	f := pick(g, g.facts...)
	state := pick(g, f.states[:2]...)
	return change(func(w world) {
		for _, node := range w.List(apiserver.Nodes) {
			f.set(w, node.(*corev1.Node), state)
		}
	}, "all nodes: %s is %s", f.name, state)
}

func (g *generator) movePool() step {
	pool := g.pool()
	return nodeChange(g.node(), func(node *corev1.Node) { node.Labels["pool"] = pool }, "moves to pool %s", pool)
}

// toggleTaint also takes the taints of rules off and puts them back, as people and autoscalers do.
func (g *generator) toggleTaint() step {
	taint, add := pick(g, slices.Concat(foreignTaints, ruleTaints[:2])...), g.chance(50)
	return nodeChange(g.node(), func(node *corev1.Node) { setTaint(node, taint, add) },
		"has the taint %s: %t", taint.ToString(), add)
}

func setTaint(node *corev1.Node, taint corev1.Taint, present bool) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(on corev1.Taint) bool { return on.MatchTaint(&taint) })
	if present {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func (g *generator) reboot() step { return g.rebootNode(g.node()) }

func (g *generator) rebootNode(name string) step {
	bootID := fmt.Sprintf("%08x", g.Uint32())
	return nodeChange(name, func(node *corev1.Node) { node.Status.NodeInfo.BootID = bootID },
		"reboots as %s", bootID)
}

// cordon makes a node unschedulable in one of the ways there are, or undoes that.
func (g *generator) cordon() step {
	tainted := pick(g, model.UnschedulableTaints...)
	how := pick(g, "cordoned", "being deleted", tainted, tainted)
	if g.chance(60) {
		how = "schedulable"
	}
	return nodeChange(g.node(), func(node *corev1.Node) {
		node.Spec.Unschedulable = how == "cordoned"
		for _, key := range model.UnschedulableTaints {
			setTaint(node, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}, key == how)
		}
		if how == "being deleted" {
			node.DeletionTimestamp, node.Finalizers = new(apiserver.Now()), []string{"example.com/drain"}
		}
	}, "is %s", how)
}

func (g *generator) recheck() step {
	return recheckOf(g.node(), pick(g, v1alpha1.RecheckAll, g.rule(), g.rule()+",unknown"))
}

func recheckOf(name, value string) step {
	return nodeChange(name, func(node *corev1.Node) {
		setOrDelete(&node.Annotations, v1alpha1.RecheckAnnotation, value)
	}, "gets a recheck of %s", value)
}

func (g *generator) stopOrStartAgent() step {
	state := pick(g, "dead", "alive", "alive")
	return nodeChange(g.node(), func(node *corev1.Node) { setOrDelete(&node.Annotations, agentAnnotation, state) },
		"has an agent that is %s", state)
}

func (g *generator) loseRecord() step {
	value := pick(g, "absent", "{")
	return nodeChange(g.node(), func(node *corev1.Node) {
		setOrDelete(&node.Annotations, v1alpha1.RecordAnnotation, value)
	}, "loses its record, which is now %q", value)
}

// bypass returns a change of the annotations of a node or a rule.
func (g *generator) bypass() (func(*map[string]string), string) {
	length := pick(g, "5s", "20s", "20s", "1000h", "absent", "absent", "soon")
	return func(annotations *map[string]string) {
		value := length
		if duration, err := time.ParseDuration(length); err == nil {
			value = time.Now().Add(duration).UTC().Format(time.RFC3339)
		}
		setOrDelete(annotations, v1alpha1.BypassAnnotation, value)
	}, "has its bypass set to " + length
}

func (g *generator) bypassNode() step {
	set, text := g.bypass()
	return nodeChange(g.node(), func(node *corev1.Node) { set(&node.Annotations) }, "%s", text)
}
