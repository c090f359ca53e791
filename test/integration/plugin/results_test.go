package plugin_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/results"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func testResults(o operator) {
	rule := harness.NewTestRule("gpu")
	rule.Spec.Checks[0].Test.Measurements = []v1alpha1.Measurement{{Name: "tflops", Min: "400", MaxBelowPeers: "10%"}}
	o.Create(testcluster.NewPodTemplate(rule.Name), rule)
	o.run(0, "results gpu").says("No run with a result is stored")
	o.run(1, "results gpus").warns(`rule "gpus" not found`)
	measured := []int{611, 605, 617, 498, 611, 614}
	for i := range measured {
		node := harness.NewNode(fmt.Sprint("gpu-", i), rule.Name)
		node.Labels[corev1.LabelInstanceTypeStable] = "large"
		o.Create(node)
	}
	for i := range measured {
		o.AwaitTestPod(fmt.Sprint("gpu-", i))
	}
	for i, tflops := range measured {
		o.EndTest(fmt.Sprint("gpu-", i), 0, fmt.Sprint("tflops=", tflops))
	}
	o.AwaitEvent("gpu-3", v1alpha1.ReasonTestFailed)
	o.AwaitTainted(rule.Name, rule, "gpu-3")
	o.run(0, "results gpu").says("5 passed, 1 failed", "tflops 611 ± 6.7: 6 nodes with node.kubernetes.io/instance-type=large",
		"498 1 !!!!!!! gpu-3 :", "gpu-3 tflops 498; 5 peers have 611 ± 4.4").omits("FAILED", "passed when it ran")

	o.run(0, "explain node gpu-3").says("number tflops 498; 5 peers have 611 ± 4.4")
	o.run(0, "explain node gpu-1").says("number tflops 605; 5 peers have 611")
	o.run(0, "history gpu-1").says("tflops 605")

	// Only a template that differs from the cluster's voids the failure, though the file lacks the defaults.
	template := testcluster.NewPodTemplate(rule.Name)
	o.planning(rule).with(template).run(0, "plan -f -").says("and no node now", "1 of 6 stored would fail")
	template.Template.Spec.Containers[0].Image = "example.com/app:2"
	o.planning(rule).with(template).run(0, "plan -f -").says("1 node now: gpu-3", "because of this edit: gpu-3")
	rule.Spec.Checks[0].Test.Measurements = []v1alpha1.Measurement{{Name: "tflops", Min: "610"}, {Name: "tflop", Min: "1"}}
	o.planning(rule).run(0, "plan -f -").says("2 of 6 stored would fail", "gpu-1 burn-in tflops 605, want at least 610",
		"no stored run has written the number tflop,")

	rule = o.Rule(rule.Name)
	o.DeleteAndWait(o.Node("gpu-3"))
	o.Update(rule, func() { rule.Spec.Checks[0].Test.Measurements[0].Min = "610" })
	o.run(0, "results gpu").says("gpu-3 (gone)", "gpu-1 tflops 605, want at least 610 (it passed when it ran)")
	series := decode[results.Report](o.run(0, "results gpu -o json")).Checks[0].Measurements[0]
	equal(o.T, "the median and the ends", []float64{611, 498, 617},
		[]float64{series.Median, series.Values[0].Value, series.Values[5].Value})
	o.DeleteAndWait(rule)
}
