//go:build e2e && linux

// Package e2e installs the built images in every way, on a cluster with a real kubelet and
// containerd. `make e2e` builds what it needs and runs it. The tests share the cluster and run
// one after the other; each leaves it as it found it. It has one node, and a test can add more.
package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// stateVariable names the cluster's folder. It is set only inside the namespaces.
const stateVariable = "NRC_E2E_STATE"

var cluster *testcluster.Cluster

func TestMain(m *testing.M) {
	dir := os.Getenv(stateVariable)
	if dir == "" {
		if err := runIsolated(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	log.SetLogger(logr.Discard())
	cluster = &testcluster.Cluster{Dir: dir}
	if name := os.Getenv(guestVariable); name != "" {
		fmt.Fprintln(os.Stderr, "the machine has stopped:", boot(context.Background(), name))
		os.Exit(1)
	}
	if err := startCluster(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "start the cluster:", err)
		os.Exit(1)
	}
	m.Run()
}

// runIsolated runs the tests again as the first process of new network, mount and PID
// namespaces. No packet can leave them, and every process and mount ends with the tests.
func runIsolated() error {
	for _, variable := range []string{"DIST", "IMG_PREFIX", "IMG_TAG", "HELM", "KUBEBUILDER_ASSETS"} {
		if os.Getenv(variable) == "" {
			return fmt.Errorf("%s is not set: run these tests with `make e2e`", variable)
		}
	}
	dir, err := os.MkdirTemp("", "nrc-e2e-")
	if err != nil {
		return err
	}
	inside := exec.Command("/proc/self/exe", os.Args[1:]...)
	inside.Env = append(os.Environ(), stateVariable+"="+dir, "KUBECONFIG="+adminKubeconfig, "KUBECACHEDIR="+dir+"/kube-cache",
		"PATH="+os.Getenv("KUBEBUILDER_ASSETS")+":"+os.Getenv("PATH")+":/usr/sbin:/sbin")
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	inside.SysProcAttr = newNamespaces()
	if err := inside.Run(); err != nil {
		return fmt.Errorf("%w; the cluster's logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}
