package plugin_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodes"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/status"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/wait"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

var tolerateAll = corev1.Toleration{Operator: corev1.TolerationOpExists}

// stage sets up a cluster with nodes in many states, and waits until the controller has settled it.
//
//	gpu-1 passes both rules   gpu-2 fails agent   gpu-3 fails agent and cni
//	web-1 passes slow, but is settling   web-2 is overdue   cap-1..3 fail, and one is held
func stage(e *harness.Env) {
	e.CreateInService(
		harness.NewNode("gpu-1", "gpu"), harness.NewNode("gpu-2", "gpu"),
		harness.NewNode("gpu-3", "gpu", corev1.Taint{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule}),
		harness.NewNode("web-1", "slow"), harness.NewNode("web-2", "late"),
		harness.NewNode("cap-1", "capped"), harness.NewNode("cap-2", "capped"), harness.NewNode("cap-3", "capped"),
		harness.NewNode("plain", "none"))
	daemonSet := testcluster.NewDaemonSet("kube-system", "cilium", tolerateAll)
	e.Create(daemonSet)
	for _, node := range []string{"gpu-1", "gpu-2"} {
		e.Create(testcluster.NewDaemonPod(daemonSet, node))
		e.Must(e.SetPodReady(e.T.Context(), "kube-system", "cilium-"+node, corev1.ConditionTrue))
	}
	e.SetAgent("gpu-1", corev1.ConditionTrue)
	broken := testcluster.Condition(harness.AgentReady, corev1.ConditionFalse)
	broken.Reason, broken.Message = "DriverMissing", "no such module: nvidia"
	e.Must(e.SetConditions(e.T.Context(), "gpu-2", broken))

	cni, slow, late, capped := harness.NewRule("cni", "gpu"), harness.NewRule("slow", "slow"),
		harness.NewRule("late", "late"), harness.NewRule("capped", "capped")
	cni.Spec.Conditions, cni.Spec.Checks = nil, []v1alpha1.Check{{
		Name: "cilium", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "kube-system", Name: "cilium"},
	}}
	slow.Spec.ReleaseAfter = &metav1.Duration{Duration: time.Hour}
	late.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Millisecond}}
	capped.Spec.MaxHeld = new(intstr.FromInt32(1))
	e.Create(harness.NewRule("agent", "gpu"), cni, slow, late, capped)
	for name, held := range map[string]int32{"agent": 2, "cni": 1, "slow": 1, "late": 1, "capped": 1} {
		e.AwaitStatus(name, "its held nodes", func(s v1alpha1.NodeReadinessRuleStatus) bool {
			return s.Nodes != nil && s.Nodes.Held == held && (name != "late" || s.Nodes.Overdue == 1)
		})
	}
	e.SetAgent("web-1", corev1.ConditionTrue)
}

func TestReading(t *testing.T) {
	e := harness.New(t, testcluster.Options{Scheduler: true})
	lead(e)
	stage(e)
	o := admin(e)
	// The order matters: the later ones change the cluster.
	for _, step := range []struct {
		name string
		test func(operator)
	}{
		{"status", testStatus}, {"nodes", testNodes}, {"explain node", testExplainNode}, {"explain pod", testExplainPod},
		{"explain node reads little", testExplainReadsLittle}, {"few rights", testFewRights}, {"bad usage", testBadUsage},
		{"as a program", testProgram}, {"escapes", testEscapes}, {"watch and wait", testWatchAndWait},
		{"controller down", testControllerDown},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(o.in(t)) })
	}
}

func testStatus(o operator) {
	report := decode[status.Report](o.run(0, "status -o json"))
	equal(o.T, "rules", 5, len(report.Rules))
	for _, rule := range report.Rules {
		want := *o.Rule(rule.Name).Status.Nodes
		if rule.Name == "capped" {
			want.Released -= 2 // They are failing.
		}
		equal(o.T, "the counts for "+rule.Name, want, rule.Nodes)
	}
	o.run(0, "status").says("█ 1 released ░ 2 held", "Overdue: 1 node",
		"1 held: condition example.com/AgentReady: is False",
		"1 held: check cilium: no pod of DaemonSet kube-system/cilium", "█ 0 released ░ 1 held ! 2 failing but not tainted",
		"not tainted: maxHeld (1) is reached", "1 held: the node passes, and must keep passing for 1h").
		omits("doctor")
	o.run(0, "status agent -o wide").says("on gpu-2", "on gpu-3").omits("cni")

	var fromYAML status.Report
	o.Must(yaml.UnmarshalStrict([]byte(o.run(0, "status cni -o yaml").out.String()), &fromYAML))
	equal(o.T, "blocked nodes", []string{"gpu-3"}, fromYAML.Rules[0].Blockers[0].Nodes)
}

func names(report nodes.Report) []string {
	var all []string
	for _, node := range report.Nodes {
		all = append(all, node.Name+"="+string(node.State))
	}
	return all
}

func testNodes(o operator) {
	for flags, want := range map[string][]string{
		"-l pool!=capped": {
			"gpu-1=Released", "gpu-2=Held", "gpu-3=Held", "plain=Unselected", "web-1=Settling", "web-2=Overdue",
		},
		"-l pool!=capped --held": {"gpu-2=Held", "gpu-3=Held", "web-1=Settling", "web-2=Overdue"},
		"--rule cni":             {"gpu-1=Released", "gpu-2=Released", "gpu-3=Held"},
		"--rule cni --held":      {"gpu-3=Held"},
		"-l pool=nothing":        nil,
	} {
		equal(o.T, flags, want, names(decode[nodes.Report](o.run(0, "nodes -o json "+flags))))
	}
	o.run(0, "nodes").says("NAME STATUS HELD-BY FOR REASON", "gpu-3 Held agent,cni", "is False (DriverMissing), want True")
	o.run(0, "nodes -o wide").says("readiness.k8s.io/agent:NoSchedule,readiness.k8s.io/cni:NoSchedule")
	o.run(0, "nodes -l pool=nothing").warns("No nodes found.").omits("NAME")
}

func testExplainNode(o operator) {
	o.run(0, "explain node node/gpu-2").says("Node gpu-2 is held by agent.",
		"FAIL condition example.com/AgentReady wanted True seen False (DriverMissing)",
		"no such module: nvidia", "ok check cilium", "pod cilium-gpu-2 is Ready", "Look at the agent that reports",
		"Not selected by capped, late, slow.")
	o.run(0, "explain node gpu-3").says("held by agent, cni", "Nothing has reported",
		"kubectl get pods -n kube-system --field-selector spec.nodeName=gpu-3",
		"node.kubernetes.io/disk-pressure:NoSchedule the node is short of disk space")
	// Only the controller knows when the timer began, so no time is promised.
	o.run(0, "explain node web-1").says("must keep passing for 1h").omits(time.Now().UTC().Format("2006-"))
	o.run(0, "explain node plain").says("is not selected by any rule")
}

func testExplainPod(o operator) {
	pod := func(name, pool string, change func(*corev1.PodSpec)) explain.PodReport {
		p := testcluster.NewPod("default", name, "", nil)
		p.Spec.NodeSelector = map[string]string{"pool": pool}
		change(&p.Spec)
		o.Create(p)
		o.Eventually("the scheduler has answered", func() error {
			p, err := o.Clientset.CoreV1().Pods("default").Get(o.T.Context(), name, metav1.GetOptions{})
			return harness.Want(err == nil && len(p.Status.Conditions) > 0, "no condition yet (%v)", err)
		})
		o.run(0, "explain pod "+name)
		return decode[explain.PodReport](o.run(0, "explain pod -o json "+name))
	}
	others := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"gpu-1"}},
	}}
	notOnFirst := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{others},
		},
	}}
	blocked := pod("blocked", "gpu", func(s *corev1.PodSpec) { s.Affinity = notOnFirst })
	var causes []string
	for _, cause := range blocked.Causes {
		causes = append(causes, cause.Toleration.Key+" "+cause.Rule+" "+strings.Join(cause.Nodes, ","))
	}
	equal(o.T, "answer", explain.AnswerTaints, blocked.Answer)
	equal(o.T, "causes", []string{
		"readiness.k8s.io/agent agent gpu-2", "node.kubernetes.io/disk-pressure  gpu-3",
		"readiness.k8s.io/agent agent gpu-3", "readiness.k8s.io/cni cni gpu-3",
	}, causes)

	for name, tc := range map[string]struct {
		pool   string
		change func(*corev1.PodSpec)
		want   explain.Answer
	}{
		// The real scheduler shows that the suggested toleration is enough.
		"tolerant": {"gpu", func(s *corev1.PodSpec) {
			s.Affinity, s.Tolerations = notOnFirst, []corev1.Toleration{blocked.Causes[0].Toleration}
		}, explain.AnswerScheduled},
		"nowhere": {"mars", func(*corev1.PodSpec) {}, explain.AnswerNoMatch},
		"gated": {
			"gpu", func(s *corev1.PodSpec) { s.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} },
			explain.AnswerGated,
		},
		"hungry": {"gpu", func(s *corev1.PodSpec) {
			s.Containers[0].Resources.Requests = corev1.ResourceList{
				corev1.ResourceCPU: o.Node("gpu-1").Status.Allocatable[corev1.ResourcePods],
			}
		}, explain.AnswerOther},
	} {
		equal(o.T, name, tc.want, pod(name, tc.pool, tc.change).Answer)
	}
	o.run(0, "explain pod hungry").says("Taints are not the only cause", "Insufficient cpu")
	o.run(0, "explain pod cilium-gpu-1 -n kube-system").says("Taints are not the cause: the pod is on node gpu-1")
	o.run(0, "explain pod kube-system/cilium-gpu-1").says("Pod kube-system/cilium-gpu-1")
	draining := harness.NewNode("draining", "none", corev1.Taint{Key: "example.com/drain", Effect: corev1.TaintEffectNoExecute})
	o.Create(draining, testcluster.NewPod("default", "evicted", draining.Name, nil))
	o.run(0, "explain pod pod/evicted").says("does not tolerate its taint example.com/drain:NoExecute")
	o.DeleteAndWait(draining)
}

func testExplainReadsLittle(o operator) {
	var requests []string
	o.through(func(r *http.Request) {
		requests = append(requests, r.URL.Path+" "+r.URL.Query().Get("fieldSelector"))
	}).run(0, "explain node gpu-3")
	equal(o.T, "requests", []string{
		"/api/v1/nodes/gpu-3 ", "/apis/readiness.node.x-k8s.io/v1alpha1/nodereadinessrules ",
		"/apis/apps/v1/namespaces/kube-system/daemonsets metadata.name=cilium",
		"/api/v1/namespaces/kube-system/pods spec.nodeName=gpu-3",
	}, requests)
}

func testFewRights(o operator) {
	reader := o.reading("reader", v1alpha1.Resource, "nodes")
	reader.run(0, "status cni").says("0 released ░ 1 held ? 2 unknown", "on gpu-1, gpu-2").omits("Problem").
		warns("could not read what rule cni checks", "forbidden")
	reader.run(0, "nodes --held").says("gpu-3 Held agent,cni").warns("could not read")
	reader.run(0, "nodes --rule cni").says("gpu-1 Unknown - - not tainted, but this command could not read")
	reader.run(0, "explain node gpu-3").says("?? check cilium").warns("could not read")
	equal(o.T, "notices about a node that the hidden check is not for", "", reader.run(0, "explain node web-2").errOut.String())
	reader.run(0, "explain node gpu-1").says("it is unknown whether it passes cni", "agent: released")
	reader.run(0, "wait gpu-1").says("1 node unknown").omits("released").warns("could not read")
	reader.run(2, "wait gpu-1 --passing --timeout 0").says("gpu-1 Unknown").warns("0 of 1 node released")
	waited := decode[wait.Report](reader.run(0, "wait gpu-1 -o json"))
	equal(o.T, "released and unknown nodes", []int{0, 1}, []int{len(waited.Released), len(waited.Unknown)})
	equal(o.T, "released nodes", 0, decode[status.Report](reader.run(0, "status cni -o json")).Rules[0].Nodes.Released)
	reader.run(2, "doctor").says("FAIL conditions", "skip crd", "skip leader", "skip agents", "ok taints")
	reader.run(1, "release gpu-2 --for 1m").says("node/gpu-2 failed", "forbidden").omits("Bypassed until")
	reader.run(1, "cleanup --yes").warns("cannot tell whether a controller is running")

	o.reading("rules-only", v1alpha1.Resource).run(0, "status agent").says("0 released ░ 2 held ? 1 unknown").
		warns("counts that the controller last reported")
	nodesOnly := o.reading("nodes-only", "nodes", "pods")
	nodesOnly.run(0, "explain node gpu-2").says("it belongs to rule agent").omits("deleted").warns("could not see the rules")
	nodesOnly.run(0, "explain node gpu-1 -o json").says(`"status": "Unknown"`)
	nodesOnly.run(0, "explain pod blocked").says("it belongs to rule agent").omits("deleted")
	o.reading("pods-only", "pods").run(0, "explain pod blocked").says("untolerated taint").warns("could not see the nodes")
}

func testBadUsage(o operator) {
	for line, want := range map[string]string{
		"status agnet":                    `rule "agnet" not found: the cluster has agent, capped`,
		"status -o xml":                   "use json, yaml or wide",
		"nodes -l a=(":                    "--selector does not parse",
		"nodes --rule none":               "not found",
		"explain gpu-1":                   "explain node NAME",
		"explain node":                    "name one node",
		"explain node none":               `"none" not found`,
		"explain pod none":                "in namespace default",
		"wait --rule none":                "not found",
		"wait --timeout -1s":              "must not be negative",
		"release --for 1m":                "name the nodes",
		"release gpu-2":                   "--for 30m",
		"release gpu-2 --rule a --for 1m": "not both",
		"release gpu-2 typo --for 1m":     `"typo" not found`,
		"cleanup -o json":                 "add --yes or --dry-run",
		"plan rule.yaml":                  "with -f",
		"plan -f none.yaml":               "none.yaml: no such file",
		"stats":                           "Did you mean this? status",
	} {
		equal(o.T, "the output of "+line, "", o.run(1, line).warns(want).out.String())
	}
	equal(o.T, "bypass after a refused release", "", o.Node("gpu-2").Annotations[v1alpha1.BypassAnnotation])
}

func testProgram(o operator) {
	binary := harness.Binary(o.T, "kubectl-readiness")
	completer := filepath.Join(o.T.TempDir(), "kubectl_complete-readiness")
	o.Must(os.Symlink(binary, completer))
	run := func(program string, args ...string) (string, int) {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+o.Kubeconfig)
		out, _ := cmd.Output() // The exit code says enough.
		return words(string(out)), cmd.ProcessState.ExitCode()
	}
	for line, want := range map[string]string{
		"explain node gp": "gpu-1 gpu-2 gpu-3 :4", "wait gpu-1 gp": "gpu-2 gpu-3 :4", "status c": "capped cni :4",
		"release --rule s": "slow :4", "explain pod -n kube-system c": "cilium-gpu-1 cilium-gpu-2 :4",
	} {
		got, _ := run(completer, strings.Fields(line)...)
		equal(o.T, "completions of "+line, want, got)
	}
	_, code := run(binary, "wait", "gpu-2", "--timeout", "0")
	equal(o.T, "exit code", 2, code)
}

func testEscapes(o operator) {
	const escapes = "\x1b[2J\u009b31m\u202e\r\a"
	hostile := testcluster.Condition("odd"+escapes, corev1.ConditionFalse)
	hostile.Reason, hostile.Message = "R"+escapes, "M"+escapes
	rule := harness.NewRule("odd", "none")
	rule.Spec.Conditions[0].Type, rule.Annotations = string(hostile.Type), map[string]string{v1alpha1.BypassAnnotation: escapes}
	o.Must(o.SetConditions(o.T.Context(), "plain", hostile))
	o.Create(rule)
	o.AwaitHeld("plain", rule)
	for line, code := range map[string]int{
		"status": 0, "nodes": 0, "explain node plain": 0, "doctor": 2, "wait plain --timeout 0": 2,
	} {
		for _, format := range []string{"", " -o wide", " -o json", " -o yaml"} {
			result := o.run(code, line+format).says("odd")
			all := result.out.String() + result.errOut.String()
			if strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				o.T.Errorf("%s printed a control character: %q", line+format, all)
			}
		}
	}
	o.DeleteAndWait(rule)
}

func testWatchAndWait(o operator) {
	o.run(0, "wait gpu-1").says("1 node released: gpu-1")
	o.run(0, "wait gpu-2 --rule cni")
	o.run(2, "wait --rule agent --timeout 0").says("gpu-2 Held", "gpu-3 Held").warns("1 of 3 nodes released")
	o.run(2, "wait gpu-9 --timeout 2s").says("gpu-9 NotSelected the node does not exist").warns("timed out after 2s")

	watch, stream, waiting := o.start("status cni --watch"), o.start("status agent -w -o json"), o.start("wait gpu-2 gpu-4")
	watch.awaits(&watch.out, "2 released ░ 1 held")
	stream.awaits(&stream.out, `"held": 2`)
	waiting.awaits(&waiting.errOut, "0 of 2 nodes released")
	o.SetAgent("gpu-2", corev1.ConditionTrue)
	stream.awaits(&stream.out, `"held": 1`)
	waiting.awaits(&waiting.errOut, "1 of 2 nodes released; gpu-4 is not selected: the node does not exist")

	o.Create(harness.NewNode("gpu-4", "gpu"))
	watch.awaits(&watch.out, "2 released ░ 2 held")
	o.SetAgent("gpu-4", corev1.ConditionTrue)
	waiting.awaits(&waiting.errOut, "gpu-4 is held: check cilium")
	daemonSet, err := o.Clientset.AppsV1().DaemonSets("kube-system").Get(o.T.Context(), "cilium", metav1.GetOptions{})
	o.Must(err)
	o.Create(testcluster.NewDaemonPod(daemonSet, "gpu-4"))
	o.Must(o.SetPodReady(o.T.Context(), "kube-system", "cilium-gpu-4", corev1.ConditionTrue))
	waiting.exits(0).says("2 nodes released")
	equal(o.T, "taints once wait has ended", nil, o.Node("gpu-4").Spec.Taints)
}

func testControllerDown(o operator) {
	spared := slices.DeleteFunc([]string{"cap-1", "cap-2", "cap-3"}, func(node string) bool {
		return len(o.Node(node).Spec.Taints) > 0
	})
	o.run(0, "wait --timeout 0 "+spared[0])
	for _, node := range o.Pool("capped") {
		o.SetAgent(node.Name, corev1.ConditionTrue)
	}
	o.AwaitStatus("capped", "no held node", func(s v1alpha1.NodeReadinessRuleStatus) bool { return s.Nodes.Held == 0 })
	o.Manager.Kill()
	o.SetAgent(spared[0], corev1.ConditionFalse)
	o.run(2, "wait --timeout 0 "+spared[0]).says("not tainted until the controller finds that maxHeld (1) allows it")
	o.SetAgent("gpu-1", corev1.ConditionFalse)
	o.SetAgent("web-2", corev1.ConditionTrue)
	o.run(0, "nodes").says("gpu-1 Failing -", "web-2 Held late")
	o.run(0, "status").says("has not added the taint yet on gpu-1", "has not removed the taint yet", "kubectl readiness doctor")
	o.run(0, "explain node web-2").says("held by late", "has not removed the taint yet")
	o.run(2, "wait gpu-1 web-2 --timeout 0").warns("0 of 2 nodes released")

	waiting := o.start("wait web-2")
	waiting.awaits(&waiting.errOut, "has not removed the taint yet")
	o.APIServer().Kill()
	waiting.awaits(&waiting.errOut, "trying again")
	o.run(1, "status").warns("connection refused")
	o.run(1, "wait web-2").warns("connection refused")
	o.Must(o.StartAPIServer(o.T.Context()))
	o.run(0, "release web-2 --for 1h")
	waiting.exits(0)
}
