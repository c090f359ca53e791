package model

import (
	"fmt"
	"slices"
	"time"
)

// phase is how far a node has come with one rule.
type phase string

const (
	// unmet is a node whose age decides, and left the same for one that was joining when the rule last selected it.
	unmet phase = ""
	left  phase = "left"
	// fresh and open have never passed. Only an open one has been without the taint.
	fresh     phase = "new"
	open      phase = "open"
	rejoining phase = "rejoining"
	// serving is a node that has passed while it was young.
	serving phase = "serving"
)

func (p phase) neverPassed() bool { return p == fresh || p == open }
func (p phase) joining() bool     { return p.neverPassed() || p == rejoining }

// footing is how the hold of a node in service stands under the limit.
type footing string

const (
	firm footing = ""
	// free has no place, and must get one if only a limited cause is left.
	free footing = "free"
	// yielding only waits for a test, and may lose its place.
	yielding footing = "yielding"
)

// result is how far a test is on a node.
type result string

const (
	untested result = ""
	due      result = "due"
	passed   result = "passed"
	failed   result = "failed"
	skipped  result = "skipped"
)

// TestNames are those that a test check may have. A rule has at most one such check.
var TestNames = [...]string{"burn-in", "soak"}

// test is one test check on one node. A failed one has the pod spec that it failed under.
type test struct {
	result  result
	podSpec string
}

func (t test) awaited() bool { return t.result == due || t.result == failed }

// state is all of a standing but its times.
type state struct {
	phase                               phase
	holds, overdue, waived, quarantined bool
	footing                             footing
	bootID                              string
	// rebooted is the version in which a reboot was acted on, until the node passes.
	rebooted *node
	tests    [len(TestNames)]test
}

// standing is one thing that a right manager may have concluded about a node, under one rule.
type standing struct {
	state
	heldSince, rebootedAt span
	dueAt                 [len(TestNames)]span
	// No change before forgotAt counts towards a quarantine, and none before passedAt explains a failure.
	forgotAt, passedAt time.Time
}

// span has the bounds of a moment that is not known exactly.
type span struct{ earliest, latest time.Time }

func (s span) join(other span) span {
	return span{earlier(s.earliest, other.earliest), later(s.latest, other.latest)}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// widen takes in the times of another standing with the same state.
func (s *standing) widen(other standing) {
	s.heldSince = s.heldSince.join(other.heldSince)
	s.rebootedAt = s.rebootedAt.join(other.rebootedAt)
	for i := range s.dueAt {
		s.dueAt[i] = s.dueAt[i].join(other.dueAt[i])
	}
	s.forgotAt = earlier(s.forgotAt, other.forgotAt)
	s.passedAt = earlier(s.passedAt, other.passedAt)
}

func (s state) awaitsTest() bool { return slices.ContainsFunc(s.tests[:], test.awaited) }

func (s state) hasFailed() bool {
	return slices.ContainsFunc(s.tests[:], func(t test) bool { return t.result == failed })
}

func (s state) String() string {
	words := []string{string(s.phase), string(s.footing), s.bootID}
	for word, is := range map[string]bool{
		"held": s.holds, "overdue": s.overdue, "waived": s.waived, "quarantined": s.quarantined,
		"rebooted": s.rebooted != nil,
	} {
		if is {
			words = append(words, word)
		}
	}
	for i, t := range s.tests {
		if t.result != untested {
			words = append(words, TestNames[i]+":"+string(t.result))
		}
	}
	return fmt.Sprint(slices.DeleteFunc(slices.Sorted(slices.Values(words)), func(word string) bool { return word == "" }))
}

// standings are all that are possible, each state once.
type standings []standing

func (all standings) with(s standing) standings {
	for i := range all {
		if all[i].state == s.state {
			all[i].widen(s)
			return all
		}
	}
	return append(all, s)
}

func (all standings) some(is func(standing) bool) bool { return slices.ContainsFunc(all, is) }

func (all standings) every(is func(standing) bool) bool {
	return !all.some(func(s standing) bool { return !is(s) })
}

func holding(s standing) bool { return s.holds }
