package fleets

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const (
	day = 24 * time.Hour

	silentShare, curableShare = 0.4, 0.5
	flakeShare                = 0.02
	// badSpareShare of new machines have a silent fault that no reboot cures.
	badSpareShare = 0.02

	shortestJob, longestJob, meanGap = time.Hour, 23 * time.Hour, time.Hour
	testTime, rebootTime             = 10 * time.Minute, 10 * time.Minute
	replaceTime                      = 30 * time.Minute
)

// care is who looks after a fleet in service.
type care struct {
	// automatic is a rule with retests and repair, and no person.
	automatic bool
	// A person acts on a held node after respond, and finds a silent fault after notice. Both are means.
	respond, notice time.Duration
}

type fault struct{ silent, curable bool }

// slot is a place in the fleet, which a new machine takes over from one that is replaced.
type slot struct {
	node *node
	// fault is nil for a good machine.
	fault *fault
	// down says that the machine reboots, or is being replaced.
	down bool
	// jobs is a stream of its own, so that a change in the product changes little of the load.
	jobs *rand.Rand
	// exposed says that the present job has met a fault.
	exposed        bool
	jobDue, person timer
	// since is when the slot's time was last booked. held is how the node has been since.
	since time.Time
	held  bool
}

// losses is what a fleet's faults have cost.
type losses struct {
	faults, jobs int
	// A job is struck if a fault begins under it, and misplaced if it starts on a bad node.
	struck, misplaced int
	// out is node-hours held or absent, and bad is node-hours in service with a fault.
	out, bad float64
	// needless counts the reboots and replacements of good machines.
	reboots, replacements, needless, calls int
	// longestHold is that of any node.
	longestHold time.Duration
}

// service is a fleet that runs jobs, and whose machines fail.
type service struct {
	*cluster
	care
	losses
	slots     []slot
	heldSince map[*node]time.Time
}

func serviceRule(automatic bool) v1alpha1.NodeReadinessRuleSpec {
	spec := v1alpha1.NodeReadinessRuleSpec{
		Conditions:    []v1alpha1.ConditionRequirement{{Type: health, RequiredStatus: corev1.ConditionTrue}},
		Checks:        testOf(v1alpha1.TestCheck{Timeout: &metav1.Duration{Duration: 2 * testTime}}),
		RearmOnReboot: true,
	}
	if automatic {
		spec.Checks[0].Test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: day}}
		spec.Repair = &v1alpha1.Repair{Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot, v1alpha1.RepairReplace}}
	}
	return spec
}

// newService gives a seed the same faults under any care.
func newService(t testing.TB, who care, size int, faultEvery time.Duration, seed uint64) *service {
	s := &service{care: who, slots: make([]slot, size), heldSince: map[*node]time.Time{}}
	s.cluster = newCluster(t, fmt.Sprint("seed ", seed), s, rand.New(rand.NewPCG(seed, 0)), serviceRule(who.automatic))
	s.runTime = testTime
	s.pruneEvery = 6 * time.Hour
	for i := range s.slots {
		n := s.join(i, "a")
		n.CreationTimestamp = metav1.NewTime(start.Add(-day))
		n.Spec.Taints = nil
		n.held = false
		s.slots[i] = slot{node: n, since: start, jobs: rand.New(rand.NewPCG(seed, uint64(2+i)))}
		s.report(&s.slots[i])
		s.awaitJob(&s.slots[i])
	}
	s.awaitFault(rand.New(rand.NewPCG(seed, 1)), faultEvery/time.Duration(size), start)
	return s
}

func (s *service) play(length time.Duration) losses {
	s.run(start.Add(length), func() bool { return false })
	for i := range s.slots {
		s.book(&s.slots[i])
	}
	for _, since := range s.heldSince {
		s.longestHold = max(s.longestHold, s.now.Sub(since))
	}
	return s.losses
}

func around(random *rand.Rand, mean time.Duration) time.Duration {
	return time.Duration(random.ExpFloat64() * float64(mean))
}

// book comes before each change of a slot.
func (s *service) book(m *slot) {
	switch hours := s.now.Sub(m.since).Hours(); {
	case m.held || m.down:
		s.out += hours
	case m.fault != nil:
		s.bad += hours
	}
	m.since = s.now
}

func (s *service) awaitFault(random *rand.Rand, every time.Duration, last time.Time) {
	next, m := last.Add(around(random, every)), &s.slots[random.IntN(len(s.slots))]
	f := &fault{silent: random.Float64() < silentShare, curable: random.Float64() < curableShare}
	unnoticed := around(random, s.notice)
	s.at(next, func() {
		if m.fault == nil && !m.down {
			s.strike(m, f, unnoticed)
		}
		s.awaitFault(random, every, next)
	})
}

// strike ends the job under a reported fault. Under a silent one it goes on.
func (s *service) strike(m *slot, f *fault, unnoticed time.Duration) {
	s.book(m)
	m.fault = f
	s.faults++
	if m.node.work != "" && !m.exposed {
		m.exposed = true
		s.struck++
	}
	if f.silent {
		s.call(m, unnoticed)
		return
	}
	s.report(m)
	s.endJob(m)
}

func (s *service) report(m *slot) {
	status := corev1.ConditionTrue
	if m.fault != nil && !m.fault.silent {
		status = corev1.ConditionFalse
	}
	s.setCondition(m.node, health, status)
}

func (s *service) awaitJob(m *slot) {
	m.jobDue.set(&s.clock, s.now.Add(around(m.jobs, meanGap)), func() {
		if m.held || m.down {
			s.awaitJob(m)
			return
		}
		s.jobs++
		m.exposed = m.fault != nil
		s.misplaced += oneIf(m.exposed)
		s.setWork(m.node, "a job")
		m.jobDue.set(&s.clock, s.now.Add(between(m.jobs, shortestJob, longestJob)), func() { s.endJob(m) })
	})
}

func (s *service) endJob(m *slot) {
	if m.node.work != "" {
		s.setWork(m.node, "")
		s.awaitJob(m)
	}
}

func (s *service) outcome(ranks []*node, _ time.Time) (passes bool, message string) {
	return s.slots[ranks[0].machine].fault == nil && s.random.Float64() >= flakeShare, ""
}

func (s *service) tainted(n *node) {
	m := &s.slots[n.machine]
	s.book(m)
	m.held = true
	s.heldSince[n] = s.now
	if !m.down && m.person.due.IsZero() {
		s.call(m, around(s.random, s.respond))
	}
}

func (s *service) released(n *node) {
	m := &s.slots[n.machine]
	s.book(m)
	m.held = false
	s.endHold(n)
	if m.fault == nil {
		m.person = timer{}
	}
}

func (s *service) endHold(n *node) {
	if since, held := s.heldSince[n]; held {
		s.longestHold = max(s.longestHold, s.now.Sub(since))
		delete(s.heldSince, n)
	}
}

// call has a person drain and reboot the node, and replace it at once if it does not come back.
func (s *service) call(m *slot, wait time.Duration) {
	if s.automatic {
		return
	}
	m.person.set(&s.clock, s.now.Add(wait), func() {
		s.calls++
		s.endJob(m)
		s.asked(m.node, v1alpha1.TaskActionReboot)
		m.person.set(&s.clock, s.now.Add(rebootTime+3*testTime), func() { s.asked(m.node, v1alpha1.TaskActionReplace) })
	})
}

// asked is the remediator.
func (s *service) asked(n *node, action v1alpha1.TaskAction) {
	m := &s.slots[n.machine]
	if n.work != "" || m.down {
		s.fail("node %s has a request for a %s, and has work or is down", n.Name, action)
	}
	s.book(m)
	m.down = true
	s.needless += oneIf(m.fault == nil)
	if action == v1alpha1.TaskActionReboot {
		s.reboots++
		s.after(rebootTime, func() { s.reboot(m) })
		return
	}
	s.replacements++
	s.after(tick, func() { s.remove(n) })
	s.endHold(n)
	s.after(replaceTime, func() { s.replace(m) })
}

func (s *service) reboot(m *slot) {
	s.book(m)
	m.down = false
	if m.fault != nil && m.fault.curable {
		m.fault = nil
	}
	m.node.Status.NodeInfo.BootID = fmt.Sprint(s.now.Unix())
	s.report(m)
	s.after(tick, func() { s.report(m) }) // A heartbeat that is surely from after the reboot.
}

func (s *service) replace(m *slot) {
	s.book(m)
	m.down = false
	m.fault = nil
	if s.random.Float64() < badSpareShare {
		m.fault = &fault{silent: true}
	}
	m.node = s.join(m.node.machine, "a")
	s.report(m)
	s.call(m, 3*testTime+around(s.random, s.respond)) // If it has failed its test by then.
	s.tainted(m.node)
}
