package bypass

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// NoteLimit bounds the words of a note, so that an event has room for all of them.
const NoteLimit = 256

// removedLimit keeps a list of taints from a note that anyone could have written within an event's size.
const removedLimit = 768

// Note is the value of the annotation that says who asked for a bypass, and why. Its JSON form is stored.
type Note struct {
	// Until ties the note to one bypass. Another time in the bypass annotation is another bypass.
	Until  time.Time `json:"until"`
	At     time.Time `json:"at,omitzero"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	// Rule is set if the bypass is that of a rule. If it is that of several, Rules has all, and Rule the first.
	Rule  string   `json:"rule,omitempty"`
	Rules []string `json:"rules,omitempty"`
	// Removed has the taints that the bypass took off this node.
	Removed []string `json:"removed,omitempty"`
}

// ReadNote returns an object's note, which is zero if it has none that parses.
func ReadNote(annotations map[string]string) Note {
	value, exists := annotations[v1alpha1.BypassNoteAnnotation]
	if !exists {
		return Note{}
	}
	var note Note
	if err := json.Unmarshal([]byte(value), &note); err != nil {
		return Note{}
	}
	return note
}

// Encode returns the annotation's value.
func (n Note) Encode() string {
	n.Until, n.At = record.Storable(n.Until), record.Storable(n.At)
	value, _ := json.Marshal(n) // Only a time that is not storable could fail.
	return string(value)
}

// Message is that of the node's Bypassed event.
func (n Note) Message() string {
	subject := "All rules are"
	if len(n.Rules) > 1 {
		subject = "Rules '" + text.Plain(strings.Join(n.Rules, "', '"), NoteLimit) + "' are"
	} else if n.Rule != "" {
		subject = "Rule '" + text.Plain(n.Rule, NoteLimit) + "' is"
	}
	message := subject + " bypassed on this node until " + text.Moment(n.Until) + n.asked()
	if len(n.Removed) > 0 {
		message += ". Taints removed: " + text.Plain(strings.Join(n.Removed, ", "), removedLimit)
	}
	return message
}

// asked goes on from "bypassed until ...".
func (n Note) asked() (words string) {
	if n.By != "" {
		words = ", asked by " + text.Plain(n.By, NoteLimit)
	}
	if n.Reason != "" {
		words += " (reason: " + text.Plain(n.Reason, NoteLimit) + ")"
	}
	return words
}
