package record

import "time"

// Repair is how far a rule is with the repair of a node.
type Repair struct {
	// Steps counts those that are over. A request that was withdrawn is none.
	Steps uint8 `json:"steps,omitempty"`
	// Failing says that the node is held, and definitely fails.
	Failing bool `json:"failing,omitempty"`
	// RequestedAt is set while the request of the next step stands.
	RequestedAt time.Time `json:"requestedAt,omitzero"`
	// RebootedAt is from when the node has had its time to pass. Reboots counts those that have given it that time
	// unasked, since it last passed.
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
	Reboots    uint8     `json:"reboots,omitempty"`
	// PassedAt is when the node first passed after its last step.
	PassedAt time.Time `json:"passedAt,omitzero"`
	// Exhausted says that no step is left, and that this has been reported.
	Exhausted bool `json:"exhausted,omitempty"`
}

// UnderWay says that a step has begun, and that the node has not passed since.
func (r Repair) UnderWay() bool { return !r.RequestedAt.IsZero() || r.Steps > 0 && r.PassedAt.IsZero() }

// EndStep counts the step whose request stood.
func (r *Repair) EndStep() { *r = Repair{Steps: r.Steps + 1} }

func (r Repair) sanitized() Repair {
	r.RequestedAt = Storable(r.RequestedAt)
	r.RebootedAt = Storable(r.RebootedAt)
	r.PassedAt = Storable(r.PassedAt)
	return r
}
