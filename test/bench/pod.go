package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
)

// podMemory is the shipped limit, in MiB.
const podMemory = 128

// asPod returns a script that runs a program with a trace of its collections. In a cgroup the program's file is read
// afresh, so that its code counts there too. Without one, Go gets the highest limit that the manager would derive from it.
func (r *rig) asPod(program string) string {
	limit := fmt.Sprintf("export GOMEMLIMIT=%.0fMiB", podMemory*memory.GoRuntime)
	if r.cgroup != "" {
		limit = `sync "$program"; dd if="$program" iflag=nocache count=0 status=none; echo $$ >` +
			quoted(filepath.Join(r.cgroup, "cgroup.procs"))
	}
	path := filepath.Join(r.cluster.Dir, "manager")
	r.check(os.WriteFile(path, fmt.Appendf(nil, `#!/bin/sh -e
program=%s
%s
GODEBUG="gctrace=1,$GODEBUG" exec "$program" "$@"
`, quoted(program), limit), 0o700))
	return path
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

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
	progress("  %s; largest live heap %.0f MiB; manager's CPU %s", r.describeMemory(), r.peakHeap, short(r.managerCPU()))
}

func (r *rig) describeMemory() string {
	process, ok := r.process()
	if !ok {
		return "no manager"
	}
	status, err := process.NewStatus()
	r.check(err)
	return fmt.Sprintf("peak %.1f MiB, now %.1f of code and %.1f of data",
		r.notePeak(), float64(status.RssFile)/(1<<20), float64(status.RssAnon)/(1<<20))
}

func (r *rig) addMemory(t *table, limit float64) {
	if r.noteLiveHeap(); r.ctx.Err() != nil {
		return // A case that was cut short has not reached its peak.
	}
	t.add("peak resident memory", "", "", r.notePeak(), limit, " MiB")
	t.add("largest live heap, against that at which checks turn unknown", "", "",
		r.peakHeap, podMemory*float64(memory.Checks), " MiB")
}
