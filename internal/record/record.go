// Package record owns what the controller stores on a Node: which rule holds it with which taint, and all else that
// must survive a restart. Package gate decides what goes in.
package record

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Record is all that must survive a restart about one node. format.go has its stored form.
type Record struct {
	Rules Entries
	// FailedTests has the PodTemplates, as namespace/name, whose last run on the node failed. It outlives the rules
	// that ran them.
	FailedTests []string
}

// Entries is each rule's part of a record.
type Entries map[RuleKey]Entry

// RuleKey is a rule's name, and enough of its UID to tell it from an earlier rule of that name.
type RuleKey string

// KeyOf returns a rule's key.
func KeyOf(name string, uid types.UID) RuleKey {
	const digits = 8
	return RuleKey(name + "/" + string(uid[max(0, len(uid)-digits):]))
}

// Name returns the rule's name.
func (k RuleKey) Name() string {
	name, _, _ := strings.Cut(string(k), "/")
	return name
}

// Entry is what one rule remembers about one node.
type Entry struct {
	Phase Phase `json:"-"`
	// Taint is set while the rule holds the node, and HeldSince says from when.
	Taint     TaintID   `json:"-"`
	HeldSince time.Time `json:"-"`

	// Footing is the hold's, under the rule's limit.
	Footing Footing `json:"footing,omitempty"`
	// Overdue says that this hold has passed its deadline, and has been reported.
	Overdue bool `json:"overdue,omitempty"`
	// Waived says that the deadline released the node, which has not passed since.
	Waived bool `json:"waived,omitempty"`

	// BootID is the last one seen. RebootedAt is set from a change of it until the node passes.
	BootID     string    `json:"bootID,omitempty"`
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
	// Heartbeats has each condition's lastHeartbeatTime at that moment; empty if it had none.
	Heartbeats map[string]string `json:"heartbeats,omitempty"`

	// Failures are those that count towards a quarantine. PassingUnder goes with them: it is the rule's
	// generation under which the node has passed since, so that its next failure counts after a restart too.
	Failures     []time.Time `json:"failures,omitempty"`
	PassingUnder int64       `json:"passingUnder,omitempty"`
	Quarantine   Quarantine  `json:"quarantine,omitzero"`

	// Tests goes by the check's name.
	Tests map[string]TestEntry `json:"tests,omitempty"`
	// Labels has the last value of each label whose change makes a test due.
	Labels map[string]string `json:"labels,omitempty"`

	Repair Repair `json:"repair,omitzero"`
}

// Equal says that both have the same content.
func (r Record) Equal(other Record) bool {
	return maps.EqualFunc(r.Rules, other.Rules, Entry.Equal) && slices.Equal(r.FailedTests, other.FailedTests)
}

// Set stores an entry, unless it has nothing to remember.
func (es Entries) Set(key RuleKey, entry Entry) {
	if entry.Empty() {
		delete(es, key)
		return
	}
	es[key] = entry
}

// Keys returns the rules in order.
func (es Entries) Keys() []RuleKey { return slices.Sorted(maps.Keys(es)) }

// Owns says that some rule holds the node with a taint.
func (es Entries) Owns(taint TaintID) bool {
	for _, entry := range es {
		if entry.Taint == taint {
			return true
		}
	}
	return false
}

// Overdue says that some hold has passed its deadline.
func (es Entries) Overdue() bool {
	for _, entry := range es {
		if entry.Overdue {
			return true
		}
	}
	return false
}

// Holds says that the entry owns a taint.
func (e Entry) Holds() bool { return e.Taint != TaintID{} }

// LetGo ends the hold.
func (e *Entry) LetGo() {
	if e.Holds() {
		e.Phase = e.Phase.Opened()
	}
	e.Taint = TaintID{}
	e.Footing = FootingFirm
	e.Repair.RequestedAt = time.Time{}
	e.Repair.Failing = false
	e.Repair.Exhausted = false
	e.RestartDeadline()
}

// Equal compares field by field, as a decision calls it for each rule. It tells empty Tests from none, so an entry must
// not be given those.
func (e Entry) Equal(other Entry) bool {
	sameHold := e.Phase == other.Phase && e.Taint == other.Taint && e.HeldSince.Equal(other.HeldSince) &&
		e.Footing == other.Footing && e.Overdue == other.Overdue && e.Waived == other.Waived
	sameBoot := e.BootID == other.BootID && e.RebootedAt.Equal(other.RebootedAt) && maps.Equal(e.Heartbeats, other.Heartbeats)
	sameFailures := slices.Equal(e.Failures, other.Failures) && e.PassingUnder == other.PassingUnder &&
		e.Quarantine == other.Quarantine
	sameTests := reflect.DeepEqual(e.Tests, other.Tests) && maps.Equal(e.Labels, other.Labels)
	return sameHold && sameBoot && sameFailures && sameTests && e.Repair == other.Repair
}

// Empty says that there is nothing to remember.
func (e Entry) Empty() bool { return reflect.ValueOf(&e).Elem().IsZero() }

// RestartDeadline has the hold count from the next decision.
func (e *Entry) RestartDeadline() {
	e.HeldSince = time.Time{}
	e.Overdue = false
}

// ForgetReboot is for a node that has passed since.
func (e *Entry) ForgetReboot() {
	e.RebootedAt = time.Time{}
	e.Heartbeats = nil
}

// LongestCause bounds what a quarantine adds to the record.
const LongestCause = 200

// Quarantine says that a node has failed too often, and counts as failing until a recheck.
type Quarantine struct {
	Since time.Time `json:"since"`
	// Cause is the last failure. The node may well pass now, and events last only an hour.
	Cause string `json:"cause,omitempty"`
}

// Active says that there is a quarantine.
func (q Quarantine) Active() bool { return !q.Since.IsZero() }

// EnterQuarantine also forgets the failures that led to it.
func (e *Entry) EnterQuarantine(q Quarantine) {
	e.Quarantine = q
	e.Failures = nil
	e.PassingUnder = 0
}
