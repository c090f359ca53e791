package counts

import (
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Gauges is the part of a row that only metrics read. Work that comes and goes changes it, so it must not reach a
// rule's status.
type Gauges struct {
	Retests []Retest
	// Running names the tests whose pods run.
	Running    []string
	Repair     RepairStage
	Unattended []Trouble
}

// GaugeCounts sums up the Gauges of a rule's rows.
type GaugeCounts struct {
	Retests    map[Retest]int
	Running    map[string]int
	Repairs    map[RepairStage]int
	Unattended map[Trouble]int
}

// Retest is where a node stands with a test that has retest.every.
type Retest struct {
	Check    string
	State    Freshness
	WaitsFor Obstacle
}

// Freshness says how old a node's last pass is.
type Freshness string

// The values of Freshness.
const (
	InTime      Freshness = "in_time"
	Overdue     Freshness = "overdue"
	NeverTested Freshness = "never_tested"
)

// Obstacle is what a node that is not tested in time waits for.
type Obstacle string

// The obstacles.
const (
	NoObstacle Obstacle = ""
	// ObstacleWork is that of a busy node.
	ObstacleWork Obstacle = "work"
	// ObstacleTest is that of an idle node: only the test itself is missing.
	ObstacleTest Obstacle = "test"
	// ObstacleOther is all else, such as a cordon, a taint or another test.
	ObstacleOther Obstacle = "other"
)

// Retests returns all that a node can have for a check.
func Retests(check string) []Retest {
	all := []Retest{{check, InTime, NoObstacle}}
	for _, state := range []Freshness{Overdue, NeverTested} {
		for _, obstacle := range []Obstacle{ObstacleWork, ObstacleTest, ObstacleOther} {
			all = append(all, Retest{check, state, obstacle})
		}
	}
	return all
}

// RepairStage is a node's state of repair, with the step that it is about.
type RepairStage string

// The stages.
const (
	RepairWaiting    RepairStage = "waiting"
	RebootDue        RepairStage = "reboot_due"
	RebootRequested  RepairStage = "reboot_requested"
	RepairRecovering RepairStage = "recovering"
	ReplaceDue       RepairStage = "replace_due"
	ReplaceRequested RepairStage = "replace_requested"
	RepairExhausted  RepairStage = "exhausted"
)

// RepairStages has all of them.
var RepairStages = []RepairStage{
	RepairWaiting, RebootDue, RebootRequested, RepairRecovering, ReplaceDue, ReplaceRequested, RepairExhausted,
}

// Trouble is a reason for a person to look at a node. Check is set for a failed test.
type Trouble struct {
	Cause TroubleCause
	Check string
}

// TroubleCause is the kind of a Trouble.
type TroubleCause string

// The causes.
const (
	TroubleOverdue    TroubleCause = "overdue"
	TroubleQuarantine TroubleCause = "quarantine"
	TroubleFailedTest TroubleCause = "failed_test"
)

// activity is what all rules together are doing to a node.
type activity struct {
	// repair says that some rule has the node's repair in hand. That one speaks up if it needs a person.
	repair bool
	retest bool
}

func activityOf(verdicts []gate.Verdict) (a activity) {
	for i := range verdicts {
		v := &verdicts[i]
		a.repair = a.repair || v.Repair.State != "" && v.Rule.Enforcing()
		for j := range v.Tests {
			retest := v.Tests[j].Retest
			a.retest = a.retest || retest != nil && retest.State.UnderWay()
		}
	}
	return a
}

func gaugesOf(v *gate.Verdict, node activity) Gauges {
	g := Gauges{Repair: stageOf(v.Repair)}
	for i := range v.Tests {
		test := &v.Tests[i]
		state := test.State
		if test.Retest != nil {
			state = test.Retest.State
			g.Retests = append(g.Retests, retestOf(test, node))
		}
		// On a node that is out of reach, a pod seems to run for ever.
		if state == gate.TestRunning && !v.Unschedulable {
			g.Running = append(g.Running, test.Check)
		}
	}
	if !node.repair {
		g.Unattended = troublesOf(v)
	}
	return g
}

func retestOf(test *gate.TestStatus, node activity) Retest {
	retest := Retest{test.Check, Overdue, ObstacleOther}
	switch {
	case test.Retest.LastPass.IsZero():
		retest.State = NeverTested
	case !test.Retest.Overdue:
		return Retest{test.Check, InTime, NoObstacle}
	}
	runsAnother := node.retest && !test.Retest.State.UnderWay()
	switch {
	case test.Spare && !runsAnother:
		retest.WaitsFor = ObstacleTest
	case test.Work != "":
		retest.WaitsFor = ObstacleWork
	}
	return retest
}

func stageOf(repair gate.RepairStatus) RepairStage {
	due, requested := ReplaceDue, ReplaceRequested
	if repair.Action == v1alpha1.TaskActionReboot {
		due, requested = RebootDue, RebootRequested
	}
	switch repair.State {
	case gate.RepairWaiting:
		return RepairWaiting
	case gate.RepairWanted:
		return due
	case gate.RepairRequested:
		return requested
	case gate.RepairRecovering:
		return RepairRecovering
	case gate.RepairExhausted:
		return RepairExhausted
	}
	return ""
}

func troublesOf(v *gate.Verdict) (troubles []Trouble) {
	staysAsPartner := v.State == gate.StateSettling && !v.StaysAsPartnerUntil().IsZero()
	if v.Overdue && !staysAsPartner {
		troubles = append(troubles, Trouble{Cause: TroubleOverdue})
	}
	if v.Quarantine.Active() {
		troubles = append(troubles, Trouble{Cause: TroubleQuarantine})
	}
	for i := range v.Tests {
		if v.Tests[i].State == gate.TestFailed {
			troubles = append(troubles, Trouble{TroubleFailedTest, v.Tests[i].Check})
		}
	}
	return troubles
}

func (g *Gauges) equal(other *Gauges) bool {
	return g.Repair == other.Repair && slices.Equal(g.Retests, other.Retests) &&
		slices.Equal(g.Running, other.Running) && slices.Equal(g.Unattended, other.Unattended)
}

func newGaugeCounts() GaugeCounts {
	return GaugeCounts{map[Retest]int{}, map[string]int{}, map[RepairStage]int{}, map[Trouble]int{}}
}

func (c GaugeCounts) clone() GaugeCounts {
	return GaugeCounts{maps.Clone(c.Retests), maps.Clone(c.Running), maps.Clone(c.Repairs), maps.Clone(c.Unattended)}
}

func (c GaugeCounts) add(g *Gauges, sign int) {
	for _, retest := range g.Retests {
		addTo(c.Retests, retest, sign)
	}
	for _, check := range g.Running {
		addTo(c.Running, check, sign)
	}
	if g.Repair != "" {
		addTo(c.Repairs, g.Repair, sign)
	}
	for _, trouble := range g.Unattended {
		addTo(c.Unattended, trouble, sign)
	}
}
