package testcluster

import "syscall"

// childAttributes makes a child die with its parent, even one that panics or is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
