// Package memory keeps the manager within its container's memory limit. A manager that is killed for its memory
// is killed again at every start, with every new node held and nothing to say why.
package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-logr/logr"
)

// Share is a part of the container's memory.
type Share float64

const (
	// Checks is how large the live heap may be for the cache of a check to grow. It is the smaller share, so that
	// a check that selects too much does not stop the watch of nodes.
	Checks Share = 0.55
	// NodesAndRules is the same for the caches that every rule needs.
	NodesAndRules Share = 0.6
	// GoRuntime is the most that Go may use, garbage included. The rest is for the program's own code.
	GoRuntime Share = 0.75
)

// containerLimit is in bytes, or 0 where there is none or Tune has not run.
var containerLimit atomic.Uint64

// collectedAt is the Unix second of the last forced collection. There is at most one in each.
var collectedAt atomic.Int64

// Tune reads the container's limit. It leaves alone what GOGC and GOMEMLIMIT set.
func Tune(log logr.Logger) {
	if os.Getenv("GOGC") == "" {
		// The heap is mostly bytes without pointers, so collecting sooner costs little, and the pod has 128Mi.
		debug.SetGCPercent(30)
	}
	limit, err := memlimit.FromCgroup()
	if err != nil {
		log.V(1).Info("Running without a memory limit", "cause", err.Error())
		return
	}
	containerLimit.Store(limit)
	if os.Getenv("GOMEMLIMIT") == "" {
		followHeap(limit, 0)
	}
	log.V(1).Info("Read the container's memory limit", "bytes", limit)
}

// HasRoom says whether the live heap is within this share.
func (s Share) HasRoom() bool {
	allowed := uint64(float64(s) * float64(containerLimit.Load()))
	if allowed == 0 || liveHeap() < allowed {
		return true
	}
	// The figure is from the last collection, and a list may have been given up since.
	if now := time.Now().Unix(); collectedAt.Swap(now) != now {
		runtime.GC()
	}
	return liveHeap() < allowed
}

func liveHeap() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
