package gate

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// reboot is a change of boot ID, as it was first seen. The memory keeps it until the record has it.
type reboot struct {
	bootID     string
	at         time.Time
	heartbeats map[string]string
}

func (d *decision) noticeReboot(r *ruling) {
	bootID, seen := d.node.Status.NodeInfo.BootID, r.memory.reboot
	r.memory.reboot = nil
	switch {
	case !r.Rule.Spec.RearmOnReboot && r.Rule.Spec.Repair == nil:
		r.entry.BootID = ""
		r.entry.ForgetReboot()
	case bootID == "" || bootID == r.entry.BootID || r.Rule.Spec.DryRun:
	case r.entry.BootID == "":
		r.entry.BootID = bootID
	case seen != nil && seen.bootID == bootID:
		d.takeReboot(r, seen)
	default:
		d.takeReboot(r, &reboot{bootID: bootID, at: record.Stamp(d.now), heartbeats: d.heartbeatsFor(r.Rule)})
	}
}

func (d *decision) takeReboot(r *ruling, seen *reboot) {
	if afresh := d.noteRebootInRepair(r, seen.at); afresh || r.Rule.Spec.RearmOnReboot {
		d.rearm(r, seen)
	}
	r.entry.BootID = seen.bootID
	r.memory.reboot = seen
}

// rearm makes the node joining again. The taint, if it is there, stays ours.
func (d *decision) rearm(r *ruling, seen *reboot) {
	if !r.phase.Joining() && !r.entry.AwaitsTest() {
		// A node that has not passed yet keeps its deadline, or one that reboots in a loop would never meet it.
		r.entry.RestartDeadline()
	}
	if !r.phase.Joining() {
		r.phase = record.PhaseRejoining
	}
	r.entry.RebootedAt = seen.at
	r.entry.Heartbeats = seen.heartbeats
	r.rebooted = true
	d.forgetResults(r)
}

func (d *decision) heartbeatsFor(rule *Rule) map[string]string {
	var heartbeats map[string]string
	for _, want := range rule.Spec.Conditions {
		if heartbeats == nil {
			heartbeats = make(map[string]string, len(rule.Spec.Conditions))
		}
		heartbeats[want.Type] = heartbeatText(heartbeatOf(d.node, want.Type))
	}
	return heartbeats
}

func heartbeatText(heartbeat time.Time) string {
	if heartbeat.IsZero() {
		return ""
	}
	return text.Moment(heartbeat)
}

// beforeReboot says that a condition may be left over from before a reboot.
func beforeReboot(e *record.Entry, conditionType string, heartbeat time.Time) bool {
	if e.RebootedAt.IsZero() {
		return false
	}
	if recorded, ok := e.Heartbeats[conditionType]; ok {
		return heartbeat.IsZero() || heartbeatText(heartbeat) == recorded
	}
	// The record has no heartbeat to compare with, as when the rule has gained the condition since. Only the clocks can tell.
	return !heartbeat.After(e.RebootedAt)
}
