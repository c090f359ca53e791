package record

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// recordVersion is the version of the stored format, which docs/architecture.md describes.
const recordVersion = 2

// noPhase stands in a line for a phase that is not stored.
const noPhase = "-"

// storedRecord is the annotation's JSON. Each write of a node carries it whole, so what nearly every entry has is
// one short line, "PHASE TAINT SINCE". The rest is under Details.
type storedRecord struct {
	Version     int                `json:"version"`
	Rules       map[RuleKey]string `json:"rules"`
	Details     Entries            `json:"details,omitempty"`
	FailedTests []string           `json:"failedTests,omitempty"`
}

// Read returns a node's record. One that cannot be read counts as lost: it comes back empty, with the cause.
func Read(node *corev1.Node) (Record, error) {
	value, exists := node.Annotations[v1alpha1.RecordAnnotation]
	if !exists {
		return Record{}, nil
	}
	record, err := decodeRecord([]byte(value))
	if err != nil {
		return Record{}, fmt.Errorf("annotation %s %w", v1alpha1.RecordAnnotation, err)
	}
	for key, entry := range record.Rules {
		entry.sanitize()
		record.Rules[key] = entry
	}
	return record, nil
}

func decodeRecord(data []byte) (Record, error) {
	var stored storedRecord
	err := json.Unmarshal(data, &stored) // It goes on past a value of another type, so the version is read.
	if stored.Version == 1 {
		return migrateVersion1(data)
	}
	if stored.Version != recordVersion && (stored.Version != 0 || err == nil) {
		return Record{}, fmt.Errorf("has version %d, and this release reads up to %d", stored.Version, recordVersion)
	}
	if err != nil {
		return Record{}, fmt.Errorf("does not parse: %w", err)
	}
	record := Record{Rules: stored.Details, FailedTests: stored.FailedTests}
	if record.Rules == nil {
		record.Rules = make(Entries, len(stored.Rules))
	}
	for key, line := range stored.Rules {
		entry := record.Rules[key]
		entry.readLine(line)
		record.Rules[key] = entry
	}
	return record, nil
}

// Encode returns the annotation's value, or nil if the node needs none.
func (r Record) Encode() *string {
	if len(r.Rules) == 0 && len(r.FailedTests) == 0 {
		return nil
	}
	stored := storedRecord{recordVersion, map[RuleKey]string{}, Entries{}, r.FailedTests}
	for key, entry := range r.Rules {
		if line := entry.line(); line != noPhase {
			stored.Rules[key] = line
		}
		entry.Phase = PhaseUnmet
		entry.Taint = TaintID{}
		entry.HeldSince = time.Time{}
		stored.Details.Set(key, entry)
	}
	value, _ := json.Marshal(stored) // Only a time that is not storable could fail.
	return new(string(value))
}

// line leaves out of the taint the usual prefix and effect. The time is Unix milliseconds in base 36.
func (e *Entry) line() string {
	line := cmp.Or(string(e.Phase), noPhase)
	if e.Holds() {
		taint := strings.TrimPrefix(e.Taint.String(), v1alpha1.TaintPrefix)
		line += " " + strings.TrimSuffix(taint, ":"+string(corev1.TaintEffectNoSchedule))
	}
	if e.Holds() && !e.HeldSince.IsZero() {
		line += " " + strconv.FormatInt(e.HeldSince.UnixMilli(), 36)
	}
	return line
}

func (e *Entry) readLine(line string) {
	phase, hold, _ := strings.Cut(line, " ")
	taint, since, _ := strings.Cut(hold, " ")
	e.Phase = Phase(phase)
	if key, effect, _ := strings.Cut(taint, ":"); key != "" {
		if !strings.Contains(key, "/") {
			key = v1alpha1.TaintPrefix + key
		}
		e.Taint = TaintID{key, cmp.Or(corev1.TaintEffect(effect), corev1.TaintEffectNoSchedule)}
	}
	if milliseconds, err := strconv.ParseInt(since, 36, 64); err == nil {
		e.HeldSince = time.UnixMilli(milliseconds)
	}
}

// sanitize makes an entry safe to act on. Anyone who may write the node can write the record, so it is no licence.
func (e *Entry) sanitize() {
	if !slices.Contains([]Phase{PhaseNew, PhaseOpen, PhaseRejoining, PhaseInService, PhaseLeft}, e.Phase) {
		e.Phase = PhaseUnmet
	}
	if ValidateTaint(e.Taint, "") != nil {
		e.LetGo()
	}
	e.HeldSince = Storable(e.HeldSince.Truncate(time.Millisecond))
	e.RebootedAt = Storable(e.RebootedAt)
	e.Quarantine = Quarantine{Storable(e.Quarantine.Since), text.Plain(e.Quarantine.Cause, LongestCause)}
	for i, failure := range e.Failures {
		e.Failures[i] = Storable(failure)
	}
	e.Repair = e.Repair.sanitized()
	if len(e.Labels) == 0 {
		e.Labels = nil
	}
	stored := e.Tests
	e.Tests = nil
	for check, test := range stored {
		e.SetTest(check, test.Sanitized())
	}
}

// Storable returns a time that compares with ==, and that JSON gives back unchanged.
func Storable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// Stamp rounds up to the millisecond, so that a stored start never cuts a wait short.
func Stamp(now time.Time) time.Time {
	return Storable(now.Add(time.Millisecond - 1).Truncate(time.Millisecond))
}
