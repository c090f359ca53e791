package probe

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// runContained runs a command, then kills and reaps all that it started.
func runContained(cmd *exec.Cmd) error {
	// Orphans come to this process, even those that leave the command's process group.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt the command's orphans: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return err
	}
	command, statErr := stat(cmd.Process.Pid)
	err := cmd.Wait()
	_ = cmd.Cancel() // Most often the group is empty.
	// Each round hands the next generation to this process.
	for more := statErr == nil; more; {
		more = reapOrphans(command.Starttime)
	}
	return err
}

// reapOrphans ends the children that a command started at the given tick left
// behind, and says whether it ended any. It spares other children: those in this
// session, such as a credential plugin, and those from before the command.
func reapOrphans(since uint64) (reaped bool) {
	err := unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	if errors.Is(err, unix.ECHILD) {
		return false
	}
	session, _ := unix.Getsid(0)      // It cannot fail for the caller itself.
	processes, _ := procfs.AllProcs() // Without /proc, the kill of the group is all that can be done.
	for _, process := range processes {
		child, err := process.Stat()
		if err != nil || child.PPID != os.Getpid() || child.Session == session || child.Starttime < since {
			continue
		}
		if unix.Kill(child.PID, unix.SIGKILL) == nil {
			_, _ = unix.Wait4(child.PID, nil, 0, nil) // If interrupted, the next round finds it again.
			reaped = true
		}
	}
	return reaped
}

func stat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}
