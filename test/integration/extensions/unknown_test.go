package extensions_test

import (
	"context"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// unknown is a fact that cannot be had. Once fix has run, the check is known to fail.
type unknown struct {
	name, reason, fixWords string
	check                  check
	fix                    func(*harness.Rule)
}

func (u unknown) run(e *harness.Env) {
	rule := checkRule(u.name, u.check)
	rule.Spec.Conditions = []v1alpha1.ConditionRequirement{{Type: harness.AgentReady, RequiredStatus: yes, DefaultStatus: yes}}
	serving, held, broken := u.name+"-serving", u.name+"-held", u.name+"-broken"
	e.CreateInService(harness.NewNode(serving, u.name), harness.NewNode(held, u.name, harness.TaintOf(rule)),
		harness.NewNode(broken, u.name))
	e.SetAgent(broken, no)
	joining := join(e, rule)

	message := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, u.reason).Message
	e.Must(harness.Want(strings.Contains(message, u.fixWords), "%q does not name the fix %q", message, u.fixWords))
	awaitGauge(e, rule, "rule_ready", 0)
	awaitUnmet(e, rule, joining.Name, "", true)
	awaitUnmet(e, rule, held, "", true)
	awaitUnmet(e, rule, broken, "is False", true) // A definite failure beats unknown.
	awaitUnmet(e, rule, serving, "", false)
	other := harness.NewRule(u.name+"-other", u.name)
	e.Create(other)
	e.AwaitHeld(serving, other)
	e.Must(e.IsTainted(serving, rule, false)())

	u.fix(rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	e.AwaitHeld(serving, rule)
	awaitGauge(e, rule, "rule_ready", 1)
}

func TestUnknownExpression(t *testing.T) {
	e := shared(t)
	unknown{"typo", v1alpha1.ReasonInvalidExpression, "correct it", check{Name: "cel", Expression: "nod.x"},
		func(rule *harness.Rule) {
			e.Update(rule, func() { rule.Spec.Checks[0].Expression = "false" })
		}}.run(e)
}

func TestUnknownMissingDaemonSet(t *testing.T) {
	e := shared(t)
	unknown{"missing", v1alpha1.ReasonDaemonSetNotFound, "create it", daemonSetCheck("missing"), func(*harness.Rule) {
		e.Create(testcluster.NewDaemonSet("default", "missing", anyTaint))
	}}.run(e)
}

func TestUnknownToleration(t *testing.T) {
	e := shared(t)
	agent := testcluster.NewDaemonSet("default", "intolerant")
	e.Create(agent)
	unknown{agent.Name, v1alpha1.ReasonTaintNotTolerated, "key: readiness.k8s.io/intolerant",
		daemonSetCheck(agent.Name), func(rule *harness.Rule) {
			// A Ready pod counts all the same.
			runPod(e, testcluster.NewDaemonPod(agent, rule.Name), yes)
			e.AwaitReleased(rule.Name, rule)
			e.Update(agent, func() { agent.Spec.Template.Spec.Tolerations = []corev1.Toleration{anyTaint} })
		}}.run(e)
}

func TestADaemonSetThatThePoolsTaintKeepsAwayIsReported(t *testing.T) {
	for name, tested := range map[string]check{
		"barred-one": daemonSetCheck("barred-one"), "barred-all": daemonSetsCheck("barred-all"),
	} {
		t.Run(name, func(t *testing.T) { testBarredDaemonSet(shared(t), checkRule(name, tested)) })
	}
}

func testBarredDaemonSet(e *harness.Env, rule *harness.Rule) {
	gpu := corev1.Taint{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}
	ownTaint := corev1.Toleration{Key: rule.Spec.Taint.Key, Operator: corev1.TolerationOpExists}
	agent := critical(rule.Name, "default", rule.Name, ownTaint)
	e.Create(agent, rule, harness.NewNode(rule.Name, rule.Name, gpu))
	ready := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonTaintNotTolerated)
	for _, words := range []string{"on 1 node, DaemonSet default/" + agent.Name, "add {key: nvidia.com/gpu,"} {
		e.Must(harness.Want(strings.Contains(ready.Message, words), "%q lacks %q", ready.Message, words))
	}
	e.Must(e.IsTainted(rule.Name, rule, true)())

	e.Update(agent, func() { agent.Spec.Template.Spec.Tolerations = []corev1.Toleration{anyTaint} })
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	runPod(e, testcluster.NewDaemonPod(agent, rule.Name), yes)
	e.AwaitReleased(rule.Name, rule)
}

func TestUnknownBreaksTimersButNotTheDeadline(t *testing.T) {
	e := shared(t)
	agent, rule := testcluster.NewDaemonSet("default", "broken-run", anyTaint),
		checkRule("broken-run", daemonSetCheck("broken-run"))
	rule.Spec.HoldAfter, rule.Spec.Deadline = span(2*delay), &v1alpha1.Deadline{After: *span(delay)}
	e.CreateInService(harness.NewNode("broken-run-serving", rule.Name))
	e.Create(agent)
	joining := join(e, rule)
	awaitUnmet(e, rule, "broken-run-serving", "no pod", false)
	e.DeleteAndWait(agent)
	awaitUnmet(e, rule, "broken-run-serving", "does not exist", false)
	awaitOverdue(e, joining.Name, true)
	resumed := time.Now()
	e.Create(testcluster.NewDaemonSet("default", agent.Name, anyTaint))
	e.AwaitHeld("broken-run-serving", rule)
	notBefore(e, resumed.Add(2*delay))
}

// runManagerBehind starts the manager behind a proxy. Until the returned function is
// called, requests for each resource get its handler: a running API server cannot
// be made to stall on one kind, or to begin serving one.
func runManagerBehind(e *harness.Env, faults map[string]func(http.ResponseWriter, <-chan struct{})) (fix func(resource string)) {
	fixed, fixes := map[string]context.Context{}, map[string]context.CancelFunc{}
	for resource := range faults {
		fixed[resource], fixes[resource] = context.WithCancel(e.T.Context())
	}
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if ctx := fixed[path.Base(r.URL.Path)]; ctx != nil && ctx.Err() == nil {
			faults[path.Base(r.URL.Path)](w, ctx.Done())
			return
		}
		apiServer.ServeHTTP(w, r)
	})
	return func(resource string) { fixes[resource]() }
}

func TestUnknownWatches(t *testing.T) {
	e := own(t)
	e.ForbidListingPods()
	fix := runManagerBehind(e, map[string]func(http.ResponseWriter, <-chan struct{}){
		"resourceslices": func(w http.ResponseWriter, _ <-chan struct{}) { w.WriteHeader(http.StatusNotFound) },
		"csinodes": func(w http.ResponseWriter, fixed <-chan struct{}) {
			<-fixed
			w.WriteHeader(http.StatusServiceUnavailable)
		},
	})
	for _, u := range []unknown{
		{"unsynced", v1alpha1.ReasonWatchNotSynced, "wait", csiCheck(), func(*harness.Rule) { fix("csinodes") }},
		{
			"unserved", v1alpha1.ReasonAPINotServed, "enable that API", sliceCheck("dra.example.com", 2),
			func(*harness.Rule) {
				// With no slice at all, the node would get a minute.
				e.Create(slice(e.Node("unserved-serving"), "dra.example.com", 1, 1))
				fix("resourceslices")
			},
		},
		{"forbidden", v1alpha1.ReasonWatchForbidden, "resources: [pods]", podsCheck("agent"), func(*harness.Rule) {
			e.Must(e.InstallRBAC(t.Context()))
		}},
	} {
		t.Run(u.name, func(t *testing.T) { u.run(e.For(t)) })
	}
}
