package plugin_test

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// with adds a PodTemplate to the files that an operator types.
func (o operator) with(template *corev1.PodTemplate) operator {
	template.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PodTemplate"}
	file, err := json.Marshal(template)
	o.Must(err)
	return o.typing(o.stdin + "\n" + string(file))
}

func testRetests(o operator) {
	rule := harness.NewTestRule("nightly")
	every := func(d time.Duration) {
		rule.Spec.Checks[0].Test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: d}}
	}
	o.CreateInService(harness.NewNode("idle", rule.Name), harness.NewNode("working", rule.Name))
	o.Create(testcluster.NewPod("default", "long-job", "working", nil), testcluster.NewPodTemplate(rule.Name), rule)
	every(time.Hour)
	o.planning(rule).run(0, "plan -f -").says("Retests 1 node due and idle, with no taint: idle",
		"with a retest due, until the work there has ended: working", "Due 2 nodes only because of this edit")
	claiming := testcluster.NewPodTemplate(rule.Name)
	claiming.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	o.planning(rule).with(claiming).run(0, "plan -f -").says("would not be Ready", "has resource claims")

	o.Update(rule, func() { every(time.Hour) })
	o.EndTest("idle", 0, "")
	o.AwaitEvent("idle", v1alpha1.ReasonTestPassed)
	o.run(0, "status nightly").says("Retests: 1 tested in time, 1 never tested", "no pass within retest.every: working")
	o.run(0, "nodes --rule nightly").says("idle Released - - Passed InTime", "Untested NeverTested a retest is due")
	o.run(0, "explain node idle").says("retest tested in time, last passed at", "the next is due at")
	o.run(0, "explain node working").says("a retest is due, and starts once the node's work has ended: pod default/long-job")
	o.planning(rule).run(0, "plan -f -").omits("because of this edit")

	o.DeleteAndWait(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RetestPriorityClass}})
	o.run(2, "doctor").says("PriorityClass node-readiness-retest does not exist")
	o.planning(rule).run(0, "plan -f -").says("PriorityClass node-readiness-retest does not exist")
	o.Update(rule, func() { every(time.Millisecond) })
	o.run(0, "status nightly").says("1 overdue though idle")
	o.Create(testcluster.NewPod("default", "short-job", "idle", nil))
	o.run(0, "status nightly").says("1 overdue because busy", "retest.every: idle, working")
	o.reading("no-jobs", "nodes", v1alpha1.Resource, "podtemplates", v1alpha1.TaskResource).run(0, "status nightly").
		says("1 overdue,").omits("though idle")
	o.DeleteAndWait(rule)
	o.Must(o.AllowTests(o.T.Context()))
}
