package memory

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestOnlyAHeapThatIsLargeForItsContainerIsCollectedSooner(t *testing.T) {
	for _, c := range []struct {
		liveMiB, limitMiB uint64
		want              int
	}{{0, 128, 30}, {500, 0, 30}, {15, 128, 30}, {50, 128, 20}, {76, 128, 15}, {50, 256, 30}} {
		if got := gcPercent(c.liveMiB<<20, c.limitMiB<<20); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	containerLimit.Store(100 << 20)
	defer containerLimit.Store(0)
	await := func(want uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for end := time.Now().Add(time.Minute); time.Now().Before(end); {
			runtime.GC()
			if metrics.Read(percent); percent[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("GOGC is %d, want %d", percent[0].Value.Uint64(), want)
	}
	paceCollections()
	kept := make([]byte, 60<<20)
	await(leastPercent)
	runtime.KeepAlive(kept)
	await(usualPercent)
}
