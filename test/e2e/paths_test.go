//go:build e2e && linux

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/install/minikube"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func makeCommand(args ...string) []string {
	return append([]string{"make", "-C", testcluster.RepoPath()}, args...)
}

func TestKustomizeThroughMake(t *testing.T) {
	e := begin(t)
	seeOther := e.plantOtherInstallation()
	e.rejoin()
	e.run(makeCommand("install", "deploy")...)
	e.awaitController(namespace, 2)
	seeOther()
	// Its image is not in this cluster, so it is only tried.
	e.kubectl("apply", "-k", testcluster.RepoPath("config/default"), "--dry-run=server")

	e.run(makeCommand("deploy-with-metrics")...)
	e.kubectl("rollout", "status", "-n", namespace, "deployment/nrr-controller-manager", "--timeout=2m")
	e.awaitController(namespace, 2)
	e.useAndDeleteRule()
	e.awaitScrape(&http.Client{Transport: &http.Transport{}},
		"http://"+e.serviceIP("nrr-metrics-service")+":8080/metrics", "", http.StatusOK)

	rule := newRule("remaining")
	e.Create(rule)
	e.refused(makeCommand("undeploy-with-metrics"), "Rules exist")
	e.refused(makeCommand("uninstall", "KEEP_RULES=1"), "Rules exist")
	e.DeleteAndWait(rule)
	e.run(makeCommand("undeploy-with-metrics", "uninstall")...)
}

func TestStaticPod(t *testing.T) {
	e := begin(t)
	seeOther := e.plantOtherInstallation()
	e.rejoin()
	manifest := e.write(staticPodDir+"/node-readiness-controller.yaml", e.read(dist("static-pod.yaml")))

	var log string
	e.Eventually("the manager says that the CRD is missing", func() error {
		for _, pod := range e.pods(managerPods) {
			log = e.logOf(pod)
		}
		return harness.Want(strings.Contains(log, "CRD"), "its log is:\n%s", log)
	})
	e.Consistently("it waits calmly", 5*time.Second, func() error {
		pod := e.pods(managerPods)[0]
		status, now := pod.Status.ContainerStatuses[0], e.logOf(pod)
		return harness.Want(!status.Ready && status.RestartCount == 0 &&
			strings.Count(now, "CRD") == strings.Count(log, "CRD"), "its status is %+v, and its log:\n%s", status, now)
	})
	e.kubectl("apply", "-f", dist("crds.yaml"))
	before := e.awaitController("kube-system", 1)
	seeOther()

	// An upgrade is an edit of the file.
	e.write(manifest, strings.Replace(e.read(manifest), "level=info", "level=debug", 1))
	e.Eventually("the pod is replaced", func() error {
		pods := e.pods(managerPods)
		return harness.Want(len(pods) == 1 && pods[0].UID != before.UID, "it is not")
	})
	e.awaitController("kube-system", 1)
	e.useAndDeleteRule()

	e.Must(os.Remove(manifest))
	e.kubectl("wait", "--for=delete", "pod", "-n", "kube-system", "-l", managerPods, "--timeout=2m")
	e.kubectl("delete", "lease", "-n", "kube-system", v1alpha1.LeaseName)
	e.kubectl("delete", "-f", dist("crds.yaml"))
}

// TestMinikubeAddon enables and disables the addon with the commands that minikube runs.
func TestMinikubeAddon(t *testing.T) {
	e := begin(t)
	seeOther := e.plantOtherInstallation()
	e.rejoin()
	registry, path, _ := strings.Cut(image("controller"), "/")
	rendered, err := minikube.Render(minikube.Images{Image: path, Registry: registry})
	e.Must(err)
	files := []string{"-f", testcluster.RepoPath("deploy/addons/nrc/crds.yaml"), "-f", e.write(state("nrc.yaml"), rendered)}
	e.kubectl(append([]string{"apply"}, files...)...)
	e.awaitController(namespace, 1)
	seeOther()
	e.useAndDeleteRule()
	e.kubectl(append([]string{"delete", "--ignore-not-found"}, files...)...)
}

// TestStockMinikube runs the make targets with a script in place of minikube.
func TestStockMinikube(t *testing.T) {
	e := begin(t)
	e.rejoin()
	e.run("ctr", "--namespace", "k8s.io", "images", "rm", image("controller"))
	standIn := "MINIKUBE=" + e.write(state("minikube"), `#!/bin/sh
case "$1 $2" in
"image load") exec ctr --namespace k8s.io images import "$3" ;;
"kubectl --") shift 2 && exec kubectl "$@" ;;
*) exit 2 ;;
esac`)
	e.run(makeCommand("deploy-minikube", standIn)...)
	if leader := e.awaitController(namespace, 1); leader.Spec.Containers[0].Image != image("controller") {
		t.Errorf("the pod runs %s, not the image that was loaded", leader.Spec.Containers[0].Image)
	}
	e.useAndDeleteRule()
	e.run(makeCommand("undeploy-minikube", standIn)...)
}
