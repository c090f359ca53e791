package memory

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestGoGetsMoreOfTheContainerOnlyForALargeHeap(t *testing.T) {
	for live, want := range map[uint64]int64{0: 600, 400: 600, 500: 700, 550: 750, 900: 750} {
		if got := goLimit(live<<20, 1000<<20); (got+1<<19)>>20 != want {
			t.Errorf("with %d of 1000 MiB live, it gets %d bytes, want %d MiB", live, got, want)
		}
	}
}

func TestTheLimitFollowsTheHeap(t *testing.T) {
	const container = 100 << 20
	await := func(share Share) {
		t.Helper()
		for end := time.Now().Add(time.Minute); debug.SetMemoryLimit(-1) != int64(share*container); runtime.GC() {
			if time.Now().After(end) {
				t.Fatalf("the limit is %d, want %v of %d", debug.SetMemoryLimit(-1), share, container)
			}
		}
	}
	followHeap(container, 0)
	kept := make([]byte, 60<<20)
	await(GoRuntime)
	runtime.KeepAlive(kept)
	await(leastForGo)
}
