//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// These are set for the first process of a guest.
const guestVariable, addressVariable = "NRC_E2E_GUEST", "NRC_E2E_ADDRESS"

// guests counts those that have been added.
var guests atomic.Int32

// guest is a further node, which can reboot. It has its own kubelet, containerd, disk and namespaces, and a link to
// the first node's bridge. Its pods reach no other node.
type guest struct {
	env
	// name is also that of its pool, and of the rule whose taint it registers with.
	name    string
	address string
	first   *exec.Cmd
}

// addGuest boots a new node, and waits until pods can be scheduled on it. It leaves with a test that has passed.
func (e env) addGuest(name string) *guest {
	e.T.Helper()
	g := &guest{env: e, name: name, address: fmt.Sprint("192.0.2.", 100+guests.Add(1))}
	e.Must(os.Mkdir(g.disk(), 0o755))
	e.run("kubeadm", "init", "phase", "kubeconfig", "kubelet", "--config", state("kubeadm.yaml"),
		"--node-name", name, "--kubeconfig-dir", g.disk())
	g.powerOn()
	e.T.Cleanup(func() {
		if !e.T.Failed() {
			g.powerOff()
			e.kubectl("delete", "node", name)
		}
	})
	e.Eventually("node "+name+" has only its start-up taint", func() error {
		taints, err := execute("", "kubectl", "get", "node", name, "-o", "jsonpath={.spec.taints[*].key}")
		if err == nil && taints != v1alpha1.TaintPrefix+name {
			err = errors.New("it has " + taints)
		}
		return err
	})
	return g
}

func (g *guest) disk() string { return state("guest-" + g.name) }

func (g *guest) port() string { return fmt.Sprint("guest", g.first.Process.Pid) }

func (g *guest) powerOn() {
	g.T.Helper()
	console, err := os.CreateTemp(g.disk(), "console-*.log")
	g.Must(err)
	defer console.Close()
	g.first = exec.Command("/proc/self/exe")
	g.first.Env = append(os.Environ(), stateVariable+"="+g.disk(), guestVariable+"="+g.name, addressVariable+"="+g.address)
	g.first.Stdout, g.first.Stderr = console, console
	g.first.SysProcAttr = newNamespaces()
	g.Must(g.first.Start())
	g.run("ip", "link", "add", g.port(), "master", "uplink", "up", "type", "veth",
		"peer", "name", "uplink", "address", hardwareAddress(g.address), "netns", strconv.Itoa(g.first.Process.Pid))
}

// powerOff gives no process a chance to report or to clean up. All of them end with the first.
func (g *guest) powerOff() {
	g.T.Helper()
	g.run("ip", "link", "delete", g.port())
	g.Must(g.first.Process.Kill())
	_ = g.first.Wait() // It was killed.
}

// boot is a guest's first process. It returns only if that fails, or the kubelet ends.
func boot(ctx context.Context, name string) error {
	address := os.Getenv(addressVariable)
	for _, step := range []func() error{
		func() error { return prepareMachine() },
		func() error { return errors.Join(keepOnDisk("/var/lib/kubelet"), keepOnDisk("/var/log")) },
		func() error { return startDaemons(containerd) },
		func() error { return importImage(ctx, state("../busybox.tar")) },
		func() error { return repeat(ctx, "ip", "link", "show", "uplink") },
		func() error { return joinNetwork(address) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	kubelet, err := cluster.Run("kubelet", nil, "--kubeconfig="+state("kubelet.conf"), "--config="+testdata("kubelet.yaml"),
		"--hostname-override="+name, "--node-ip="+address, "--node-labels=pool="+name,
		"--register-with-taints="+v1alpha1.TaintPrefix+name+":NoSchedule")
	if err != nil {
		return err
	}
	return fmt.Errorf("the kubelet exited with %d", kubelet.ExitCode())
}

// keepOnDisk has a folder outlast a reboot.
func keepOnDisk(dir string) error {
	kept := state(filepath.Base(dir))
	if err := errors.Join(os.MkdirAll(kept, 0o755), syscall.Mount(kept, dir, "", syscall.MS_BIND, "")); err != nil {
		return fmt.Errorf("mount %s: %w", dir, err)
	}
	return nil
}
