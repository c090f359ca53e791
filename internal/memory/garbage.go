package memory

import (
	"runtime"
	"runtime/debug"
)

// Garbage may pile up to a percentage of the live heap, which is Go's GOGC. Less of it costs more CPU, so it falls
// below the usual one only where the heap is large for its container.
const (
	usualPercent, leastPercent       = 30, 15
	garbage                    Share = 0.08
)

// paceCollections sets GOGC now, and again after each collection.
func paceCollections() {
	var pace func(before int)
	pace = func(before int) {
		percent := gcPercent(liveHeap(), containerLimit.Load())
		if percent != before { // Setting it stops the world.
			debug.SetGCPercent(percent)
		}
		runtime.AddCleanup(new(*byte), pace, percent)
	}
	pace(0)
}

func gcPercent(live, limit uint64) int {
	if live == 0 || limit == 0 {
		return usualPercent
	}
	return int(min(usualPercent, max(leastPercent, 100*float64(garbage)*float64(limit)/float64(live))))
}
