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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// These are set for the first process of a guest.
const guestVariable, poolVariable, numberVariable = "NRC_E2E_GUEST", "NRC_E2E_POOL", "NRC_E2E_NUMBER"

// guests counts those that have been added.
var guests atomic.Int32

// guest is a further node, which can reboot. It has its own kubelet, containerd, disk and namespaces, and two links.
// Its kubelet reaches the first node over one, and its pods reach those of other guests over the fabric.
type guest struct {
	env
	name string
	// pool is also the name of the rule whose taint it registers with.
	pool   string
	number int
	first  *exec.Cmd
}

// addGuest boots a new node in a pool of its own name.
func (e env) addGuest(name string) *guest {
	e.T.Helper()
	return e.addGuests(name, name)[0]
}

// addGuests boots new nodes, and waits until pods can be scheduled on them. They leave with a test that has passed.
func (e env) addGuests(pool string, names ...string) (added []*guest) {
	e.T.Helper()
	for _, name := range names {
		g := &guest{env: e, name: name, pool: pool, number: int(guests.Add(1))}
		e.Must(harness.Want(g.number <= mostGuests, "the fabric has routes for only %d guests", mostGuests))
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
		added = append(added, g)
	}
	for _, name := range names {
		e.Eventually("node "+name+" has only its start-up taint", func() error {
			node, err := e.Clientset.CoreV1().Nodes().Get(e.T.Context(), name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			taints := node.Spec.Taints
			return harness.Want(len(taints) == 1 && taints[0].Key == v1alpha1.TaintPrefix+pool, "it has %v", taints)
		})
	}
	return added
}

func guestAddress(number int) string { return fmt.Sprint("192.0.2.", 100+number) }

func (g *guest) disk() string { return state("guest-" + g.name) }

func (g *guest) port() string { return fmt.Sprint("guest", g.first.Process.Pid) }

func (g *guest) powerOn() {
	g.T.Helper()
	console, err := os.CreateTemp(g.disk(), "console-*.log")
	g.Must(err)
	defer console.Close()
	g.first = exec.Command("/proc/self/exe")
	g.first.Env = append(os.Environ(), stateVariable+"="+g.disk(), guestVariable+"="+g.name, poolVariable+"="+g.pool,
		numberVariable+"="+strconv.Itoa(g.number))
	g.first.Stdout, g.first.Stderr = console, console
	g.first.SysProcAttr = newNamespaces()
	g.Must(g.first.Start())
	g.plug(g.fabricPort(), "fabric", fabricAddress(g.number))
	g.plug(g.port(), "uplink", guestAddress(g.number))
}

// plug links the guest to one of the first node's bridges. The guest's end has the name of the bridge.
func (g *guest) plug(port, bridge, address string) {
	g.T.Helper()
	g.run("ip", "link", "add", port, "master", bridge, "up", "type", "veth",
		"peer", "name", bridge, "address", hardwareAddress(address), "netns", strconv.Itoa(g.first.Process.Pid))
}

// powerOff gives no process a chance to report or to clean up. All of them end with the first.
func (g *guest) powerOff() {
	g.T.Helper()
	g.run("ip", "link", "delete", g.port())
	g.run("ip", "link", "delete", g.fabricPort())
	g.Must(g.first.Process.Kill())
	_ = g.first.Wait() // It was killed.
}

// boot is a guest's first process. It returns only if that fails, or the kubelet ends.
func boot(ctx context.Context, name string) error {
	number, err := strconv.Atoi(os.Getenv(numberVariable))
	if err != nil {
		return err
	}
	address, pool := guestAddress(number), os.Getenv(poolVariable)
	for _, step := range []func() error{
		func() error { return prepareMachine(podSubnet(number)) },
		func() error { return errors.Join(keepOnDisk("/var/lib/kubelet"), keepOnDisk("/var/log")) },
		func() error { return startDaemons(containerd) },
		func() error { return importImage(ctx, state("../busybox.tar")) },
		func() error { return repeat(ctx, "ip", "link", "show", "uplink") },
		func() error { return joinNetwork(address) },
		func() error { return joinFabric(number) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	kubelet, err := cluster.Run("kubelet", nil, "--kubeconfig="+state("kubelet.conf"), "--config="+testdata("kubelet.yaml"),
		"--hostname-override="+name, "--node-ip="+address, "--node-labels=pool="+pool,
		"--register-with-taints="+v1alpha1.TaintPrefix+pool+":NoSchedule")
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
