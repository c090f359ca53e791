package record

import (
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// This file alone knows version 1 of the record. A node keeps that form until its record next changes.

type entryV1 struct {
	// Entry has the keys that version 2 has too.
	Entry
	Rule      string    `json:"rule"`
	Taint     TaintID   `json:"taint"`
	HeldSince time.Time `json:"heldSince"`

	Joining     bool `json:"joining"`
	Passed      bool `json:"passed"`
	NeverPassed bool `json:"neverPassed"`
	Opened      bool `json:"opened"`
	Exempt      bool `json:"exempt"`

	Tests map[string]testEntryV1 `json:"tests"`
}

// testEntryV1 leaves out how far the attempt's pod was. The attempt's first task has that pod's name, and takes it over.
type testEntryV1 struct {
	TestEntry
	Output string `json:"output"`
}

func migrateVersion1(data []byte) (Record, error) {
	var stored struct {
		Rules map[types.UID]entryV1 `json:"rules"`
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return Record{}, fmt.Errorf("does not parse: %w", err)
	}
	record := Record{Rules: Entries{}}
	for uid, old := range stored.Rules {
		record.Rules[KeyOf(old.Rule, uid)] = old.migrate()
	}
	return record, nil
}

// migrate leaves a test without its pod spec, so that it gets the present one.
func (old *entryV1) migrate() Entry {
	entry := old.Entry
	entry.Phase = old.phase()
	entry.Taint = old.Taint
	entry.HeldSince = old.HeldSince
	if old.Exempt {
		entry.Footing = FootingExempt
	}
	for check, test := range old.Tests {
		if test.Output != "" {
			test.Failure += ": " + test.Output
		}
		entry.SetTest(check, test.TestEntry)
	}
	return entry
}

func (old *entryV1) phase() Phase {
	switch {
	case old.Joining && !old.RebootedAt.IsZero() && !old.NeverPassed:
		return PhaseRejoining
	case old.Joining && old.Opened:
		return PhaseOpen
	case old.Joining:
		return PhaseNew
	case old.Passed:
		return PhaseInService
	case old.Opened:
		return PhaseLeft
	}
	return PhaseUnmet
}
