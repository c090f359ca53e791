package gate

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Record is all that must survive a restart about one node. recordformat.go has its stored form.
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
}

func (r Record) equal(other Record) bool {
	return maps.EqualFunc(r.Rules, other.Rules, Entry.equal) && slices.Equal(r.FailedTests, other.FailedTests)
}

// set stores an entry, unless it has nothing to remember.
func (es Entries) set(key RuleKey, entry Entry) {
	if entry.empty() {
		delete(es, key)
		return
	}
	es[key] = entry
}

func (es Entries) keys() []RuleKey { return slices.Sorted(maps.Keys(es)) }

func (es Entries) owns(taint TaintID) bool {
	for _, entry := range es {
		if entry.Taint == taint {
			return true
		}
	}
	return false
}

func (es Entries) overdue() bool {
	for _, entry := range es {
		if entry.Overdue {
			return true
		}
	}
	return false
}

// Holds says that the entry owns a taint.
func (e Entry) Holds() bool { return e.Taint != TaintID{} }

func (e *Entry) letGo() {
	if e.Holds() {
		e.Phase = e.Phase.opened()
	}
	e.Taint = TaintID{}
	e.Footing = FootingFirm
	e.restartDeadline()
}

// equal tells an empty list or map from none, so an entry must not be given one.
func (e Entry) equal(other Entry) bool { return reflect.DeepEqual(&e, &other) }

func (e Entry) empty() bool { return reflect.ValueOf(&e).Elem().IsZero() }
