//go:build e2e && linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// What the tests share.
var (
	cluster       *testcluster.Cluster
	managerBinary string
	manager       *testcluster.Manager
	// programs are those that must not end, by name.
	programs = map[string]*testcluster.Process{}
)

func startFleet(ctx context.Context) (err error) {
	// kwok's watches fail on etcd 3.4 unless streaming lists are off.
	options := testcluster.Options{
		Scheduler: true, ControllerManager: true, APIServerArgs: []string{"--feature-gates", "WatchList=false"},
	}
	if cluster, err = testcluster.Start(ctx, options); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{recordHistory, startKwok, startKarpenter, installManager} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func tool(name string) string { return testcluster.RepoPath("bin/fleet", name) }

func startKwok(context.Context) (err error) {
	programs["kwok"], err = cluster.Run(tool("kwok"), []string{"KWOK_WORKDIR=" + filepath.Join(cluster.Dir, "kwok")},
		"--kubeconfig", cluster.Kubeconfig, "--config", "testdata/stages.yaml", "--manage-all-nodes",
		"--node-lease-duration-seconds", "40")
	return err
}

func startKarpenter(ctx context.Context) (err error) {
	if err := cluster.ApplyFiles(ctx, tool("karpenter-crds.yaml")); err != nil {
		return fmt.Errorf("%w: run these tests with `make e2e-fleet`", err)
	}
	if _, err := kubectl(ctx, "wait", "crd", "--all", "--for", "condition=Established", "--timeout", "3m"); err != nil {
		return err
	}
	const nodeClass = "{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}"
	if err := cluster.Apply(ctx, []byte(nodeClass)); err != nil {
		return err
	}
	programs["karpenter"], err = cluster.Run(tool("karpenter"), []string{"KUBECONFIG=" + cluster.Kubeconfig},
		"--disable-leader-election", "--instance-types-file-path", "testdata/instance-types.json")
	return err
}

// installManager runs the manager under the shipped roles, with the opt-in rights for tests and for Replace.
func installManager(ctx context.Context) (err error) {
	if err := errors.Join(cluster.Install(ctx), cluster.AllowTests(ctx)); err != nil {
		return err
	}
	if _, err := kubectl(ctx, "apply", "-k", testcluster.RepoPath("config/components/replace")); err != nil {
		return err
	}
	if managerBinary, err = testcluster.Build(cluster.Dir, "manager"); err != nil {
		return err
	}
	return startManager(ctx)
}

func startManager(ctx context.Context) (err error) {
	if manager, err = cluster.StartManager(ctx, managerBinary); err != nil {
		return err
	}
	programs["manager"] = manager.Process
	return nil
}

// checkPrograms fails if a program has ended, so that a test does not wait for what cannot come.
func checkPrograms() error {
	for name, program := range programs {
		select {
		case <-program.Done():
			log := program.Log()
			return fmt.Errorf("%s has ended, and its log ends:\n%s", name, log[max(0, len(log)-3000):])
		default:
		}
	}
	return nil
}

func kubectl(ctx context.Context, args ...string) (string, error) {
	path, err := testcluster.Asset("kubectl")
	if err != nil {
		return "", err
	}
	connection := []string{"--kubeconfig", cluster.Kubeconfig, "--cache-dir", filepath.Join(cluster.Dir, "kubectl")}
	output, err := exec.CommandContext(ctx, path, append(connection, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl %v: %w\n%s", args, err, output)
	}
	return string(output), nil
}
