package gate

import "time"

// Startup is the time in which a node is joining for a rule. It is zero for a node in service.
type Startup struct {
	// Since is when the node was created or, if Rebooted, when its reboot was noticed.
	Since    time.Time
	Rebooted bool
	// Resumed says that an earlier decision has put this start-up on record.
	Resumed bool
	// Ends says that the plan puts the node in service.
	Ends bool
}

// startup must be read before a pass makes the entry forget the reboot.
func (d *decision) startup(r *ruling) Startup {
	if !r.Phase.Joining() {
		return Startup{}
	}
	stored := d.record.Rules[r.Rule.Key]
	// The admission policy's entries are joining too, but have no start.
	decided := stored.Phase.Joining() && (!stored.Holds() || !stored.HeldSince.IsZero())
	startup := Startup{Since: d.node.CreationTimestamp.Time, Resumed: decided && !r.rebooted}
	if !r.entry.RebootedAt.IsZero() {
		startup.Since, startup.Rebooted = r.entry.RebootedAt, true
	}
	return startup
}
