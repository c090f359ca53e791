package gate

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// NoteLimit bounds the words of a note, so that an event has room for all of them.
const NoteLimit = 256

// BypassNote is the value of the annotation that says who asked for a bypass, and why. Its JSON form is stored.
type BypassNote struct {
	// Until ties the note to one bypass. Another time in the bypass annotation is another bypass.
	Until  time.Time `json:"until"`
	At     time.Time `json:"at,omitzero"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	// Rule is set if the bypass is that of one rule. Lifted has the taints that it took off this node.
	Rule   string   `json:"rule,omitempty"`
	Lifted []string `json:"lifted,omitempty"`
}

// ReadBypassNote returns an object's note, which is zero if it has none that parses.
func ReadBypassNote(annotations map[string]string) BypassNote {
	value, exists := annotations[v1alpha1.BypassNoteAnnotation]
	if !exists {
		return BypassNote{}
	}
	var note BypassNote
	if err := json.Unmarshal([]byte(value), &note); err != nil {
		return BypassNote{}
	}
	return note
}

// Encode returns the annotation's value.
func (n BypassNote) Encode() string {
	n.Until, n.At = storable(n.Until), storable(n.At)
	value, _ := json.Marshal(n) // Only a time that is not storable could fail.
	return string(value)
}

// Message is that of the node's Bypassed event.
func (n BypassNote) Message() string {
	subject := "All rules are"
	if n.Rule != "" {
		subject = "Rule '" + text.Plain(n.Rule, NoteLimit) + "' is"
	}
	message := subject + " bypassed on this node until " + text.Moment(n.Until) + n.asked()
	if len(n.Lifted) > 0 {
		message += ". Lifted " + strings.Join(n.Lifted, ", ")
	}
	return message
}

// asked goes on from "bypassed until ...".
func (n BypassNote) asked() (words string) {
	if n.By != "" {
		words = ", asked by " + text.Plain(n.By, NoteLimit)
	}
	if n.Reason != "" {
		words += " (reason: " + text.Plain(n.Reason, NoteLimit) + ")"
	}
	return words
}

// BypassMessage describes the bypass that a node's annotations tell of, and is empty if none is in force.
func BypassMessage(annotations map[string]string, now time.Time) string {
	bypass, note := ParseBypass(annotations), ReadBypassNote(annotations)
	noteApplies := note.Rule != "" || note.Until.Equal(bypass.Until)
	switch {
	case noteApplies && now.Before(note.Until):
		return note.Message()
	case bypass.Active(now):
		return BypassNote{Until: bypass.Until}.Message()
	}
	return ""
}
