// Package recipes drives the rules in examples/recipes from held to released.
package recipes

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestMain(m *testing.M) { harness.Main(m) }

// gate is a node under one recipe's rule.
type gate struct {
	machine
	rule *harness.Rule
}

// awaitHeldBy waits until the rule holds the node for this one unmet requirement.
func (g gate) awaitHeldBy(requirement, reason string) {
	g.T.Helper()
	g.AwaitStatus(g.rule.Name, g.name+" as held by "+requirement, func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool {
			return n.NodeName == g.name && n.TaintStatus == v1alpha1.TaintStatusPresent &&
				len(n.Unmet) == 1 && n.Unmet[0].Name == requirement && strings.Contains(n.Unmet[0].Reason, reason)
		})
	})
}

// passTest has the real scheduler place the pod of a test, and ends it well.
func (g gate) passTest(check string) {
	pod := g.AwaitTestPod(g.name)
	g.awaitHeldBy(check, "is starting")
	g.Must(g.EndPod(g.T.Context(), pod, 0, ""))
}

// stacks brings up the stack of each rule, and shows on the way that a part of it is not enough.
var stacks = map[string]func(gate){
	"cilium": func(g gate) {
		pod := g.schedule(cilium)
		g.awaitHeldBy("agent", pod.Name)
		g.Must(g.SetPodReady(g.T.Context(), pod.Namespace, pod.Name, corev1.ConditionTrue))
	},
	"istio-ambient": func(g gate) {
		g.start(istioCNI)
		g.awaitHeldBy("ztunnel", "no pod")
		g.start(ztunnel)
	},
	"ebs-csi": func(g gate) {
		g.start(ebsNode)
		g.awaitHeldBy("driver", "not registered")
		g.registerEBS()
	},
	"nvidia-gpu-operator": func(g gate) {
		g.start(discovery)
		g.advertiseGPU()
		g.awaitHeldBy("validator", "no pod")
		g.start(validator)
	},
	"nvidia-dra": func(g gate) {
		g.start(draPlugin)
		g.awaitHeldBy("gpus", "0 of 1")
		g.publishGPU()
	},
	"node-problem-detector": func(g gate) {
		g.start(detector)
		g.reportProblems(corev1.ConditionTrue)
		g.awaitHeldBy("KernelDeadlock", "is True")
		g.reportProblems(corev1.ConditionFalse)
	},
	"falco": func(g gate) {
		g.awaitHeldBy("falco", "no pod")
		g.start(falco)
	},
	"karpenter": func(g gate) {
		g.start(networkAgent)
		g.awaitHeldBy("driver", "no pod")
		g.start(deviceDriver)
	},
	"node-critical": func(g gate) {
		g.start(cilium)
		g.awaitHeldBy("critical", "kube-system/node-problem-detector")
		g.start(detector)
	},
	"gpu-burn-in": func(g gate) {
		g.advertiseGPU()
		g.passTest("burn-in")
	},
	"disk-smoke-test": func(g gate) { g.passTest("disk") },
	"image-pre-pull":  func(g gate) { g.passTest("pull") },
	"security-agent": func(g gate) {
		healthy := g.runReporter(g.schedule(sidecar))
		g.awaitHeldBy("example.com/SecurityAgentReady", "EndpointNotReady")
		healthy.Store(true)
	},
}

// enforceAll follows the recipes' steps: the agents, each rule as a preview, and then in force.
func enforceAll(t *testing.T) *harness.Env {
	e := harness.New(t, testcluster.Options{Scheduler: true})
	e.RunManager()
	for _, a := range agents {
		a.install(e)
	}
	templates, err := filepath.Glob(testcluster.RepoPath("examples/recipes/*/template.yaml"))
	e.Must(err)
	e.Must(e.AllowTests(t.Context()))
	e.Must(e.ApplyFiles(t.Context(), templates...))
	e.Create(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "nvidia"}, Handler: "nvidia"})
	files, err := filepath.Glob(testcluster.RepoPath("examples/recipes/*/rule.yaml"))
	e.Must(err)
	e.Must(e.ApplyFiles(t.Context(), append(files, testcluster.RepoPath("config/reporter/role.yaml"),
		testcluster.RepoPath("config/reporter/policy.yaml"), testcluster.RepoPath("examples/reporter/sidecar.yaml"))...))
	var rules v1alpha1.NodeReadinessRuleList
	e.Must(e.Client.List(t.Context(), &rules))
	for _, rule := range rules.Items {
		e.Must(harness.Want(stacks[rule.Name] != nil, "no test drives rule %s", rule.Name))
		e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonDryRun)
		e.Update(&rule, func() { rule.Spec.DryRun = false })
	}
	for name := range stacks {
		e.AwaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	}
	return e
}

func join(e *harness.Env, name string, labels map[string]string, taints ...corev1.Taint) machine {
	e.Create(testcluster.NewNode(name, labels, taints...))
	return machine{e, name}
}

// pools has the labels of a node, for the rules that select a pool.
var pools = map[string]map[string]string{
	"nvidia-gpu-operator": {"example.com/pool": "gpu"},
	"gpu-burn-in":         {"example.com/pool": "gpu"},
	"disk-smoke-test":     {"example.com/pool": "storage"},
	"image-pre-pull":      {"example.com/pool": "inference"},
	"nvidia-dra":          {"example.com/pool": "gpu-dra"},
	"karpenter":           {"karpenter.sh/nodepool": "default"},
}

func TestRecipes(t *testing.T) {
	cluster := enforceAll(t)
	// The other rules hold each node too, so no agent can depend on the order of release.
	for name, bringUp := range stacks {
		t.Run(name, func(t *testing.T) {
			e := cluster.For(t)
			g := gate{join(e, name, pools[name]), e.Rule(name)}
			e.AwaitHeld(g.name, g.rule)
			if slices.ContainsFunc(g.rule.Spec.Checks, func(c v1alpha1.Check) bool { return c.Test != nil }) {
				bringUpOthers(g)
			}
			bringUp(g)
			e.AwaitReleased(g.name, g.rule)
		})
	}
	t.Run("a pod lands once all have released its node", func(t *testing.T) { testWorkload(cluster.For(t)) })
	t.Run("cilium holds a rebooted node at once", func(t *testing.T) { testReboot(cluster.For(t)) })
	t.Run("a restart of the detector releases no sick node", func(t *testing.T) { testSickNode(cluster.For(t)) })
	t.Run("registering", func(t *testing.T) { testRegistering(t, cluster) })
	t.Run("ebs-csi leaves Fargate alone", func(t *testing.T) {
		e := cluster.For(t)
		m := join(e, "fargate", map[string]string{"eks.amazonaws.com/compute-type": "fargate"})
		e.AwaitHeld(m.name, e.Rule("cilium")) // One write carries the taints of all rules.
		e.Must(e.IsTainted(m.name, e.Rule("ebs-csi"), false)())
	})
}

// inService returns a node that has passed a recipe's rule.
func inService(e *harness.Env, node, rule string) gate {
	g := gate{join(e, node, nil), e.Rule(rule)}
	g.boot("first")
	e.AwaitHeld(g.name, g.rule)
	stacks[rule](g)
	e.AwaitReleased(g.name, g.rule)
	return g
}

func testReboot(e *harness.Env) {
	g := inService(e, "rebooted", "cilium")
	g.boot("second") // The pod still says Ready, as it did before the reboot.
	g.awaitHeldBy("agent", "the node rebooted")
}

func testSickNode(e *harness.Env) {
	g := inService(e, "sick", "node-problem-detector")
	g.reportProblems(corev1.ConditionTrue)
	g.reportProblems(corev1.ConditionFalse)
	g.awaitHeldBy("quarantine", "KernelDeadlock")
}

// testsLast names the rules in an order in which they can pass: a test waits for the taints of the others.
// It leaves out node-critical, which waits for the agents of other recipes.
func testsLast() []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(stacks)), func(name string) bool {
		return name == "gpu-burn-in" || name == "node-critical"
	})
	return append(names, "gpu-burn-in")
}

// bringUpOthers has all other rules release a node, as a test waits for their taints to go.
func bringUpOthers(g gate) {
	for _, name := range testsLast() {
		other := g.Rule(name)
		if name != g.rule.Name && harness.HasTaint(g.Node(g.name), harness.TaintOf(other)) {
			stacks[name](gate{g.machine, other})
			g.AwaitReleased(g.name, other)
		}
	}
}

func testWorkload(e *harness.Env) {
	m := join(e, "all", map[string]string{"example.com/pool": "gpu", "karpenter.sh/nodepool": "default"})
	e.AwaitHeld(m.name, e.Rule("cilium"))
	// The scheduler has seen the taints once it has placed a pod by a label that came after them.
	node := e.Node(m.name)
	e.Update(node, func() { node.Labels["example.com/held"] = "true" })
	probe := testcluster.NewPod("default", "probe", "", nil)
	probe.Spec.NodeSelector, probe.Spec.Tolerations = map[string]string{"example.com/held": "true"}, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	e.Create(probe)
	e.Eventually("the probe is scheduled", m.isScheduled(probe, true))

	workload := testcluster.NewPod("default", "workload", "", nil)
	m.submit(workload)
	for _, name := range testsLast() {
		if pool := pools[name]["example.com/pool"]; pool == "" || pool == "gpu" {
			e.Must(m.isScheduled(workload, false)())
			stacks[name](gate{m, e.Rule(name)})
			e.AwaitReleased(m.name, e.Rule(name))
		}
	}
	e.Eventually("the workload is scheduled", m.isScheduled(workload, true))
}

func testRegistering(t *testing.T, cluster *harness.Env) {
	for name, tc := range map[string]struct {
		taints setting
		rule   string
	}{
		"karpenter":          {setting{"karpenter/nodepool.yaml", "spec.template.spec.startupTaints"}, "karpenter"},
		"cluster-autoscaler": {setting{"cluster-autoscaler/kubelet.yaml", "registerWithTaints"}, "ebs-csi"},
		"kubeadm":            {setting{"kubeadm/join.yaml", "nodeRegistration.taints"}, "cilium"},
	} {
		t.Run(name, func(t *testing.T) {
			e, taints := cluster.For(t), read[[]corev1.Taint](t, tc.taints)
			g := gate{join(e, name+"-joined", pools[tc.rule], taints...), e.Rule(tc.rule)}
			if event := e.AwaitEvent(g.name, v1alpha1.ReasonTaintAdopted); !strings.Contains(event.Message, "rule '"+tc.rule+"'") {
				t.Fatalf("the taint was adopted by another rule: %s", event.Message)
			}
			stacks[tc.rule](g)
			e.AwaitReleased(g.name, g.rule)

			// Karpenter and EKS's node manager can put the taint back.
			node := e.Node(g.name)
			e.Update(node, func() { node.Spec.Taints = append(node.Spec.Taints, taints...) })
			e.AwaitReleased(g.name, g.rule)
		})
	}
}

func TestWhatAnAgentWaitsForToleratesItsTaint(t *testing.T) {
	for recipe, path := range map[string]string{"cilium": "operator.tolerations", "istio-ambient": "tolerations"} {
		taint := read[corev1.Taint](t, setting{recipe + "/rule.yaml", "spec.taint"})
		if !check.Tolerates(read[[]corev1.Toleration](t, setting{recipe + "/values.yaml", path}), taint) {
			t.Errorf("%s/values.yaml does not tolerate %s", recipe, taint.ToString())
		}
	}
}

func TestTheAutoscalerIsToldOfTheTaint(t *testing.T) {
	flag := read[string](t, setting{"cluster-autoscaler/values.yaml", "extraArgs.startup-taint"})
	for _, taint := range read[[]corev1.Taint](t, setting{"cluster-autoscaler/kubelet.yaml", "registerWithTaints"}) {
		if taint.Key != flag {
			t.Errorf("nodes register with %s, but --startup-taint is %s", taint.Key, flag)
		}
	}
}
