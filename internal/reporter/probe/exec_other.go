//go:build !linux

package probe

import "os/exec"

// runContained ends only the command itself: the reporter ships for Linux alone.
func runContained(cmd *exec.Cmd) error { return cmd.Run() }
