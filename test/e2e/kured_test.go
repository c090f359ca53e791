//go:build e2e && linux

package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// sentinel is the file that kured looks for. Each node has a /run of its own, which a reboot empties.
const sentinel = "/run/reboot-required"

// installRebootAgent runs the recipe's DaemonSet in the pools, with its own script, rights and mounts.
func (e env) installRebootAgent(pools ...string) {
	e.T.Helper()
	objects, err := testcluster.Decode([]byte(e.read(recipeFile("repair-kured/agent.yaml"))))
	e.Must(err)
	for _, object := range objects {
		if object.GetKind() != "DaemonSet" {
			e.Create(object)
			continue
		}
		for _, pool := range pools {
			agent := &appsv1.DaemonSet{}
			e.Must(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, agent, true))
			agent.Name += "-" + pool
			agent.Spec.Template.Spec.NodeSelector["pool"] = pool
			runWithoutItsImage(&agent.Spec.Template.Spec)
			e.Create(agent)
		}
	}
}

// runWithoutItsImage gives the agent busybox and the machine's curl, a way to the API server, and a short period.
func runWithoutItsImage(pod *corev1.PodSpec) {
	agent := &pod.Containers[0]
	agent.Image = busybox
	for _, dir := range []string{"/usr", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err != nil {
			continue // Not every architecture has all.
		}
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: dir[1:], VolumeSource: source})
		agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: dir[1:], MountPath: dir, ReadOnly: true})
	}
	pod.HostNetwork = true
	agent.Env = append(slices.DeleteFunc(agent.Env, func(v corev1.EnvVar) bool { return v.Name == "PERIOD" }),
		corev1.EnvVar{Name: "PERIOD", Value: "1"},
		corev1.EnvVar{Name: "PATH", Value: "/bin:/usr/bin"},
		corev1.EnvVar{Name: "KUBERNETES_SERVICE_HOST", Value: nodeIP},
		corev1.EnvVar{Name: "KUBERNETES_SERVICE_PORT", Value: "6443"})
}

func fileExists(path string, want bool) func() error {
	return func() error {
		_, err := os.Stat(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return harness.Want((err == nil) == want, "%s exists: %t", path, err == nil)
	}
}

// testRebootAgent sets the label by hand, on the first node.
func testRebootAgent(e env) {
	const someRounds = 4 * time.Second
	request := func(bootID string) {
		e.kubectl("label", "node", nodeName, "--overwrite", v1alpha1.RebootRequestedLabel+"="+bootID)
	}
	bootID := e.Node(nodeName).Status.NodeInfo.BootID
	request(bootID)
	e.Eventually("the agent passes the request on", fileExists(sentinel, true))
	request("an-earlier-boot")
	e.Eventually("it takes the file back", fileExists(sentinel, false))
	e.Consistently("the request of an earlier boot has no effect", someRounds, fileExists(sentinel, false))

	const upgrade = "*** System restart required ***\n"
	e.write(sentinel, upgrade)
	isKept := func() error { return harness.Want(e.read(sentinel) == upgrade, "it has been written again") }
	request(bootID)
	e.Consistently("a request leaves the file of a package upgrade", someRounds, isKept)
	e.kubectl("label", "node", nodeName, v1alpha1.RebootRequestedLabel+"-")
	e.Consistently("so does its end", someRounds, isKept)
}

// testKured plays kured: on seeing the file it cordons and drains the node, reboots it, and uncordons it.
func testKured(e env) {
	g := e.addGuest("kured")
	rule := g.enforceRepair(g.name)
	g.Within(ample, "the new node passes", g.IsTainted(g.name, rule, false))
	g.workloadIn(g.name, "drained")
	g.awaitRunning("drained")
	g.Must(fileExists(g.pathOf(sentinel), false)())

	g.logKernel(kernelFault)
	g.Eventually("kured is asked to reboot a node that has work", fileExists(g.pathOf(sentinel), true))
	task := g.awaitStep(rule, v1alpha1.TaskActionReboot, v1alpha1.TaskRunning)
	g.Must(harness.Want(strings.Contains(task.Status.Cause, "KernelDeadlock"), "the cause is %q", task.Status.Cause))
	g.kubectl("drain", g.name, "--force", "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=2m")
	g.Consistently("the cordon withdraws no request", 3*time.Second, fileExists(g.pathOf(sentinel), true))
	g.powerOff()
	g.powerOn()
	g.awaitStep(rule, v1alpha1.TaskActionReboot, v1alpha1.TaskSucceeded)
	g.kubectl("uncordon", g.name)

	g.awaitReturn(rule)
	g.Must(fileExists(g.pathOf(sentinel), false)())
}
