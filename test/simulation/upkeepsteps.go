package simulation

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/upkeep"
)

var basicPoolActions = []action{
	{30, (*generator).submitJob},
	{6, (*generator).breakMachine},
	{6, (*generator).mendMachine},
	{10, (*generator).drainMachine},
}

var poolActions = []action{
	{2, (*generator).breakSeveral},
	{2, (*generator).breakWhileBusy},
	{3, (*generator).flapDriver},
	{3, (*generator).rebootMachine},
	{3, (*generator).upgradeDriver},
	{3, (*generator).scrapMachine},
	{6, (*generator).vetoMachine},
	{5, (*generator).cordonMachine},
	{2, (*generator).bypassMachine},
	{2, (*generator).changeImage},
	{1, (*generator).breakFleet},
	{1, (*generator).suspendRule},
}

func poolChange(do func(*upkeep.Pool), format string, args ...any) step {
	return newStep(func(c *cluster) { c.change(func(world) { do(c.pool) }) }, format, args...)
}

func machineChange(slot int, do func(*upkeep.Machine), format string, args ...any) step {
	return poolChange(func(p *upkeep.Pool) { do(p.Machine(slot)) }, nodeName(slot)+" "+format, args...)
}

func (g *generator) slot() int { return g.IntN(g.Nodes) }

func (g *generator) fault() upkeep.Fault {
	return upkeep.Fault{
		Symptom: pick(g, g.symptoms...),
		Outlook: pick(g, upkeep.Curable, upkeep.Curable, upkeep.Curable, upkeep.Lasting, upkeep.Lasting, upkeep.Fatal),
	}
}

func setFault(slot int, fault upkeep.Fault) step {
	return machineChange(slot, func(m *upkeep.Machine) { m.Fault = fault }, "%s %s", fault.Symptom, fault.Outlook)
}

func submit(slot int, job upkeep.Job) step {
	return machineChange(slot, func(m *upkeep.Machine) { m.Submit(job) }, "is to run the job %+v", job)
}

func (g *generator) breakMachine() step { return setFault(g.slot(), g.fault()) }

// breakSeveral has two machines want their repair at once.
func (g *generator) breakSeveral() step {
	fault := upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: g.fault().Outlook}
	return together(setFault(g.slot(), fault), setFault(g.slot(), fault))
}

func (g *generator) breakWhileBusy() step {
	slot := g.slot()
	job := upkeep.Job{GPU: g.chance(50), Length: g.seconds(0, 30)}
	return together(submit(slot, job), wait(2*time.Second), setFault(slot, g.fault()))
}

// flapDriver has a fault go by itself, perhaps just as the repair begins.
func (g *generator) flapDriver() step {
	slot, length := g.slot(), g.seconds(1, 4, 5, 13)
	return together(setFault(slot, upkeep.Fault{Symptom: upkeep.DriverDown, Outlook: upkeep.Curable}), wait(length),
		machineChange(slot, func(m *upkeep.Machine) { m.Fault = upkeep.Fault{} }, "is good again"))
}

// mendMachine prefers one that needs it, or the pool would spend its time paused.
func (g *generator) mendMachine() step {
	order := g.Perm(g.Nodes)[:(g.Nodes+1)/2]
	return poolChange(func(p *upkeep.Pool) {
		bad := slices.IndexFunc(order, func(slot int) bool { return p.Machine(slot).Fault != upkeep.Fault{} })
		p.Machine(order[max(0, bad)]).Mend()
	}, "the first bad one of the nodes %v, or else the first, is mended and rechecked", order)
}

func (g *generator) submitJob() step {
	return submit(g.slot(), upkeep.Job{GPU: g.chance(50), Length: g.seconds(1, 1, 2, 3, 5, 10, 20, 30, 30, 0)})
}

func (g *generator) drainMachine() step {
	return machineChange(g.slot(), (*upkeep.Machine).Drain, "is drained")
}

func (g *generator) rebootMachine() step {
	return machineChange(g.slot(), (*upkeep.Machine).Reboot, "reboots unasked")
}

func (g *generator) upgradeDriver() step {
	return machineChange(g.slot(), (*upkeep.Machine).UpgradeDriver, "gets a new driver")
}

func (g *generator) scrapMachine() step {
	return machineChange(g.slot(), (*upkeep.Machine).Scrap, "gives way to a new machine")
}

func (g *generator) vetoMachine() step {
	veto := pick(g, "", "", "", pick(g, upkeep.Vetoes...))
	return machineChange(g.slot(), func(m *upkeep.Machine) { m.Veto = veto }, "has the veto %q", veto)
}

func (g *generator) cordonMachine() step {
	cordoned := g.chance(15)
	return machineChange(g.slot(), func(m *upkeep.Machine) { m.Cordoned = cordoned }, "is cordoned: %t", cordoned)
}

func (g *generator) bypassMachine() step {
	length := g.seconds(3, 20)
	return machineChange(g.slot(), func(m *upkeep.Machine) { m.Bypass(length) }, "is bypassed for %s", length)
}

// changeImage may have each replacement come with a fault, which only the budget ends.
func (g *generator) changeImage() step {
	fault := pick(g, upkeep.Fault{}, upkeep.Fault{Symptom: pick(g, g.symptoms...), Outlook: upkeep.Lasting})
	return poolChange(func(p *upkeep.Pool) { p.Image = fault }, "new machines have the fault %v", fault)
}

// breakFleet has a fault hit all nodes at once, and go again.
func (g *generator) breakFleet() step {
	what, length := pick(g, "every driver", "the burn-in", "the switch"), g.seconds(20, 60, 120)
	setBroken := func(broken bool) step {
		return poolChange(func(p *upkeep.Pool) { breakAll(p, what, broken) }, "%s is broken: %t", what, broken)
	}
	return together(setBroken(true), g.scrapMachine(), wait(length), setBroken(false), poolChange(func(p *upkeep.Pool) {
		for slot := range p.Nodes {
			if what == "the burn-in" {
				p.Machine(slot).Mend()
			}
		}
	}, "a broken burn-in is followed by a recheck of all"))
}

func breakAll(p *upkeep.Pool, what string, broken bool) {
	switch what {
	case "the burn-in":
		p.TestIsBroken = broken
	case "the switch":
		p.SwitchIsDown = broken
	default:
		for slot := range p.Nodes {
			p.Machine(slot).Fault = map[bool]upkeep.Fault{true: {Symptom: upkeep.DriverDown, Outlook: upkeep.Lasting}}[broken]
		}
	}
}

// suspendRule has the rule want nothing for a while.
func (g *generator) suspendRule() step {
	pause := wait(g.seconds(1, 10))
	if g.chance(50) {
		return together(poolChange((*upkeep.Pool).DeleteRule, "the rule is deleted"), pause,
			poolChange((*upkeep.Pool).CreateRule, "it is created again"))
	}
	dryRun := func(on bool) step {
		return poolChange(func(p *upkeep.Pool) { p.Rule.DryRun = on }, "the rule is a dry run: %t", on)
	}
	return together(dryRun(true), pause, dryRun(false))
}
