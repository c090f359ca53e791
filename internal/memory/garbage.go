package memory

import (
	"runtime"
	"runtime/debug"
)

// Go fills what it may use with garbage. So it gets all of GoRuntime only when the live heap needs that.
const (
	leastForGo Share = 0.6
	// beyondHeap is for garbage, stacks and the runtime's own data. With less, Go would collect all the time.
	beyondHeap Share = 0.2
)

// followHeap sets Go's memory limit now, and again after each collection.
func followHeap(container uint64, before int64) {
	limit := goLimit(liveHeap(), container)
	if limit != before { // Setting it stops the world.
		debug.SetMemoryLimit(limit)
	}
	runtime.AddCleanup(new(*byte), func(before int64) { followHeap(container, before) }, limit)
}

func goLimit(live, container uint64) int64 {
	needed := Share(live)/Share(container) + beyondHeap
	return int64(min(GoRuntime, max(leastForGo, needed)) * Share(container))
}
