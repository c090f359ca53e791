package faults_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func TestOutageDoesNotTaintByHeartbeatAge(t *testing.T) {
	for name, begin := range map[string]func(*network){
		"a load balancer hangs up":            func(n *network) { n.set(hangUp); n.cutWatches() },
		"etcd is down, and watches stay open": func(n *network) { n.set(answer(http.StatusInternalServerError)) },
	} {
		t.Run(name, func(t *testing.T) {
			e, n := own(t), &network{}
			const age = 5 * time.Second
			rule, node := harness.NewRule("beating", "beating"), e.CreatePool("beating", 1)[0]
			rule.Spec.Conditions[0].MaxHeartbeatAge = span(age)
			e.SetAgent(node, yes)
			e.Create(rule)
			e.RunManagerBehind(n.serve)
			e.Eventually("the rule is in force", func() error {
				e.SetAgent(node, yes)
				hasStatus := harness.Want(e.Rule(rule.Name).Status.ObservedGeneration > 0, "it has no status")
				return errors.Join(hasStatus, e.IsTainted(node, rule, false)())
			})
			begin(n)
			e.Consistently("the outage lasts", age+2*time.Second, e.IsTainted(node, rule, false))
			recovered := time.Now()
			n.set(nil)
			e.AwaitHeld(node, rule)
			e.Must(harness.Want(time.Since(recovered) >= age,
				"reporters got only %s to catch up", time.Since(recovered)))
		})
	}
}

func TestBlindManagerSaysSo(t *testing.T) {
	e, n := own(t), &network{}
	e.RunManagerBehind(n.serve)
	rule, _ := holdPool(e, "blind", 1)
	n.set(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if r.URL.Path == "/api/v1/nodes" {
			w.WriteHeader(http.StatusForbidden)
		} else {
			apiServer.ServeHTTP(w, r)
		}
	})
	n.cutWatches()
	message := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady,
		metav1.ConditionFalse, v1alpha1.ReasonWatchForbidden).Message
	e.Must(harness.Want(strings.Contains(message, "resources: [nodes]"), "%q does not name the fix", message))
	n.set(nil)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}
