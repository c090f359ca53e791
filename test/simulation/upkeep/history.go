package upkeep

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// history is what has happened to one node. Some of it gives the manager grounds to act, and is kept while in doubt.
// The rest binds the manager, and is dropped when in doubt.
type history struct {
	uid     types.UID
	created time.Time
	// mayBeDue has the tests that something has made due, and when. mayJoin says that the node may be joining.
	mayBeDue map[string]time.Time
	mayJoin  bool
	// settledAt is when nothing was due any more.
	settledAt time.Time
	// failingSince is the earliest time from which the manager may count the node as failing. Zero if it may not.
	failingSince time.Time
	// mayBeOver counts the steps of repair that may be over, and mishaps what may have interrupted a test.
	mayBeOver, mishaps int
	// firstPass is when the node was first released. Until then, slipped says that it may have passed unseen.
	firstPass time.Time
	slipped   bool

	binding
	results []result
	// setbacks counts the tasks in a row that had no result.
	setbacks int
	// requestedAt is when the last request was made, and heldAt when the node was last seen with the taint.
	requestedAt, heldAt time.Time
	// blamedAt is the last write of a task that reboots or replaces it for a test.
	blamedAt time.Time
	// changedAt is the last change of the node that the manager may have to act on.
	changedAt time.Time
	// busyAt is the last tick at which the node could have had no retest.
	busyAt time.Time
	// told has the messages of the node's events, by their reason.
	told     map[string][]string
	warnings int
}

// binding is what the manager surely knows, or will once it has seen the node.
type binding struct {
	// due has the tests that the node must pass before it is in service, and since when.
	due map[string]time.Time
	// known says that the present rule has held the node, and so has seen its labels and its boot ID.
	known bool
	// served says that it has released the node.
	served bool
	// rebootsMet counts the requests that the node has met.
	rebootsMet int
	// rebootedAt is when it met the last one, unless it has been released since.
	rebootedAt time.Time
	// inRepairSince is the time of a request or its reboot, as long as the node surely takes a place for that.
	inRepairSince time.Time
	// charged says that the budget has paid for the node.
	charged bool
}

// origin is when a test's task was created. By then the manager had surely seen all changes of nodes up to informed.
type origin struct{ began, informed time.Time }

// result is how a test's task has ended.
type result struct {
	origin
	check            string
	at               time.Time
	passed, ownFault bool
	partner          *history
	// asPartner says that the test was not due on the node.
	asPartner bool
}

func (p *Pool) historyOf(node *corev1.Node) *history {
	h := p.histories[node.UID]
	if h == nil {
		h = &history{
			uid: node.UID, created: time.Now(), mayBeDue: map[string]time.Time{}, told: map[string][]string{},
			binding: binding{due: map[string]time.Time{}}, changedAt: time.Now(),
		}
		p.histories[node.UID] = h
		if held(node) {
			h.mayStartOver(p.allTests())
			h.require(p.allTests())
		}
	}
	return h
}

// allow gives the manager a ground to hold the node for some tests.
func (h *history) allow(tests []string) {
	for _, test := range tests {
		h.mayBeDue[test] = time.Now()
	}
}

// require binds the manager to run them.
func (h *history) require(tests []string) {
	for _, test := range tests {
		if h.due[test].IsZero() {
			h.due[test] = time.Now()
		}
	}
}

func (h *history) mayStartOver(tests []string) {
	h.mayJoin = true
	h.allow(tests)
}

func (h *history) mayFail() {
	if h.failingSince.IsZero() {
		h.failingSince = time.Now()
	}
}

func (h *history) unbind() { h.binding = binding{due: map[string]time.Time{}} }

func (h *history) mayBeHeld() bool { return h.mayJoin || len(h.mayBeDue) > 0 }

// last returns the latest result of a test that matches, or a zero one.
func (h *history) last(test string, matches func(result) bool) result {
	for _, r := range slices.Backward(h.results) {
		if r.check == test && matches(r) {
			return r
		}
	}
	return result{}
}

// passedSince leaves out a run that was under way at the time: it is not the one that became due then.
func (h *history) passedSince(test string, since time.Time) bool {
	return !h.last(test, isPass).began.Before(since)
}

func isPass(r result) bool    { return r.passed }
func isFailure(r result) bool { return !r.passed }

func (p *Pool) ruleChanged() {
	p.ruleChangedAt = time.Now()
	p.unconfirmed = nil
	for _, h := range p.histories {
		h.unbind()
		h.slipped = true
		if time.Since(h.created) < 15*time.Minute || len(h.results) > 0 || !h.heldAt.IsZero() {
			h.mayStartOver(p.allTests())
		}
	}
}

// noticeRestore gives back the grounds that the manager had at the backup.
func (p *Pool) noticeRestore() {
	if !p.store.RestoredAt().After(p.restoredAt) {
		return
	}
	p.restoredAt = p.store.RestoredAt()
	backup := p.store.RestoredTo()
	if !p.ruleChangedAt.Before(backup) {
		p.ruleChanged()
	}
	p.replacements = nil
	p.unconfirmed = nil
	for _, h := range p.histories {
		h.unbind()
		h.slipped = h.slipped || !h.firstPass.Before(backup)
		if h.heldAt.Add(TickInterval).Before(backup) && h.settledAt.Before(backup) {
			continue
		}
		h.mayStartOver(p.allTests())
		h.settledAt = time.Time{}
		h.failingSince = h.created
		if !h.requestedAt.IsZero() {
			h.mayBeOver++
		}
	}
}

// Trouble says that a fault may keep the manager from acting for so long.
func (p *Pool) Trouble(length time.Duration) {
	p.calmFrom = latest(p.calmFrom, time.Now().Add(length))
}

// noteChange follows what others do to a node.
func (p *Pool) noteChange(before, after *corev1.Node) {
	h := p.historyOf(after)
	if lacksDriver(after) {
		h.mayFail()
	}
	if before == nil {
		return
	}
	if lacksDriver(before) != lacksDriver(after) {
		h.changedAt = time.Now()
		h.mishaps++
		if h.rebootedAt.IsZero() {
			h.inRepairSince = time.Time{}
		}
	}
	if before.Status.NodeInfo.BootID != after.Status.NodeInfo.BootID {
		p.noteReboot(h, before)
	}
	if before.Labels[VersionLabel] != after.Labels[VersionLabel] {
		p.noteUpgrade(h)
	}
	if !bypassEnd(after).Equal(bypassEnd(before)) {
		h.slipped = true
		h.inRepairSince = time.Time{}
	}
	if wantsRecheck(after) {
		h.unbind() // It forgets the steps of a repair.
		h.allow(p.allTests())
		h.changedAt = time.Now()
	}
}

func wantsRecheck(node *corev1.Node) bool { return node.Annotations[v1alpha1.RecheckAnnotation] != "" }

func (p *Pool) noteUpgrade(h *history) {
	tests := p.testsWith(func(retest v1alpha1.Retest) bool { return len(retest.OnLabelChange) > 0 })
	h.allow(tests)
	h.changedAt = time.Now()
	if len(tests) > 0 {
		h.inRepairSince = time.Time{} // A test that had failed is due again, so the request goes.
	}
	if h.known && len(tests) > 0 {
		h.require(tests)
		p.Checked["labels that make a test due"]++
	}
}

func (p *Pool) noteReboot(h *history, before *corev1.Node) {
	h.mishaps++
	h.changedAt = time.Now()
	if awaitsReboot(before) || p.Rule.RearmOnReboot || held(before) {
		h.mayStartOver(p.allTests())
	}
	if !awaitsReboot(before) {
		h.inRepairSince = time.Time{} // A test that had failed is due again, so a request goes.
		return
	}
	h.mayBeOver++
	// The request may be one that the manager is about to withdraw.
	if !h.inRepairSince.IsZero() && time.Since(h.inRepairSince) < p.Rule.Repair.TimeoutOrDefault() {
		h.rebootsMet++
		h.rebootedAt = time.Now()
		h.inRepairSince = time.Now()
		h.require(p.allTests())
	}
}

// Told takes each event that the manager sends. One that only raises a count has no more than its name and message.
func (p *Pool) Told(event *corev1.Event) {
	if first := p.events[event.Name]; first == nil {
		p.events[event.Name] = event
	}
	first := p.events[event.Name]
	if h := p.histories[first.InvolvedObject.UID]; h != nil {
		h.told[first.Reason] = append(h.told[first.Reason], event.Message)
		if first.Type == corev1.EventTypeWarning {
			h.warnings++
		}
	}
}

// versions returns all that a node has been since a time. Nil stands for none.
func (p *Pool) versions(name string, since time.Time) []*corev1.Node {
	now, _ := p.store.Get(apiserver.Nodes, name).(*corev1.Node)
	versions := []*corev1.Node{now}
	for _, change := range p.store.Changes(apiserver.Nodes, since) {
		if change.Object().GetName() == name {
			before, _ := change.Before.(*corev1.Node)
			versions = append(versions, before)
		}
	}
	return versions
}

// always says that a node has existed, and been so, all the time since.
func (p *Pool) always(node *corev1.Node, since time.Time, is func(*corev1.Node) bool) bool {
	return !slices.ContainsFunc(p.versions(node.Name, since), func(version *corev1.Node) bool {
		return version == nil || version.UID != node.UID || !is(version)
	})
}

func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
