package nodetests_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestSchemaRefusesBadTests(t *testing.T) {
	e := shared(t)
	for words, change := range map[string]func(*harness.Rule){
		"blocks pods":            func(r *harness.Rule) { r.Spec.Taint.Effect = corev1.TaintEffectPreferNoSchedule },
		"positive duration":      func(r *harness.Rule) { testOf(r).Timeout = span(0) },
		"test.retries":           func(r *harness.Rule) { testOf(r).Retries = new(int32(-1)) },
		"test.waitFor":           func(r *harness.Rule) { testOf(r).WaitFor = "Lunch" },
		"test.maxConcurrent":     func(r *harness.Rule) { testOf(r).MaxConcurrent = new(int32(0)) },
		"name of a namespace":    func(r *harness.Rule) { testOf(r).Namespace = "" },
		"such as gpu-burn":       func(r *harness.Rule) { testOf(r).PodTemplate = "a/b" },
		"needs a limit":          measuring(v1alpha1.Measurement{Name: "tflops"}),
		"no unit":                measuring(v1alpha1.Measurement{Name: "tflops", Min: "500 TF"}),
		"decimal point":          measuring(v1alpha1.Measurement{Name: "tflops", Max: "1,5"}),
		"must be a percentage":   measuring(v1alpha1.Measurement{Name: "tflops", MaxBelowPeers: "10"}),
		"not be above max":       measuring(v1alpha1.Measurement{Name: "tflops", Min: "1e3", Max: "999.5"}),
		"starting with a letter": measuring(v1alpha1.Measurement{Name: "a=b", Min: "1"}),
		"compared with peers": func(r *harness.Rule) {
			measuring(v1alpha1.Measurement{Name: "gbps", MaxBelowPeers: "5%"})(r)
			testOf(r).Pair = &v1alpha1.Pair{}
		},
		"cannot be used with pair": func(r *harness.Rule) {
			testOf(r).Pair = &v1alpha1.Pair{}
			testOf(r).Retest = &v1alpha1.Retest{Every: span(time.Hour)}
		},
		"retest needs enforcementMode": func(r *harness.Rule) {
			r.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
			testOf(r).Retest = &v1alpha1.Retest{OnRecovery: true}
		},
		"test.peerLabels": func(r *harness.Rule) { testOf(r).PeerLabels = v1alpha1.LabelKeys{"a b"} },
		"exactly one of":  func(r *harness.Rule) { r.Spec.Checks[0].Expression = "true" },
	} {
		rule := harness.NewTestRule("refused")
		change(rule)
		if err := e.Client.Create(t.Context(), rule, client.DryRunAll); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want an error with %q, and got %v", words, err)
		}
	}
}

func TestMissingTemplateTaintsNoNodeInService(t *testing.T) {
	e := shared(t)
	rule, serving := harness.NewTestRule("missing"), harness.NewNode("missing-serving", "missing")
	e.CreateInService(serving)
	e.Create(rule, harness.NewNode("missing", rule.Name))
	awaitProblem(e, rule, v1alpha1.ReasonPodTemplateNotFound, "PodTemplate node-tests/missing does not exist")
	awaitUnmet(e, rule, "missing", "unknown, because PodTemplate node-tests/missing does not exist")
	annotate(e, serving.Name, v1alpha1.RecheckAnnotation, rule.Name)
	e.Eventually("a run is due", func() error {
		return harness.Want(entryOf(e, serving.Name, rule).Attempt == 1, "none is")
	})
	e.Must(e.IsTainted(serving.Name, rule, false)())

	e.Create(testcluster.NewPodTemplate(rule.Name))
	passAtOnce(e, "missing", rule)
	passAtOnce(e, serving.Name, rule)
}

func TestNoRoleMeansNoPod(t *testing.T) {
	e := shared(t)
	rule, template := harness.NewTestRule("no-role"), testcluster.NewPodTemplate("no-role")
	testOf(rule).Namespace, template.Namespace = "default", "default"
	e.Create(template, rule, harness.NewNode(rule.Name, rule.Name))
	awaitProblem(e, rule, v1alpha1.ReasonWatchForbidden, "Role for tests in namespace default")
	awaitUnmet(e, rule, rule.Name, "unknown, because reading podtemplates in namespace default is forbidden")

	manager, err := client.New(e.Account(), client.Options{})
	e.Must(err)
	for _, namespace := range []string{"default", "kube-system", testcluster.Namespace} {
		err := manager.Create(t.Context(), testcluster.NewPod(namespace, "any", "", nil), client.DryRunAll)
		e.Must(harness.Want(err != nil && strings.Contains(err.Error(), "forbidden"), "in %s it got %v", namespace, err))
	}
}

func TestMissingRightsShowBeforeANodeJoins(t *testing.T) {
	e, rule := own(t), harness.NewTestRule("rights")
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.TestNamespace, Name: "nrr-node-tests-role"}}
	e.Update(role, func() {
		for i := range role.Rules {
			role.Rules[i].Verbs = slices.DeleteFunc(role.Rules[i].Verbs, func(verb string) bool { return verb == "create" })
		}
	})
	e.AwaitDenied(authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Namespace: role.Namespace})
	e.ForbidListingPods()
	e.RunManager()
	e.Create(testcluster.NewPodTemplate(rule.Name), rule)
	awaitProblem(e, rule, v1alpha1.ReasonWatchForbidden, "resources: [pods]")

	e.Must(e.InstallRBAC(t.Context()))
	awaitProblem(e, rule, v1alpha1.ReasonTestPodRefused, "the controller may not create pods in namespace node-tests")

	e.Must(e.AllowTests(t.Context()))
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	e.Create(harness.NewNode(rule.Name, rule.Name))
	passAtOnce(e, rule.Name, rule)
}

func TestRefusedPodUsesNoAttempt(t *testing.T) {
	e := shared(t)
	rule, template := harness.NewTestRule("privileged"), testcluster.NewPodTemplate("privileged")
	template.Template.Spec.HostPID = true
	e.Create(template, rule, harness.NewNode("privileged-0", rule.Name), harness.NewNode("privileged-1", rule.Name))
	awaitProblem(e, rule, v1alpha1.ReasonTestPodRefused, "violates PodSecurity")
	awaitUnmet(e, rule, "privileged-0", "unknown, because its pod was refused")
	awaitUnmet(e, rule, "privileged-1", "unknown, because its pod was refused")

	e.Update(template, func() { template.Template.Spec.HostPID = false })
	passAtOnce(e, "privileged-0", rule)
	passAtOnce(e, "privileged-1", rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}

func TestPodThatCannotPullGoesToTheBack(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("pull")
	testOf(rule).MaxConcurrent = new(int32(1))
	node := join(e, rule)
	stuck := e.AwaitTestPod(node)
	waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such tag"}
	status := testcluster.PodStatus(stuck, corev1.PodPending, corev1.ContainerState{Waiting: waiting})
	e.Must(e.SetPodStatus(t.Context(), stuck, status))
	awaitProblem(e, rule, v1alpha1.ReasonTestPodNotStarting, "cannot pull image example.com/app:1: no such tag")
	e.Create(harness.NewNode("pull-later", rule.Name))
	awaitUnmet(e, rule, "pull-later", "is queued")

	e.Update(rule, func() { testOf(rule).Timeout = span(time.Millisecond) })
	e.AwaitTask(stuck.Name, v1alpha1.TaskCanceled)
	e.Update(rule, func() { testOf(rule).Timeout = nil })
	e.AwaitStatus(rule.Name, "the edit", func(s v1alpha1.NodeReadinessRuleStatus) bool { return s.ObservedGeneration == 3 })
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonTestPodNotStarting)
	confirmDeletion(e, stuck)
	passAtOnce(e, "pull-later", rule)
	passAtOnce(e, node, rule)
	awaitRuns(e, rule, "failed", 0)
}

func TestUnschedulablePodIsNotTheNodesFault(t *testing.T) {
	e := shared(t)
	rule, template := harness.NewTestRule("nowhere"), testcluster.NewPodTemplate("nowhere")
	template.Template.Spec.NodeSelector = map[string]string{"pool": "nowhere-else"}
	e.Create(harness.NewNode("nowhere-else", "nowhere-else"), template, rule, harness.NewNode(rule.Name, rule.Name))
	awaitProblem(e, rule, v1alpha1.ReasonTestPodNotStarting, "its pod cannot be scheduled")
	pod := &e.TestPods(rule.Name)[0]
	e.Must(harness.Want(pod.Spec.NodeName == "", "the template sent the pod to %s", pod.Spec.NodeName))

	e.Update(template, func() { template.Template.Spec.NodeSelector = nil })
	passAtOnce(e, rule.Name, rule)
}

func TestDeletedOrEvictedPodUsesNoAttempt(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("evict")
	node := join(e, rule)
	// The rule's status tells of it only until the next pod starts.
	awaitRequeued := func(words string) {
		e.Eventually("an event says: "+words, func() error {
			events := e.Events(node, v1alpha1.ReasonTestRequeued)
			says := func(event corev1.Event) bool { return strings.Contains(event.Message, words) }
			return harness.Want(slices.ContainsFunc(events, says), "there are %v", events)
		})
	}
	pod := run(e, node)
	e.Must(e.Client.Delete(t.Context(), pod))
	e.Must(e.EndPod(t.Context(), pod, 0, "")) // It traps the signal, and exits well.
	awaitRequeued("its pod was deleted")
	e.Must(client.IgnoreNotFound(e.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0))))

	pod = run(e, node)
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137}}
	status := testcluster.PodStatus(pod, corev1.PodFailed, killed)
	status.Reason, status.Message = "Evicted", "The node was low on memory"
	e.Must(e.SetPodStatus(t.Context(), pod, status))
	awaitRequeued("its pod was evicted")
	passAtOnce(e, node, rule)
	awaitRuns(e, rule, "requeued", 2)
}
