package gate

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// recordVersion is the version of the stored format, which docs/architecture.md
// describes. Every later release must read every earlier version.
const recordVersion = 1

// Record is all that must survive a restart about one node, by rule UID.
type Record map[types.UID]Entry

// Entry is what one rule remembers about one node.
type Entry struct {
	// Rule is the rule's name, for events after the rule is gone.
	Rule string `json:"rule"`
	// Taint is set while the rule holds the node, and HeldSince says from when.
	Taint     TaintID   `json:"taint,omitzero"`
	HeldSince time.Time `json:"heldSince,omitzero"`
	// Overdue says that this hold has passed its deadline, and has been reported.
	Overdue bool `json:"overdue,omitempty"`
	// Exempt says that this hold has no place under the default limit, and must get one if a limited cause is left.
	Exempt bool `json:"exempt,omitempty"`
	// Waived says that the deadline released the node, which has not passed since.
	Waived bool `json:"waived,omitempty"`
	// Joining says that the node has not passed since it was created or rebooted.
	Joining bool `json:"joining,omitempty"`
	// Passed keeps a node that is still young from counting as joining again.
	Passed bool `json:"passed,omitempty"`
	// BootID is the last one seen. RebootedAt is set from a change of it until the node passes.
	BootID     string    `json:"bootID,omitempty"`
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
	// Heartbeats has each condition's lastHeartbeatTime at that moment; empty if it had none.
	Heartbeats map[string]string `json:"heartbeats,omitempty"`
	// NeverPassed says that the node rebooted before it had passed for the first time.
	NeverPassed bool `json:"neverPassed,omitempty"`
	// Opened says that the node, while joining, has been without the rule's taint and may have taken pods.
	Opened bool `json:"opened,omitempty"`
	// Failures are those that count towards a quarantine. PassingUnder goes with them: it is the rule's
	// generation under which the node has passed since, so that its next failure counts after a restart too.
	Failures     []time.Time `json:"failures,omitempty"`
	PassingUnder int64       `json:"passingUnder,omitempty"`
	Quarantine   Quarantine  `json:"quarantine,omitzero"`
	// Tests has the runs of test checks, by the check's name.
	Tests map[string]TestEntry `json:"tests,omitempty"`
}

type storedRecord struct {
	Version int    `json:"version"`
	Rules   Record `json:"rules"`
}

// ReadRecord returns a node's record. One that cannot be read counts as lost: it
// comes back empty, with the cause.
func ReadRecord(node *corev1.Node) (Record, error) {
	value, ok := node.Annotations[v1alpha1.RecordAnnotation]
	if !ok {
		return nil, nil
	}
	var stored storedRecord
	if err := json.Unmarshal([]byte(value), &stored); err != nil {
		return nil, fmt.Errorf("annotation %s does not parse: %w", v1alpha1.RecordAnnotation, err)
	}
	if stored.Version != recordVersion {
		return nil, fmt.Errorf("annotation %s has version %d, and this release reads %d",
			v1alpha1.RecordAnnotation, stored.Version, recordVersion)
	}
	for uid, entry := range stored.Rules {
		entry.sanitize()
		stored.Rules[uid] = entry
	}
	return stored.Rules, nil
}

// sanitize makes an entry safe to act on. Anyone who may write the node can write the record, so it is no licence.
func (e *Entry) sanitize() {
	if !e.Taint.Permitted() {
		e.letGo()
	}
	e.HeldSince, e.RebootedAt = storable(e.HeldSince), storable(e.RebootedAt)
	e.Quarantine = Quarantine{storable(e.Quarantine.Since), text.Plain(e.Quarantine.Cause, longestCause)}
	e.Tests = sanitizedTests(e.Tests)
	for i, failure := range e.Failures {
		e.Failures[i] = storable(failure)
	}
}

// storable returns a time that compares with ==, and that JSON gives back unchanged.
func storable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// stamp rounds up to the millisecond, so that a stored start never cuts a wait short.
func stamp(now time.Time) time.Time {
	return storable(now.Add(time.Millisecond - 1).Truncate(time.Millisecond))
}

// encode returns the annotation's value, or nil if the node needs none.
func (r Record) encode() *string {
	if len(r) == 0 {
		return nil
	}
	value, _ := json.Marshal(storedRecord{recordVersion, r}) // Only a time that is not storable could fail.
	return new(string(value))
}

// set stores an entry, unless it has nothing to remember.
func (r Record) set(uid types.UID, entry Entry) {
	if entry.empty() {
		delete(r, uid)
		return
	}
	r[uid] = entry
}

func (r Record) uids() []types.UID { return slices.Sorted(maps.Keys(r)) }

func (r Record) owns(taint TaintID) bool {
	for _, entry := range r {
		if entry.Taint == taint {
			return true
		}
	}
	return false
}

func (r Record) overdue() bool {
	for _, entry := range r {
		if entry.Overdue {
			return true
		}
	}
	return false
}

// Holds says that the entry owns a taint.
func (e Entry) Holds() bool { return e.Taint != TaintID{} }

func (e *Entry) letGo() {
	e.Opened = e.Opened || e.Holds() && e.Joining
	e.Taint = TaintID{}
	e.Exempt = false
	e.restartDeadline()
}

// equal tells an empty list or map from none, so an entry must not be given one.
func (e Entry) equal(other Entry) bool { return reflect.DeepEqual(&e, &other) }

func (e Entry) empty() bool {
	e.Rule = ""
	return reflect.ValueOf(&e).Elem().IsZero()
}
