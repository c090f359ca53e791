package probe

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// pipeWait is how long to wait for the output of a command that has ended, whose
// children may hold the pipe open.
const pipeWait = 500 * time.Millisecond

// Exec passes while a command exits with 0. No shell is involved.
func Exec(argv []string) (Probe, error) {
	if len(argv) == 0 || argv[0] == "" {
		return Probe{}, errors.New("must name a program")
	}
	// The arguments may hold credentials, so messages name only the program.
	return Probe{target: "exec " + argv[0], check: func(ctx context.Context) (Outcome, string) {
		var output head
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, pipeWait
		switch err := runContained(cmd); {
		case cmd.ProcessState == nil:
			return NoAnswer, err.Error()
		case cmd.ProcessState.Success():
			return Healthy, cmd.ProcessState.String()
		case !cmd.ProcessState.Exited() && ctx.Err() != nil:
			return NoAnswer, ctx.Err().Error()
		default:
			return Unhealthy, withOutput(cmd.ProcessState.String(), string(output))
		}
	}}, nil
}

// head keeps the start of what is written to it. It accepts the rest too, so
// that a talkative command neither blocks nor dies of a broken pipe.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxRead-len(*h))]...)
	return len(p), nil
}
