//go:build e2e && linux

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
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

// prepareMachine makes the namespaces look like a node of its own.
func prepareMachine() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside the test's own namespaces: unset it", stateVariable)
	}
	if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	for _, dir := range []string{
		kubernetesDir, "/run", "/var/lib/kubelet", "/var/lib/cni", "/var/log", "/usr/libexec/kubernetes",
	} {
		if err := errors.Join(os.MkdirAll(dir, 0o755), syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755")); err != nil {
			return fmt.Errorf("hide %s: %w", dir, err)
		}
	}
	// These have no namespace, and the kubelet would set them for the whole machine.
	for _, setting := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys",
		"kernel/keys/root_maxbytes",
	} {
		decoy := state("sysctl-" + filepath.Base(setting))
		if err := errors.Join(os.WriteFile(decoy, []byte("0\n"), 0o644),
			syscall.Mount(decoy, "/proc/sys/"+setting, "", syscall.MS_BIND, "")); err != nil {
			return fmt.Errorf("hide %s: %w", setting, err)
		}
	}
	if err := syscall.Mount("", "/", "", syscall.MS_SHARED|syscall.MS_REC, ""); err != nil {
		return fmt.Errorf("share mounts with the containers: %w", err)
	}
	// Service addresses need a route before kube-proxy's rules see them. This one ends at an empty bridge.
	_, err := execute("link set lo up\nlink add uplink up type bridge\naddress add "+nodeIP+"/24 dev uplink\n"+
		"route add default dev uplink\n", "ip", "-batch", "-")
	return errors.Join(err, os.Mkdir(staticPodDir, 0o755))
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
