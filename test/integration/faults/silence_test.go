package faults_test

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// silenceLimit is how long a silent watch may go unnoticed.
const silenceLimit = 3 * time.Minute

// runWatching starts a manager behind an HTTP/1.1 proxy, which has no pings that would
// show a dead connection. It returns once nodes, rules and pods are watched.
func runWatching(t *testing.T, proxy harness.Interceptor) (*harness.Env, *harness.Rule, *corev1.Pod) {
	if !*slow {
		t.Skip("it waits for minutes: pass -slow, as `make test-race` does")
	}
	e := own(t)
	e.RunManagerBehind(proxy)
	rule, pod := holdForPod(e, "silent")
	e.SetAgent(rule.Name, yes)
	awaitUnmet(e, rule, v1alpha1.RequirementCheck)
	return e, rule, pod
}

// silenceWatches lets nothing more of a watch through once its switch is on, not even its end. Each watch keeps
// the switch that it began with, as a connection cannot lose some bytes and then go on.
func silenceWatches(current *atomic.Pointer[atomic.Bool]) harness.Interceptor {
	current.Store(&atomic.Bool{})
	return func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if !isWatch(r) {
			apiServer.ServeHTTP(w, r)
			return
		}
		silent := current.Load()
		apiServer.ServeHTTP(deafWriter{w, silent}, r)
		if silent.Load() {
			<-r.Context().Done()
		}
	}
}

func TestOpenWatchesGoSilent(t *testing.T) {
	var silent atomic.Pointer[atomic.Bool]
	e, rule, pod := runWatching(t, silenceWatches(&silent))
	silent.Swap(&atomic.Bool{}).Store(true) // Later watches work.
	late := harness.NewRule("late", "late")
	e.Create(late, harness.NewNode(late.Name, late.Name))
	e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
	e.Within(silenceLimit, "it has seen the new rule, the new node and the pod", func() error {
		return errors.Join(e.IsTainted(late.Name, late, true)(), e.IsTainted(rule.Name, rule, false)())
	})
}

func TestNewWatchesAreSilentToo(t *testing.T) {
	var silent atomic.Pointer[atomic.Bool]
	e, rule, pod := runWatching(t, silenceWatches(&silent))
	silent.Load().Store(true)
	e.Within(silenceLimit, "the rule stops saying that it is in force", func() error {
		conditions := e.Rule(rule.Name).Status.Conditions
		return harness.Want(meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady), "it has %v", conditions)
	})
	e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
	silent.Store(&atomic.Bool{})
	e.Within(silenceLimit, "it has seen the pod", e.IsTainted(rule.Name, rule, false))
	awaitEnforced(e, rule)
}

func TestIdleClusterIsNotListedAgain(t *testing.T) {
	var lists atomic.Int64
	e, rule, _ := runWatching(t, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		if isWholeList(r) {
			lists.Add(1)
		}
		apiServer.ServeHTTP(w, r)
	})
	before, version := lists.Load(), awaitEnforced(e, rule).ResourceVersion
	e.Must(harness.Want(before >= 3, "the proxy counted %d lists at the start, of nodes, rules and pods", before))
	e.Consistently("nothing is listed", silenceLimit+30*time.Second, func() error {
		return harness.Want(lists.Load() == before, "there were %d lists", lists.Load()-before)
	})
	e.Must(harness.Want(e.Rule(rule.Name).ResourceVersion == version, "the rule's status changed in an idle cluster"))
}
