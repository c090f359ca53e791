//go:build e2e && linux

// Package fleet runs the manager beside real Karpenter, kube-controller-manager and kube-scheduler, with kwok
// in place of the kubelets. `make e2e-fleet` builds what it needs and runs it. The tests share the cluster. Each
// has a NodePool of its own, made from the shipped recipe, and ends with an audit of every binding in that pool.
package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// isolatedVariable is set only inside the network namespace.
const isolatedVariable = "NRC_FLEET_ISOLATED"

func TestMain(m *testing.M) {
	run := runIsolated
	if os.Getenv(isolatedVariable) != "" {
		run = func() error { return runTests(m) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runIsolated runs the tests again in a new network namespace, because Karpenter listens on every address.
func runIsolated() error {
	inside := exec.Command("/proc/self/exe", os.Args[1:]...)
	inside.Env = append(os.Environ(), isolatedVariable+"=true")
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		inside.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		inside.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		inside.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := inside.Start(); err != nil {
		return fmt.Errorf("enter a network namespace, which needs root or user namespaces: %w", err)
	}
	return inside.Wait()
}

func runTests(m *testing.M) error {
	log.SetLogger(logr.Discard())
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback interface: %w", err)
	}
	if err := startFleet(context.Background()); err != nil {
		return fmt.Errorf("start the fleet: %w", err)
	}
	if m.Run() != 0 {
		// The processes end with this one, and their folder stays.
		return fmt.Errorf("the cluster's logs are in %s", cluster.Dir)
	}
	cluster.Stop()
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
