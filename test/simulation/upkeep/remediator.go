package upkeep

import "time"

// Remediator is who acts on the manager's requests. All but NoRemediator also replace machines.
type Remediator string

// The remediators.
const (
	// ByCondition is like medik8s. Once it has begun it reboots, and it keeps its taint until the condition goes.
	ByCondition Remediator = "acts on the condition"
	// ByLabel is like kured. It cordons and drains, and reboots if the label still names the machine's boot.
	ByLabel      Remediator = "acts on the label"
	NoRemediator Remediator = "is not installed"
)

const (
	remediationTaint = "remediation.medik8s.io/self-node-remediation"
	// remediationDelay is from a request until the machine goes down or is removed.
	remediationDelay = 2 * time.Second
)

// remediation is what the remediator has under way on one machine.
type remediation struct {
	fences, cordons    bool
	rebootAt, removeAt time.Time
}

func (m *Machine) remediate() {
	node, r := m.node(), &m.remediation
	if node == nil || m.pool.Remediator == NoRemediator {
		return
	}
	asked := requestOn(node)
	if m.pool.Remediator == ByCondition {
		m.followCondition(asked.reboot)
	} else {
		m.followLabel(asked.bootID == m.bootID())
	}
	switch {
	case !asked.replace:
		r.removeAt = time.Time{}
	case r.removeAt.IsZero():
		r.removeAt = time.Now().Add(remediationDelay)
	case hasCome(r.removeAt):
		m.pool.note("the remediator removes %s", m.name)
		m.pool.Checked["machines replaced"]++
		m.Scrap()
	}
}

func (m *Machine) followCondition(asked bool) {
	switch r := &m.remediation; {
	case asked && !r.fences:
		r.fences = true
		r.rebootAt = time.Now().Add(remediationDelay)
	case hasCome(r.rebootAt):
		m.rebootOnRequest()
	case !asked && r.rebootAt.IsZero():
		r.fences = false
	}
}

func (m *Machine) followLabel(asked bool) {
	switch r := &m.remediation; {
	case m.down():
		r.cordons = r.cordons && time.Since(m.downSince) < 2*bootTime // It gives up on a dead machine.
		r.rebootAt = time.Time{}
	case !asked:
		r.cordons = false
		r.rebootAt = time.Time{}
	case r.rebootAt.IsZero():
		r.cordons = true
		r.rebootAt = time.Now().Add(remediationDelay)
		m.Drain()
	case hasCome(r.rebootAt):
		m.rebootOnRequest()
	}
}

func (m *Machine) rebootOnRequest() {
	m.pool.note("the remediator reboots %s", m.name)
	m.pool.Checked["reboots by a remediator that "+string(m.pool.Remediator)]++
	m.remediation.rebootAt = time.Time{}
	m.Reboot()
}

// hasCome takes a zero time for never.
func hasCome(at time.Time) bool { return !at.IsZero() && !time.Now().Before(at) }
