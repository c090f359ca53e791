package probe

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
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
	target := "exec " + argv[0]
	return Probe{target: target, check: func(ctx context.Context) (Outcome, string) {
		var output tail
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
			exit := cmd.ProcessState.String()
			room := MaxMessage - len(heading(target)+exit+": ")
			return Unhealthy, withOutput(exit, output.end(room))
		}
	}}, nil
}

// tail keeps the end of what is written to it, as that is where a command gives its verdict.
type tail struct {
	kept []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.cut = t.cut || len(t.kept)+len(p) > maxRead
	t.kept = append(t.kept, p[max(0, len(p)-maxRead):]...)
	t.kept = slices.Delete(t.kept, 0, max(0, len(t.kept)-maxRead))
	return len(p), nil
}

// end returns the last words, in at most limit bytes.
func (t *tail) end(limit int) string {
	output := string(t.kept)
	if t.cut {
		// The first word may be the rest of a URL, whose credentials would no longer be recognized.
		// One that fills half of the buffer is rather data, such as JSON.
		if i := strings.IndexFunc(output, unicode.IsSpace); i >= 0 && i < maxRead/2 {
			output = output[i:]
		}
		output = "..." + output
	}
	return text.PlainEnd(scrub(output), limit)
}
