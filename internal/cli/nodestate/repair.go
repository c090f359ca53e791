package nodestate

import (
	"fmt"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// RepairStates has the one that most needs a person first.
var RepairStates = []gate.RepairState{
	gate.RepairExhausted, gate.RepairWanted, gate.RepairRequested, gate.RepairRecovering, gate.RepairWaiting,
}

// Repair is how far a held node is with a rule's repair.
type Repair struct {
	State gate.RepairState `json:"state"`
	// Step, from 1, is the one that is next or requested. Action is empty once all are over.
	Step   int32               `json:"step"`
	Steps  int                 `json:"steps"`
	Action v1alpha1.TaskAction `json:"action,omitempty"`
	// Until is the earliest time at which the state ends by itself.
	Until time.Time `json:"until,omitzero"`
}

// RepairOf is nil for a node that is not in line for a repair.
func RepairOf(v *gate.Verdict) *Repair {
	if v.Repair.State == "" || v.Rule.Spec.DryRun {
		return nil
	}
	return &Repair{
		State: v.Repair.State, Step: v.Repair.Step, Steps: len(v.Rule.Spec.Repair.Steps), Action: v.Repair.Action,
		Until: v.Repair.Due,
	}
}

// StepWords names the step that is next or requested.
func (r *Repair) StepWords() string {
	return fmt.Sprintf("step %d of %d (%s)", r.Step, r.Steps, r.Action)
}

// words names no moment, so that nodes can share them.
func (r *Repair) words() string {
	switch {
	case r.State == gate.RepairRecovering:
		return "in repair: the node has rebooted, and has its time to pass"
	case r.State == gate.RepairExhausted && r.Action != "":
		return "in repair: " + r.StepWords() + " is requested, and is past repair.timeout"
	case r.Action == "":
		return "repair has no step left"
	case r.State == gate.RepairRequested:
		return "in repair: " + r.StepWords() + " is requested"
	case r.State == gate.RepairWanted:
		return "repair " + r.StepWords() + " is due"
	}
	return "repair " + r.StepWords() + " follows if it keeps failing"
}
