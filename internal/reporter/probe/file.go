package probe

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// File passes while a path exists. It follows symbolic links, and opens nothing.
func File(path string) Probe {
	return Probe{target: "file " + path, check: func(context.Context) (Outcome, string) {
		switch _, err := os.Stat(path); {
		case err == nil:
			return Healthy, "exists"
		case errors.Is(err, fs.ErrNotExist):
			return Unhealthy, "does not exist"
		default:
			return NoAnswer, err.Error()
		}
	}}
}
