package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
)

// podMemory is the shipped limit, in MiB. The benchmark makes no cgroup, as that takes root. It gives Go the limit
// that the manager would derive from one, and compares the live heap with the share at which checks would turn unknown.
const podMemory = 128

// setPodEnvironment is for the processes that start before it is undone.
func (r *rig) setPodEnvironment() (undo func()) {
	r.check(errors.Join(
		os.Setenv("GOMEMLIMIT", fmt.Sprintf("%.0fMiB", podMemory*memory.GoRuntime)), os.Setenv("GODEBUG", "gctrace=1")))
	return func() { r.check(errors.Join(os.Unsetenv("GOMEMLIMIT"), os.Unsetenv("GODEBUG"))) }
}

// collection finds the live heap in a line of gctrace, which rounds it down to MiB.
var collection = regexp.MustCompile(`\d+->\d+->(\d+) MB`)

func (r *rig) noteLiveHeap() {
	if !r.asInPod || r.manager == nil {
		return
	}
	collections := collection.FindAllStringSubmatch(r.manager.Log(), -1)
	if len(collections) == 0 {
		r.fail(errors.New("the manager's log shows no collection"))
	}
	for _, found := range collections {
		live, err := strconv.ParseFloat(found[1], 64)
		r.check(err)
		r.peakHeap = max(r.peakHeap, live+1)
	}
}

// step runs one part of a case, and logs the memory so far.
func (r *rig) step(what string, do func()) {
	r.timed(what, do)
	r.noteLiveHeap()
	if process, ok := r.process(); ok {
		status, err := process.NewStatus()
		r.check(err)
		progress("  peak %.1f MiB, largest live heap %.0f MiB; now %.1f MiB of code; manager's CPU %s",
			r.notePeak(), r.peakHeap, float64(status.RssFile)/(1<<20), short(r.managerCPU()))
	}
}

func (r *rig) addMemory(t *table, load string, limit float64) {
	if r.noteLiveHeap(); r.ctx.Err() != nil {
		return // A case that was cut short has not reached its peak.
	}
	t.add(load+": peak resident memory", "", "", r.notePeak(), limit, " MiB")
	t.add(load+": largest live heap, against that at which checks turn unknown", "", "",
		r.peakHeap, podMemory*float64(memory.Checks), " MiB")
}
