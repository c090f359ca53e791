package manager

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-logr/logr"
)

// heapShare is the part of the container's memory that Go may use. The rest is for the program's own code.
const heapShare = 0.75

// tuneMemory leaves alone what GOGC and GOMEMLIMIT set.
func tuneMemory(log logr.Logger) {
	if os.Getenv("GOGC") == "" {
		// The heap is mostly bytes without pointers, so collecting sooner costs little, and the pod has 128Mi.
		debug.SetGCPercent(50)
	}
	limit, err := memlimit.Set(memlimit.WithRatio(heapShare))
	if err != nil {
		log.V(1).Info("Cannot read the container's memory limit", "cause", err.Error())
		return
	}
	log.V(1).Info("Set Go's memory limit", "bytes", limit)
}
