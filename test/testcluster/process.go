package testcluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const pollPause = 50 * time.Millisecond

// Process is a program that a cluster started. Its output goes to a file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
}

// Run starts a program that ends, at the latest, with the cluster. The entries of
// env are added to the environment.
func (c *Cluster) Run(path string, env []string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, filepath.Base(path)+"-*.log")
	if err != nil {
		return nil, fmt.Errorf("create the log of %s: %w", path, err)
	}
	defer log.Close()

	p := &Process{cmd: exec.Command(path, args...), logPath: log.Name(), done: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = childAttributes()
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", path, err)
	}
	go func() {
		_ = p.cmd.Wait() // ExitCode tells how it ended.
		close(p.done)
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode waits for the process to end. It returns -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process at once.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop ends the process as a kubelet would: SIGTERM, and SIGKILL after 30 seconds.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(30 * time.Second):
		p.Kill()
	}
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Races returns the first data race that one of the cluster's programs has reported, or nil.
func (c *Cluster) Races() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.processes {
		if _, rest, found := strings.Cut(p.Log(), "WARNING: DATA RACE"); found {
			report, _, _ := strings.Cut(rest, "==================")
			return fmt.Errorf("%s has a data race:%s", filepath.Base(p.cmd.Path), report)
		}
	}
	return nil
}

// await polls until ready says so, and fails with the end of the log if the process dies first.
func (p *Process) await(ctx context.Context, ready func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(ctx, pollPause, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-p.done:
			return false, fmt.Errorf("it exited with code %d", p.ExitCode())
		default:
			return ready(ctx), nil
		}
	})
	if err != nil {
		log := p.Log()
		return fmt.Errorf("wait for %s: %w; its log ends:\n%s",
			filepath.Base(p.cmd.Path), err, log[max(0, len(log)-3000):])
	}
	return nil
}

var ports struct {
	sync.Mutex
	tried int
}

// FreePort returns a loopback port that nothing listens on. It lies below the
// kernel's range for outgoing connections, so none of those can take it meanwhile,
// and each process starts its search elsewhere.
func FreePort() (int, error) {
	const first, count, stride = 10000, 22000, 733
	ports.Lock()
	defer ports.Unlock()
	for range count {
		ports.tried++
		port := first + (os.Getpid()*stride+ports.tried)%count
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free port from %d to %d", first, first+count)
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
