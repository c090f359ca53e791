package main

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

func (r *rig) process() (procfs.Proc, bool) {
	if r.manager == nil {
		return procfs.Proc{}, false
	}
	process, err := procfs.NewProc(r.manager.PID())
	return process, r.check(err)
}

func (r *rig) notePeak() float64 {
	if process, ok := r.process(); ok {
		status, err := process.NewStatus()
		r.check(err)
		r.peak = max(r.peak, float64(status.VmHWM)/(1<<20))
	}
	return r.peak
}

func (r *rig) managerCPU() time.Duration {
	if r.manager == nil {
		return 0
	}
	return r.cpuOf(r.manager.PID())
}

func (r *rig) cpuOf(pid int) time.Duration {
	process, err := procfs.NewProc(pid)
	if !r.check(err) {
		return 0
	}
	stat, err := process.Stat()
	r.check(err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// cpuTimes has the CPU that each process has used so far.
type cpuTimes struct{ apiServer, etcd, bench, manager time.Duration }

func (r *rig) cpuTimes() cpuTimes {
	return cpuTimes{
		apiServer: r.cpuOf(r.cluster.APIServer().PID()), etcd: r.cpuOf(r.cluster.Etcd().PID()),
		bench: r.cpuOf(os.Getpid()), manager: r.managerCPU(),
	}
}

func (now cpuTimes) since(before cpuTimes) string {
	return fmt.Sprintf("API server %s, etcd %s, benchmark %s, manager %s", short(now.apiServer-before.apiServer),
		short(now.etcd-before.etcd), short(now.bench-before.bench), short(now.manager-before.manager))
}
