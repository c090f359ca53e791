package simulation

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// disturbances are the writes of each, in the order in which a real cluster makes them.
var disturbances = map[model.Disturbance]func(world, *corev1.Node){
	model.ConditionUnknown: func(w world, node *corev1.Node) { facts[0].set(w, node, "Unknown") },
	model.KubeletRestarts:  func(w world, node *corev1.Node) { setSlice(w, node, "absent") },
	model.AgentReplaced: func(w world, node *corev1.Node) {
		for _, name := range daemonSetNames {
			setAgent(w, name, node, "absent")
			setAgent(w, name, node, "not Ready")
		}
	},
	model.HeartbeatLost: func(w world, node *corev1.Node) {
		for _, name := range daemonSetNames {
			edit(w, apiserver.Pods, apiserver.Key(agentNamespace, name+"-"+node.Name), func(pod *corev1.Pod) {
				pod.Status.Conditions = []corev1.PodCondition{
					{Type: corev1.PodReady, Status: "False"}, {Type: corev1.ContainersReady, Status: "True"},
				}
			})
		}
	},
}

// disturb shows that what is not a node's fault does it no lasting harm.
func (g *generator) disturb() step {
	name := g.node()
	d := pick(g, model.ConditionUnknown, model.HeartbeatLost, model.AgentReplaced, model.KubeletRestarts)
	return together(g.settle(), g.fix(name), newStep(func(c *cluster) {
		c.linger()
		var unharmed func() error
		c.change(func(w world) {
			unharmed = c.model.ExpectNoHarm(name, d)
			if node := w.node(name); node != nil {
				disturbances[d](w, node)
			}
		})
		time.Sleep(5 * time.Second)
		g.fix(name).do(c)
		time.Sleep(time.Second)
		c.change(func(world) {
			if err := unharmed(); err != nil {
				c.fail(err)
			}
		})
	}, "a while later %s, for 5s", d), g.settle())
}
