package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// These cases grow one thing other than the number of nodes, and read the memory of a start with that in place.

const (
	axisMemory     = 100 // MiB
	devicesInSlice = 128
	missingAgents  = 32
)

// scaled returns a size as it is for 5,000 nodes, and less for fewer.
func (o options) scaled(size int) int { return max(1, size*o.nodes/5000) }

// filler returns text that does not compress well.
func filler(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

// startWith creates a rule with these checks, and returns the peak memory of a manager that starts on it.
func (r *rig) startWith(checks ...v1alpha1.Check) float64 {
	rule := newRule(0)
	rule.Spec.Checks = checks
	r.check(r.cluster.Client.Create(r.ctx, rule))
	r.startManager()
	r.awaitAllHeld()
	r.awaitQuiet()
	return r.notePeak()
}

func runSlices(ctx context.Context, o options, t *table) error {
	o.nodes, o.rules = o.scaled(1000), 1
	return withRig(ctx, o, func(r *rig) {
		const driver = "gpu.example.com"
		r.each(r.nodes, func(i int) error {
			_, err := r.client.ResourceV1().ResourceSlices().Create(r.ctx, newSlice(nodeName(i), driver), metav1.CreateOptions{})
			return err
		})
		peak := r.startWith(v1alpha1.Check{Name: "gpus", ResourceSlice: &v1alpha1.ResourceSliceCheck{Driver: driver}})
		t.add(fmt.Sprintf("%d ResourceSlices of %d devices", r.nodes, devicesInSlice), "", "", peak, axisMemory, " MiB")
	})
}

func newSlice(node, driver string) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
	}}
	for i := range devicesInSlice {
		device := resourcev1.Device{
			Name:       fmt.Sprint("gpu-", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{},
			Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("80Gi")}},
		}
		for _, name := range []resourcev1.QualifiedName{"uuid", "productName", "brand", "architecture", "busID", "type"} {
			device.Attributes[name] = resourcev1.DeviceAttribute{StringValue: new(filler(24))}
		}
		slice.Spec.Devices = append(slice.Spec.Devices, device)
	}
	return slice
}

func runMissingDaemonSets(ctx context.Context, o options, t *table) error {
	pods := o.scaled(1500)
	o.nodes, o.rules = 50, 1
	return withRig(ctx, o, func(r *rig) {
		r.createPods(pods, func(i int) *corev1.Pod {
			pod := testcluster.NewPod("default", fmt.Sprint("other-", i), nodeName(i%r.nodes), nil)
			for variable := range 160 {
				pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env,
					corev1.EnvVar{Name: fmt.Sprint("V", variable), Value: filler(60)})
			}
			return pod
		})
		checks := make([]v1alpha1.Check, missingAgents)
		for i := range checks {
			name := fmt.Sprint("missing-", i)
			checks[i] = v1alpha1.Check{Name: name, DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: name}}
		}
		load := fmt.Sprintf("%d missing DaemonSets beside %d pods of 16 kB", missingAgents, pods)
		t.add(load, "", "", r.startWith(checks...), axisMemory, " MiB")
		watches := r.requests().sum("apiserver_longrunning_requests",
			map[string]string{"resource": "pods", "verb": "WATCH", "scope": "namespace"})
		if watches == 0 {
			r.fail(fmt.Errorf("%s: the API server counts no watch of pods", load))
		}
		t.add(load+": watches of pods", "", "", watches, 1, "")
	})
}

func runManyRules(ctx context.Context, o options, t *table) error {
	rules := o.scaled(400)
	o.nodes, o.rules = o.scaled(300), 1
	return withRig(ctx, o, func(r *rig) {
		r.each(r.nodes, func(i int) error { return r.report(i, true) })
		r.each(rules, func(i int) error {
			rule := newRule(i)
			rule.Spec.Conditions[0].Type = conditionOf(0)
			return r.cluster.Client.Create(r.ctx, rule)
		})
		// The first manager writes every status, and the second starts with them.
		for range 2 {
			r.startManager()
			r.awaitMetric("node_readiness_rule_ready", float64(rules))
			r.awaitQuiet()
		}
		t.add(fmt.Sprintf("%d rules on %d nodes", rules, r.nodes), "", "", r.notePeak(), axisMemory, " MiB")
	})
}

func runLargeAnnotations(ctx context.Context, o options, t *table) error {
	o.nodes, o.rules = o.scaled(500), 1
	return withRig(ctx, o, func(r *rig) {
		r.each(r.nodes, func(i int) error {
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/large":%q}}}`, filler(100_000))
			_, err := r.client.CoreV1().Nodes().Patch(r.ctx, nodeName(i), types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
		t.add(fmt.Sprintf("%d nodes with a 100 kB annotation", r.nodes), "", "", r.startWith(), axisMemory, " MiB")
	})
}
