package gate

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// NoteLimit bounds the words of a note, so that an event has room for all of them.
const NoteLimit = 256

// removedLimit keeps a list of taints from a note that anyone could have written within an event's size.
const removedLimit = 768

// BypassNote is the value of the annotation that says who asked for a bypass, and why. Its JSON form is stored.
type BypassNote struct {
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
func (n BypassNote) asked() (words string) {
	if n.By != "" {
		words = ", asked by " + text.Plain(n.By, NoteLimit)
	}
	if n.Reason != "" {
		words += " (reason: " + text.Plain(n.Reason, NoteLimit) + ")"
	}
	return words
}

// BypassMessage describes the bypass that the node's annotations tell of, and is empty if none is in force. A note
// outlives its bypass, so it counts only while the node or its rule has a bypass with the same end.
func (p *Plan) BypassMessage(annotations map[string]string, now time.Time) string {
	note, noted := ReadBypassNote(annotations), p.Bypass
	if note.Rule != "" {
		noted = Bypass{}
		stillBypassed := func(v Verdict) bool {
			named := v.Rule.Name == note.Rule || slices.Contains(note.Rules, v.Rule.Name)
			return named && v.Rule.Bypass.Until.Equal(note.Until)
		}
		if i := slices.IndexFunc(p.Verdicts, stillBypassed); i >= 0 {
			noted = p.Verdicts[i].Rule.Bypass
		}
	}
	switch {
	case noted.Active(now) && note.Until.Equal(noted.Until):
		return note.Message()
	case p.Bypass.Active(now):
		return BypassNote{Until: p.Bypass.Until}.Message()
	}
	return ""
}
