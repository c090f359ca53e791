package metrics

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
)

var (
	repairNodes = define("repair_nodes", Gauge,
		"Held nodes by their state of repair: waiting (for repair.after), reboot_due, reboot_requested, "+
			"recovering (rebooted, and not passed yet), replace_due, replace_requested, or exhausted (no step is left).",
		"rule", "state")
	repairPaused = define("repair_paused", Gauge,
		"1 while so many nodes fail that the rule starts no step of a repair, else 0.", "rule")
	repairDelay = define("repair_delay_seconds", Gauge,
		"The longest time for which a failing node's next step of repair has been due, and not requested.", "rule")
)

func (g gauges) collectRepair(e emitter, summary counts.Summary) {
	rule := summary.Rule
	if rule.Spec.Repair == nil {
		return
	}
	for _, stage := range counts.RepairStages {
		e.emit(repairNodes, summary.Counts.Gauges.Repairs[stage], rule.Name, string(stage))
	}
	e.emit(repairPaused, one(summary.Counts.Fleet.Paused()), rule.Name)
	e.emit(repairDelay, int(g.Counts.LongestRepairDelay(rule, time.Now()).Seconds()), rule.Name)
}
