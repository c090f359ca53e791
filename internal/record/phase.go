package record

// Phase is how far a node has come with one rule. The values are stored.
//
//	new ──loses the taint──> open ──passes──┐
//	 └──────────────passes──────────────────┴──> in service, or complete ──reboots──> rejoining ──passes──┐
//	                                                      ^───────────────────────────────────────────────┘
type Phase string

// The phases.
const (
	// PhaseNew is a node that has never passed, and has had the taint all along. It can have run no work.
	PhaseNew Phase = "new"
	// PhaseOpen is a node that has never passed, and has been without the taint, as under a bypass.
	PhaseOpen Phase = "open"
	// PhaseRejoining is a node that has not passed since it rebooted.
	PhaseRejoining Phase = "rejoining"
	// PhaseInService is a node that may be running work. It is stored only while the node is young.
	PhaseInService Phase = "serving"
	// PhaseComplete is a node whose bootstrap is over. The completion marker stores it.
	PhaseComplete Phase = "complete"

	// PhaseUnmet is a node of which the record says nothing, so that its age decides.
	PhaseUnmet Phase = ""
	// PhaseLeft is the same, but for a node that was joining when the rule stopped selecting it.
	PhaseLeft Phase = "left"
)

// Joining says that the node has not passed since it was created or rebooted.
func (p Phase) Joining() bool { return p.NeverPassed() || p == PhaseRejoining }

// NeverPassed says that the node has been joining since it was created.
func (p Phase) NeverPassed() bool { return p == PhaseNew || p == PhaseOpen }

// Opened returns the phase of a node that is without the taint.
func (p Phase) Opened() Phase {
	if p == PhaseNew {
		return PhaseOpen
	}
	return p
}

// Footing is how a hold of a node in service stands under the rule's limit. The values are stored.
type Footing string

// The footings.
const (
	// FootingFirm is a hold that no limit ends.
	FootingFirm Footing = ""
	// FootingExempt is a hold that has no place, and must get one if only a limited cause is left.
	FootingExempt Footing = "exempt"
	// FootingYielding is a hold that only waits for a test, and gives up its place to a node with a better claim.
	FootingYielding Footing = "yielding"
)
