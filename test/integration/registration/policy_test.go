package registration_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

var foreign = corev1.Taint{Key: "example.com/dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule}

// No controller runs, so each taint here is the policy's. The last two cases drop the CRD's schema.
func TestPolicy(t *testing.T) {
	t.Parallel()
	e := withPolicy(t, nodePolicy)
	for _, tc := range []struct {
		name string
		run  func(*harness.Env)
	}{
		{"taints and records a new node for each rule that selects it", taintsAndRecords},
		{"never doubles a taint", neverDoubles},
		{"skips dry-run and deleting rules", skipsIdleRules},
		{"works for a kubelet under NodeRestriction", worksForKubelet},
		{"honours a bypass until it ends", honoursBypass},
		{"honours completion markers", honoursMarkers},
		{"admits a node whatever annotations it brings", admitsAnyAnnotations},
		{"sees a label that a webhook adds", seesLaterLabel},
		{"skips invalid rules", skipsInvalidRules},
		{"selects as the controller does", selectsAsController},
	} {
		t.Run(tc.name, func(t *testing.T) { tc.run(e.For(t)) })
	}
}

func taintsAndRecords(e *harness.Env) {
	plain := harness.NewRule("plain", "a")
	startup, status := harness.NewRule("startup", "a"), harness.NewRule("status", "a")
	startup.Spec.Taint = v1alpha1.Taint{
		Key: v1alpha1.AutoscalerStartupTaintPrefix + "a", Value: "pending", Effect: corev1.TaintEffectNoExecute,
	}
	startup.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	status.Spec.Taint = v1alpha1.Taint{
		Key: v1alpha1.AutoscalerStatusTaintPrefix + "a", Effect: corev1.TaintEffectPreferNoSchedule,
	}
	store(e, plain, startup, status)
	all := []corev1.Taint{harness.TaintOf(plain), harness.TaintOf(startup), harness.TaintOf(status)}

	node := harness.NewNode("a", "a")
	e.Create(node)
	wantTaints(e, node, all...)
	recorded, err := record.Read(node)
	e.Must(err)
	for _, rule := range []*harness.Rule{plain, startup, status} {
		want := record.Entry{Phase: record.PhaseNew, Taint: record.IDOf(harness.TaintOf(rule))}
		e.Must(harness.Want(len(recorded.Rules) == 3 && reflect.DeepEqual(recorded.Rules[record.KeyOf(rule.Name, rule.UID)], want),
			"the record is %+v, want %+v in it", recorded, want))
	}
	wantTaints(e, admit(e, harness.NewNode("tainted", "a", foreign)), append(all, foreign)...)
	wantTaints(e, admit(e, harness.NewNode("other", "other")))
	wantTaints(e, admit(e, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bare"}}))

	applied, err := e.Clientset.CoreV1().Nodes().Apply(e.T.Context(),
		corev1apply.Node("applied").WithLabels(map[string]string{"pool": "a"}),
		metav1.ApplyOptions{FieldManager: "test"})
	e.Must(err)
	wantTaints(e, applied, all...)

	// An update is left alone, or no node could be released.
	e.Update(node, func() { node.Spec.Taints = nil })
	wantTaints(e, node)
}

func neverDoubles(e *harness.Env) {
	first, second := harness.NewRule("shared", "shared"), harness.NewRule("shared-too", "shared")
	evicting := harness.NewRule("shared-key", "shared")
	second.Spec.Taint = first.Spec.Taint
	evicting.Spec.Taint.Key, evicting.Spec.Taint.Effect = first.Spec.Taint.Key, corev1.TaintEffectNoExecute
	store(e, first, second, evicting)
	wantTaints(e, admit(e, harness.NewNode("shared", "shared")), harness.TaintOf(first), harness.TaintOf(evicting))

	brought := harness.TaintOf(first)
	brought.Value = "from-the-kubelet"
	wantTaints(e, admit(e, harness.NewNode("shared", "shared", brought)), brought, harness.TaintOf(evicting))
}

func skipsIdleRules(e *harness.Env) {
	dry, deleting := harness.NewRule("dry", "idle"), harness.NewRule("deleting", "idle")
	dry.Spec.DryRun, deleting.Finalizers = true, []string{v1alpha1.Finalizer}
	store(e, dry, deleting)
	wantTaints(e, admit(e, harness.NewNode("idle", "idle")), harness.TaintOf(deleting))

	e.Must(e.Client.Delete(e.T.Context(), deleting))
	e.Update(dry, func() { dry.Spec.DryRun = false })
	store(e)
	wantTaints(e, admit(e, harness.NewNode("idle", "idle")), harness.TaintOf(dry))
}

func worksForKubelet(e *harness.Env) {
	rule := harness.NewRule("kubelet", "kubelet")
	store(e, rule)
	config := rest.CopyConfig(e.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:kubelet", Groups: []string{"system:nodes"}}
	kubelet, err := kubernetes.NewForConfig(config)
	e.Must(err)
	node, err := kubelet.CoreV1().Nodes().
		Create(e.T.Context(), harness.NewNode("kubelet", "kubelet", foreign), metav1.CreateOptions{})
	e.Must(err)
	wantTaints(e, node, foreign, harness.TaintOf(rule))

	node.Spec.Taints = nil
	_, err = kubelet.CoreV1().Nodes().Update(e.T.Context(), node, metav1.UpdateOptions{})
	e.Must(harness.Want(strings.Contains(fmt.Sprint(err), "not allowed to modify taints"),
		"NodeRestriction is not in force: the update gave %v", err))
}

func honoursBypass(e *harness.Env) {
	plain := harness.NewRule("bypass", "bypass")
	store(e, plain)
	soon, lately := time.Now().Add(30*time.Minute), time.Now().Add(-time.Minute)
	for i, tc := range []struct {
		until    string
		bypassed bool
	}{
		{soon.UTC().Format(time.RFC3339), true},
		{soon.In(time.FixedZone("", -7*3600)).Format(time.RFC3339Nano), true},
		{" 2999-01-31T15:04:05Z\n", true},
		{"9999-12-31T23:59:59Z", true},
		{lately.UTC().Format(time.RFC3339), false},
		{lately.In(time.FixedZone("", 7*3600)).Format(time.RFC3339), false},
		{"0000-01-01T00:00:00Z", false},
		{"2999-02-30T00:00:00Z", false},
		{"2999-01-31T25:00:00Z", false},
		{"2999-01-31t15:04:05z", false},
		{"2999-01-31", false},
		{"tomorrow", false},
		{"", false},
	} {
		annotations := map[string]string{v1alpha1.BypassAnnotation: tc.until}
		name := fmt.Sprint("bypass-", i)
		rule, node := harness.NewRule(name, name), harness.NewNode(name, "bypass")
		rule.Annotations, node.Annotations = annotations, annotations
		store(e, rule)
		byRule := len(admit(e, harness.NewNode(name, name)).Spec.Taints) == 0
		byNode := len(admit(e, node).Spec.Taints) == 0
		if byRule != tc.bypassed || byNode != tc.bypassed {
			e.T.Errorf("%q bypasses on a rule: %t, and on a node: %t, want %t", tc.until, byRule, byNode, tc.bypassed)
		}
	}

	e.Update(plain, func() {
		plain.Annotations = map[string]string{
			v1alpha1.BypassAnnotation: time.Now().Add(time.Second).Format(time.RFC3339),
		}
	})
	store(e)
	e.Eventually("the bypass ends by itself", func() error {
		return harness.Want(harness.HasTaint(admit(e, harness.NewNode("bypass", "bypass")), harness.TaintOf(plain)),
			"a new node is not tainted")
	})
}

func honoursMarkers(e *harness.Env) {
	bootstrap, continuous := harness.NewRule("marked", "marked"), harness.NewRule("marked-continuous", "marked")
	bootstrap.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	store(e, bootstrap, continuous)
	for _, id := range []string{string(bootstrap.UID), bootstrap.Name, continuous.Name} {
		node := harness.NewNode("marked", "marked")
		node.Annotations = map[string]string{v1alpha1.CompletionMarkerPrefix + id: "{}"}
		want := []corev1.Taint{harness.TaintOf(continuous)}
		if id == continuous.Name {
			want = append(want, harness.TaintOf(bootstrap))
		}
		wantTaints(e, admit(e, node), want...)
	}
}

func admitsAnyAnnotations(e *harness.Env) {
	rule := harness.NewRule("annotated", "annotated")
	store(e, rule)
	const limit, key = 256 << 10, "example.com/note"
	for name, tc := range map[string]struct {
		key, value string
		entries    int // Zero says that the annotations stay as they are.
	}{
		"another annotation":     {key, "text", 1},
		"no room for the record": {key, strings.Repeat("é", (limit-len(key))/2), 0},
		"an empty record":        {v1alpha1.RecordAnnotation, `{"version":2,"rules":{},"failedTests":["a/b"]}`, 1},
		"another rule's record": {
			v1alpha1.RecordAnnotation, `{"version":2,"rules":{"other/1":"serving"}}`, 2,
		},
		"this rule's record": {
			v1alpha1.RecordAnnotation,
			`{"version":2,"rules":{"` + string(record.KeyOf(rule.Name, rule.UID)) + `":"serving"}}`, 0,
		},
		"a record of other form":  {v1alpha1.RecordAnnotation, `{"version":1,"rules":{}}`, 0},
		"a record that is no use": {v1alpha1.RecordAnnotation, "", 0},
	} {
		node := harness.NewNode("annotated", "annotated")
		node.Annotations = map[string]string{tc.key: tc.value}
		node = admit(e, node)
		wantTaints(e, node, harness.TaintOf(rule))
		recorded, err := record.Read(node)
		kept := len(node.Annotations) == 1 && node.Annotations[tc.key] == tc.value
		if tc.entries == 0 && !kept || tc.entries > 0 && (len(recorded.Rules) != tc.entries || !recorded.Rules[record.KeyOf(rule.Name, rule.UID)].Holds()) {
			e.T.Errorf("with %s, the record is %+v (%v), want %d entries", name, recorded, err, tc.entries)
		}
	}
}
