//go:build e2e && linux

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// execute runs a program to its end, and returns all that it printed.
func execute(stdin string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	return string(output), err
}

func state(name string) string { return filepath.Join(cluster.Dir, name) }

func newNamespaces() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		// Unlike a clone flag, this also stops mounts from spreading to the machine.
		Unshareflags: syscall.CLONE_NEWNS,
	}
}

// prepareMachine makes the namespaces look like a node of its own that has just booted. What it mounts over the given
// folders is lost when it stops.
func prepareMachine(podSubnet string, volatile ...string) error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside the test's own namespaces: unset it", stateVariable)
	}
	if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	for _, dir := range append(volatile, staticPodDir, "/run", "/var/lib/cni", "/usr/libexec/kubernetes") {
		if err := errors.Join(os.MkdirAll(dir, 0o755), syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755")); err != nil {
			return fmt.Errorf("hide %s: %w", dir, err)
		}
	}
	// These have no namespace. The kubelet reads the boot ID, and would set the others for the whole machine.
	for setting, value := range map[string]string{
		"vm/overcommit_memory": "0", "vm/panic_on_oom": "0", "kernel/panic": "0", "kernel/panic_on_oops": "0",
		"kernel/keys/root_maxkeys": "0", "kernel/keys/root_maxbytes": "0", "kernel/random/boot_id": string(uuid.NewUUID()),
	} {
		decoy := state("sysctl-" + filepath.Base(setting))
		if err := errors.Join(os.WriteFile(decoy, []byte(value+"\n"), 0o644),
			syscall.Mount(decoy, "/proc/sys/"+setting, "", syscall.MS_BIND, "")); err != nil {
			return fmt.Errorf("hide %s: %w", setting, err)
		}
	}
	if err := syscall.Mount("", "/", "", syscall.MS_SHARED|syscall.MS_REC, ""); err != nil {
		return fmt.Errorf("share mounts with the containers: %w", err)
	}
	network, err := os.ReadFile(testdata("network.conflist"))
	network = bytes.ReplaceAll(network, []byte("$SUBNET"), []byte(podSubnet))
	return errors.Join(err, os.WriteFile("/var/lib/cni/network.conflist", network, 0o644))
}

// joinNetwork gives the link "uplink" its address. Service addresses need a route before kube-proxy's rules see them,
// and this one leads nowhere but to the other nodes.
func joinNetwork(address string) error {
	_, err := execute("link set lo up\nlink set uplink up\naddress add "+address+"/24 dev uplink\n"+
		"route add default dev uplink\n", "ip", "-batch", "-")
	return err
}

// hardwareAddress follows from the IP address, so that the neighbours' caches stay right.
func hardwareAddress(address string) string {
	return append(net.HardwareAddr{2, 0}, net.ParseIP(address).To4()...).String()
}

// writeBusybox saves Debian's busybox as an image, under the name that the static pod pulls.
// It is the sandbox and every workload too.
func writeBusybox(path string) error {
	const script = `
mkdir -p root/bin && cp /bin/busybox root/bin/ && for applet in $(/bin/busybox --list); do [ -e root/bin/$applet ] || ln -s busybox root/bin/$applet; done
tar -C root -cf rootfs.tar .
printf '{"os":"linux","architecture":"%s","config":{"Cmd":["/bin/sleep","1000000"],"Env":["PATH=/bin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
  "$(dpkg --print-architecture)" "$(sha256sum <rootfs.tar | cut -d' ' -f1)" >image.json
printf '[{"RepoTags":["%s"],"Config":"image.json","Layers":["rootfs.tar"]}]' "$1" >manifest.json
tar -cf "$2" manifest.json image.json rootfs.tar`
	dir, err := os.MkdirTemp(cluster.Dir, "busybox-")
	if err != nil {
		return err
	}
	cmd := exec.Command("sh", "-ec", script, "sh", busybox, path)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make the busybox image: %w\n%s", err, bytes.TrimSpace(output))
	}
	return nil
}
