package plugin_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cleanup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func noSchedule(key string) corev1.Taint {
	return corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}
}

func (o operator) taints(node string) string {
	o.T.Helper()
	var keys []string
	for _, taint := range o.Node(node).Spec.Taints {
		keys = append(keys, strings.TrimPrefix(taint.Key, v1alpha1.TaintPrefix))
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func (o operator) versions() map[string]string {
	o.T.Helper()
	list, err := o.Clientset.CoreV1().Nodes().List(o.T.Context(), metav1.ListOptions{})
	o.Must(err)
	versions := map[string]string{}
	for _, node := range list.Items {
		versions[node.Name] = node.ResourceVersion
	}
	return versions
}

// stageIncident has rules one and boot hold pool a, twin-1 and twin-2 share a taint on
// pool b, and dry and gone hold pool c.
func stageIncident(e *harness.Env) {
	e.CreateInService(harness.NewNode("a-1", "a", noSchedule("example.com/theirs")), harness.NewNode("a-2", "a"),
		harness.NewNode("a-3", "a"), harness.NewNode("a-4", "a"), harness.NewNode("b-1", "b"),
		harness.NewNode("c-1", "c"), harness.NewNode("stray", "none", noSchedule("readiness.k8s.io/stray")))
	e.SetAgent("a-4", corev1.ConditionTrue)
	boot, twin1, twin2, dry := harness.NewRule("boot", "a"), harness.NewRule("twin-1", "b"),
		harness.NewRule("twin-2", "b"), harness.NewRule("dry", "c")
	boot.Spec.EnforcementMode, twin2.Spec.Taint = v1alpha1.EnforcementModeBootstrapOnly, twin1.Spec.Taint
	twin1.Spec.Deadline, dry.Finalizers = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Millisecond}},
		[]string{"example.com/theirs"}
	e.Create(harness.NewRule("one", "a"), boot, twin1, twin2, dry, harness.NewRule("gone", "c"))
	for name, held := range map[string]int32{"one": 3, "boot": 3, "twin-1": 1, "twin-2": 1, "dry": 1, "gone": 1} {
		e.AwaitStatus(name, "its held nodes", func(s v1alpha1.NodeReadinessRuleStatus) bool {
			return s.Nodes != nil && s.Nodes.Held == held
		})
	}
}

func TestWriting(t *testing.T) {
	e := harness.New(t, testcluster.Options{})
	lead(e)
	stageIncident(e)
	o := admin(e)
	o.run(1, "cleanup --yes").warns("a controller is running")
	o.clock = skewed(time.Hour)
	o.run(1, "cleanup --yes").warns("a controller is running")

	o = admin(e)
	e.Manager.Kill()
	expireLease(e)
	dry, gone := e.Rule("dry"), e.Rule("gone")
	e.Update(dry, func() { dry.Spec.DryRun = true })
	e.Update(gone, func() { gone.Finalizers = nil })
	e.DeleteAndWait(gone)
	for _, step := range []struct {
		name string
		test func(operator)
	}{
		{"release a node", testReleaseNode}, {"release a rule", testReleaseRule}, {"release a shared taint", testReleaseShared},
		{"release several rules, and by label", testReleaseSeveral},
		{"the controller resumes", testResume}, {"cleanup", testCleanup}, {"cleanup without the CRD", testCleanupWithoutCRD},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(o.in(t)) })
	}
}

func testReleaseNode(o operator) {
	raced := false
	racing := o.through(func(r *http.Request) {
		if r.Method == http.MethodPatch && !raced {
			node := o.Node("a-1")
			o.Update(node, func() { node.Spec.Taints = append(node.Spec.Taints, noSchedule("example.com/late")) })
			raced = true
		}
	})
	racing.clock = skewed(-24 * time.Hour)
	racing.run(0, "release a-1 --for 1h").says("node/a-1 removed", "Bypassed until")
	equal(o.T, "taints, with one added between the read and the write", "example.com/late example.com/theirs", o.taints("a-1"))
	if left := time.Until(bypass.Parse(o.Node("a-1").Annotations).Until); left < 55*time.Minute || left > 61*time.Minute {
		o.T.Errorf("the bypass has %s left by the cluster's clock, want an hour", left)
	}

	o.run(2, "release c-1 stray --for 1h").says(
		"node/c-1 removed readiness.k8s.io/dry:NoSchedule, readiness.k8s.io/gone:NoSchedule",
		"node/stray keeps", "no rule manages it", "Not released: 1 of 2 nodes").omits("ypassed until")
	equal(o.T, "taints", []string{"", "stray"}, []string{o.taints("c-1"), o.taints("stray")})

	before := o.Node("a-4")
	o.run(0, "release a-4 --for 1h").says("had no readiness taint")
	after := o.Node("a-4")
	delete(after.Annotations, v1alpha1.BypassAnnotation)
	delete(after.Annotations, v1alpha1.BypassNoteAnnotation)
	equal(o.T, "the other annotations of a node that was not held", before.Annotations, after.Annotations)
}

func testReleaseRule(o operator) {
	// A controller would now lift boot's taint from a-2 and mark it, and taint a-5. Neither was asked for.
	o.SetAgent("a-2", corev1.ConditionTrue)
	o.Create(harness.NewNode("a-5", "a"))
	before, boot := o.versions(), record.KeyOf("boot", o.Rule("boot").UID)
	held, err := record.Read(o.Node("a-2"))
	o.Must(err)

	o.run(0, "release --rule one --for 1h").says("node/a-2 removed readiness.k8s.io/one:NoSchedule", "Rule one is bypassed until")
	equal(o.T, "taints", []string{"boot", "boot", ""}, []string{o.taints("a-2"), o.taints("a-3"), o.taints("a-5")})
	recorded, err := record.Read(o.Node("a-2"))
	o.Must(err)
	equal(o.T, "record", record.Entries{boot: held.Rules[boot]}, recorded.Rules)
	equal(o.T, "annotations", []string{v1alpha1.BypassNoteAnnotation, v1alpha1.RecordAnnotation},
		slices.Sorted(maps.Keys(o.Node("a-2").Annotations)))
	after := o.versions()
	before["a-2"], before["a-3"] = after["a-2"], after["a-3"]
	equal(o.T, "versions of the other nodes", before, after)
}

func testReleaseShared(o operator) {
	o.run(2, "release --rule twin-1 --for 1h").says("rule twin-2 has it too").omits("ypassed until")
	equal(o.T, "taints", "twin-1", o.taints("b-1"))
	o.run(0, "release --rule twin-2 --for 1h")
	equal(o.T, "taints", "", o.taints("b-1"))
	equal(o.T, "overdue label", "", o.Node("b-1").Labels[v1alpha1.OverdueLabel])
}

func testResume(o operator) {
	o.RunManager()
	o.AwaitCondition("one", v1alpha1.ConditionBypassed, metav1.ConditionTrue, v1alpha1.ReasonBypassed)
	o.AwaitHeld("a-5", o.Rule("boot"))
	equal(o.T, "taints under a live controller", []string{"example.com/late example.com/theirs", "boot"},
		[]string{o.taints("a-1"), o.taints("a-3")})
	o.run(0, "release a-1 --for 1s")
	o.AwaitHeld("a-1", o.Rule("boot"))
}

func testCleanup(o operator) {
	pod := testcluster.NewPod("default", "unelected", "a-1", map[string]string{"component": v1alpha1.ControllerName})
	o.Create(pod)
	o.Must(o.SetPodReady(o.T.Context(), "default", pod.Name, corev1.ConditionTrue))
	o.run(1, "cleanup --yes").warns("pod default/unelected is Ready")
	o.Must(o.SetPodReady(o.T.Context(), "default", pod.Name, corev1.ConditionFalse))

	boot, garbled := o.Rule("boot"), o.Node("b-1")
	o.Must(o.Client.Delete(o.T.Context(), boot))
	o.Update(garbled, func() { garbled.Annotations = map[string]string{v1alpha1.RecordAnnotation: "{"} })
	before := o.versions()
	report := decode[cleanup.Report](o.run(0, "cleanup --dry-run -o json"))
	equal(o.T, "nodes that lose boot's taint", []string{"a-1", "a-3", "a-5"}, report.Lift["readiness.k8s.io/boot:NoSchedule"])
	o.typing("n\n").run(2, "cleanup").says("Cleanup will:").warns("Go ahead?")
	o.run(1, "cleanup").warns("pass --yes")
	equal(o.T, "versions after a dry run and two refusals", before, o.versions())

	o.through(func(r *http.Request) {
		if r.URL.Path == "/api/v1/nodes/a-3" {
			r.Header.Set("Impersonate-User", "no-rights")
		}
	}).run(1, "cleanup --yes").warns("could not clean 1 of", "the finalizers stay")
	equal(o.T, "finalizers while a node is not clean", []string{v1alpha1.Finalizer}, o.Rule("boot").Finalizers)

	// A node registers while the question is open.
	late, leaseLists := harness.NewNode("late", "a", harness.TaintOf(boot)), 0
	before[late.Name] = ""
	o.through(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/leases") {
			if leaseLists++; leaseLists == 2 {
				o.Create(late)
			}
		}
	}).typing("y\n").run(0, "cleanup").says("leave readiness.k8s.io/stray:NoSchedule", "Cleaned").
		warns("new nodes may still register")
	for node := range before {
		want := map[string]string{"a-1": "example.com/late example.com/theirs", "stray": "stray"}[node]
		equal(o.T, "taints of "+node, want, o.taints(node))
		annotations := o.Node(node).Annotations
		delete(annotations, v1alpha1.BypassAnnotation)
		equal(o.T, "annotations of "+node, nil, annotations)
	}
	var rules v1alpha1.NodeReadinessRuleList
	o.Must(o.Client.List(o.T.Context(), &rules))
	finalizers := map[string][]string{}
	for _, rule := range rules.Items {
		finalizers[rule.Name] = rule.Finalizers
	}
	equal(o.T, "rules and their finalizers",
		map[string][]string{"one": nil, "twin-1": nil, "twin-2": nil, "dry": {"example.com/theirs"}}, finalizers)
	o.run(0, "cleanup").says("nothing to clean up")
}

func testCleanupWithoutCRD(o operator) {
	manager, last := o.RunManager(), harness.NewRule("last", "b")
	o.Create(last)
	o.AwaitHeld("b-1", last)
	manager.Kill()
	var rules v1alpha1.NodeReadinessRuleList
	o.Must(o.Client.List(o.T.Context(), &rules))
	for _, rule := range rules.Items {
		o.Update(&rule, func() { rule.Finalizers = nil })
	}
	o.DeleteAndWait(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.CRDName}})
	report := decode[cleanup.Report](o.run(0, "cleanup --yes -o json"))
	equal(o.T, "done", true, report.Done)
	equal(o.T, "taints", []string{"", "stray"}, []string{o.taints("b-1"), o.taints("stray")})
}
