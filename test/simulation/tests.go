package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// The hidden truth of a machine. One with none is good.
const (
	badMachine       = "bad"
	flakyMachine     = "flaky"
	hangingMachine   = "hanging"
	slowToPull       = "slow to pull"
	unableToPull     = "unable to pull"
	brokenGPU        = "unable to start a container"
	brokenAllocation = "unable to admit a pod"
)

// The hidden truth of a PodTemplate.
const (
	rightTest       = "right"
	wrongTest       = "wrong for all"
	wrongForOneType = "wrong for large machines"
	mistypedTest    = "unable to start"
)

// machineTypes has an empty one, for nodes without the label.
var machineTypes = []string{"large", "large", "small", ""}

var machineFact = fact{
	name: "machine",
	states: []string{
		model.GoodMachine, badMachine, badMachine, flakyMachine, hangingMachine, slowToPull, unableToPull, brokenGPU,
		brokenAllocation,
	},
	set: func(w world, node *corev1.Node, state string) {
		w.editNode(node.Name, func(node *corev1.Node) { setOrDelete(&node.Annotations, model.MachineAnnotation, state) })
	},
	require: func(g *generator, s *spec) {
		check := testCheck()
		check.Test.Retries = pick(g, nil, new(int32(0)))
		check.Test.MaxConcurrent = new(1 + g.Int32N(3))
		check.Test.WaitFor = pick(g, "", v1alpha1.WaitForEmptyNode, v1alpha1.WaitForFreeDevices, v1alpha1.WaitForNothing)
		s.Checks = append(s.Checks, check)
	},
}

func testCheck() v1alpha1.Check {
	return v1alpha1.Check{Name: model.TestNames[0], Test: &v1alpha1.TestCheck{
		Namespace: model.TestNamespace, PodTemplate: model.TemplateName,
		Timeout: &metav1.Duration{Duration: model.TestTimeout}, MaxConcurrent: new(int32(3)),
	}}
}

func isTest(check v1alpha1.Check) bool { return check.Test != nil }

// testActions are for scenarios with tests. New nodes and rechecks are what makes runs due.
var testActions = []action{
	{3, (*generator).changeTemplate},
	{2, (*generator).deleteTestPods},
	{2, (*generator).renameTest},
	{3, (*generator).cutOff},
	{8, (*generator).rejoin},
	{8, (*generator).recheck},
	{1, (*generator).linger},
	{1, (*generator).selectLate},
}

// taskActions are for those with tests or replacements.
var taskActions = []action{
	{12, (*generator).startWork},
	{6, (*generator).drain},
	{2, (*generator).deleteTasks},
	{2, (*generator).recreateRule},
	{2, (*generator).scaleUp},
	{3, (*generator).joinInTrouble},
}

// template is one form of the PodTemplate. With no truth it is missing.
type template struct {
	truth              string
	tolerant, withInit bool
}

func (g *generator) changeTemplate() step {
	truth := pick(g, rightTest, pick(g, rightTest, wrongTest, wrongForOneType, wrongForOneType, mistypedTest, ""))
	return putTemplate(template{truth, g.chance(70), g.chance(30)})
}

func putTemplate(form template) step {
	return change(func(w world) {
		if form.truth == "" {
			w.remove(apiserver.PodTemplates, apiserver.Key(model.TestNamespace, model.TemplateName))
			return
		}
		image := strings.ReplaceAll(fmt.Sprint(form.truth, "-", form.tolerant, form.withInit), " ", "-")
		pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "test", Image: image, Command: []string{form.truth}}}}
		if form.tolerant {
			pod.Tolerations = tolerateAll
		}
		if form.withInit {
			pod.InitContainers = []corev1.Container{{Name: "prepare", Image: "prepare"}}
		}
		w.Put(apiserver.PodTemplates, &corev1.PodTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: model.TestNamespace, Name: model.TemplateName},
			Template:   corev1.PodTemplateSpec{Spec: pod},
		})
	}, "the PodTemplate is %+v", form)
}

// injectSidecar is the webhook of a service mesh. Its container never ends.
func (s settings) injectSidecar(object apiserver.Object) {
	if pod, isPod := object.(*corev1.Pod); isPod && s.Sidecars {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy"})
	}
}

func (g *generator) deleteTestPods() step {
	name := g.node()
	return change(func(w world) {
		for _, pod := range w.List(apiserver.Pods) {
			if pod.GetNamespace() == model.TestNamespace && metav1.GetControllerOf(pod).Name == name {
				w.Delete(apiserver.Pods, apiserver.Key(model.TestNamespace, pod.GetName()))
			}
		}
	}, "%s: someone deletes its test pods", name)
}

func (g *generator) deleteTasks() step {
	name := pick(g, g.node(), "all nodes")
	return change(func(w world) {
		for _, task := range w.List(apiserver.Tasks) {
			if name == "all nodes" || task.(*v1alpha1.NodeReadinessTask).Spec.Node == name {
				w.Delete(apiserver.Tasks, task.GetName())
			}
		}
	}, "someone deletes the tasks of %s", name)
}

func (g *generator) renameTest() step {
	return ruleChange(g.rule(), func(rule *v1alpha1.NodeReadinessRule) {
		if i := slices.IndexFunc(rule.Spec.Checks, isTest); i >= 0 {
			check := &rule.Spec.Checks[i]
			check.Name = model.TestNames[1-slices.Index(model.TestNames[:], check.Name)]
		}
	}, "has its test renamed")
}

// cutOff silences a kubelet, or brings it back.
func (g *generator) cutOff() step {
	taint, silent := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}, g.chance(50)
	return nodeChange(g.node(), func(node *corev1.Node) { setTaint(node, taint, silent) }, "is unreachable: %t", silent)
}

// scaleUp has several nodes join at once with nothing wrong, perhaps under a new template, and leaves time to test them.
func (g *generator) scaleUp() step {
	var steps []step
	if g.Tests && g.chance(60) {
		steps = append(steps, g.changeTemplate())
	}
	for _, i := range g.Perm(g.Nodes)[:min(g.Nodes, 5)] {
		steps = append(steps, g.join(nodeName(i)), g.fix(nodeName(i)))
	}
	return together(append(steps, wait(g.seconds(3, 20, 20)))...)
}

// joinInTrouble has something else go wrong while a new node's test or deadline runs.
func (g *generator) joinInTrouble() step {
	name := g.node()
	steps := []step{g.join(name)}
	if g.Tests && g.chance(60) {
		steps = append(steps, g.fix(name))
	}
	pods := apiserver.Scope{Verbs: watches, Resource: apiserver.Pods}
	trouble := pick(g, g.rebootNode(name), g.rebootNode(name), g.restartServer(), g.restartReplica(), silence(pods))
	return together(append(steps, wait(2*time.Second), trouble, wait(10*time.Second))...)
}

// selectLate has a new node get its pool's label when it is no longer young, as after a slow driver install.
func (g *generator) selectLate() step {
	name := g.node()
	if g.Replicas > 1 || g.Heartbeats {
		return g.movePool() // Renewing a lease and heartbeats would make this slow.
	}
	return together(g.settle(), g.joinPool(name, "b"), g.fix(name), wait(10*time.Minute),
		nodeChange(name, func(node *corev1.Node) { node.Labels["pool"] = "a" }, "moves to pool a"), g.settle())
}
