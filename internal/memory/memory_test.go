package memory

import (
	"runtime"
	"testing"
)

func TestChecksRunOutOfRoomFirstAndGetItBack(t *testing.T) {
	const limit = 100 << 20
	kept := make([]byte, limit*57/100)
	runtime.GC()
	if !Checks.HasRoom() {
		t.Error("there is no room although there is no limit")
	}
	containerLimit.Store(limit)
	defer containerLimit.Store(0)
	if checks, core := Checks.HasRoom(), NodesAndRules.HasRoom(); checks || !core {
		t.Errorf("at 57%% of the limit, checks have room: %v, nodes and rules have room: %v", checks, core)
	}
	runtime.KeepAlive(kept)
	collectedAt.Store(0)
	if !Checks.HasRoom() {
		t.Error("memory that has been given up still counts")
	}
}
