//go:build e2e && linux

package fleet

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// newIdleNode returns a pool with one node, which has passed its burn-in and served, and is empty now. Its tests
// keep running from here on.
func newIdleNode(t *testing.T, name string) (*burnIn, *appsv1.Deployment) {
	b := newBurnIn(t, name)
	b.testRule.Spec.EnforcementMode = v1alpha1.EnforcementModeContinuous
	b.start().endTests(nowhere)
	app := b.deploy("app", 8, 1)
	b.awaitRunning(8)
	b.endTests(nil)
	b.scale(app, 0)
	b.awaitRunning(0)
	return b, app
}

// startRetest waits until a retest runs.
func (b *burnIn) startRetest(every time.Duration) {
	b.T.Helper()
	b.Update(b.testRule, func() {
		for _, check := range b.testRule.Spec.Checks {
			if check.Test != nil {
				check.Test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: every}}
			}
		}
	})
	b.await("a retest runs", func(a *audit) bool { return a.count(runningTest) == 1 })
}

// The retest takes all GPUs, so the pods that arrive are Pending until it has made way.
func TestARetestLaunchesNoNode(t *testing.T) {
	t.Parallel()
	b, app := newIdleNode(t, "retest-launch")
	b.Update(b.template, func() {
		b.template.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("8")}
	})
	b.startRetest(time.Second)
	oneNodeServes := func(a *audit) bool { return len(a.bought) == 1 && len(a.heldInService) == 0 }
	b.expect("the retest has the GPUs", func(a *audit) bool {
		return a.count(func(pod *corev1.Pod) bool {
			return runningTest(pod) && len(pod.Spec.Containers[0].Resources.Limits) > 0
		}) == 1
	})
	b.stays("the one node is in service", oneNodeServes)

	b.scale(app, 8)
	b.await("the pods run, and the retest has gone", func(a *audit) bool {
		return a.running() == 8 && a.count(runningTest) == 0
	})
	b.stays("the one node is in service", oneNodeServes)
	b.expectBought(1)
}

func TestAnEmptyNodeIsConsolidatedInMidRetest(t *testing.T) {
	t.Parallel()
	b, _ := newIdleNode(t, "retest-empty")
	b.Update(b.template, func() {
		metav1.SetMetaDataAnnotation(&b.template.Template.ObjectMeta, "karpenter.sh/do-not-disrupt", "true")
	})
	b.startRetest(time.Second)

	b.patchNodePool(`{spec: {disruption: {consolidateAfter: 10s, consolidationPolicy: WhenEmpty}}}`)
	b.await("the node and the retest are gone", func(a *audit) bool { return len(a.nodes) == 0 && a.count(runningTest) == 0 })
	b.expectBought(1)
	for _, task := range b.TasksOf(b.testRule, v1alpha1.TaskActionTest) {
		b.Must(harness.Want(task.Status.Phase != v1alpha1.TaskFailed, "the node was blamed: %+v", task.Status))
	}
}

// Karpenter counts consolidateAfter from the last start or end of any pod but a DaemonSet's, as docs/autoscalers.md
// says. So a node goes between two retests.
func TestTheEndOfARetestStartsConsolidateAfterAgain(t *testing.T) {
	t.Parallel()
	b, _ := newIdleNode(t, "retest-timer")
	b.startRetest(time.Minute)
	// Karpenter notes at most one event in 10 seconds.
	b.stays("the retest runs", func(a *audit) bool { return a.count(runningTest) == 1 })
	before := b.lastPodEvent()

	b.endTests(nowhere)
	b.await("Karpenter has noted the end", func(*audit) bool { return b.lastPodEvent() != before })
	b.patchNodePool(`{spec: {disruption: {consolidateAfter: 10s, consolidationPolicy: WhenEmpty}}}`)
	b.await("the node is gone", func(a *audit) bool { return len(a.nodes) == 0 })
	b.expectBought(1)
}

func (p *pool) lastPodEvent() string {
	p.T.Helper()
	moment, _, err := unstructured.NestedString(p.nodeClaims()[0].Object, "status", "lastPodEventTime")
	p.Must(err)
	return moment
}
