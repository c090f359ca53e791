// Package bypass reads and writes the annotations with which a person lifts taints for a while.
package bypass

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Bypass is the bypass annotation of a rule or a node.
type Bypass struct {
	// Until is zero if there is no annotation, or one that does not parse.
	Until time.Time
	// Fault says why the annotation is ignored.
	Fault string
	// Asked goes on from "bypassed until ..." with who asked and why, if a note tells.
	Asked string
}

// Parse reads the bypass from an object's annotations.
func Parse(annotations map[string]string) Bypass {
	value, ok := annotations[v1alpha1.BypassAnnotation]
	if !ok {
		return Bypass{}
	}
	until, err := time.Parse(time.RFC3339, strings.TrimSpace(value))
	if err != nil {
		return Bypass{Fault: fmt.Sprintf(
			"annotation %s is ignored: %q is not an RFC 3339 time, such as 2030-01-31T15:04:05Z",
			v1alpha1.BypassAnnotation, text.Plain(value, 64))}
	}
	if note := ReadNote(annotations); note.Until.Equal(until) {
		return Bypass{Until: until.UTC(), Asked: note.asked()}
	}
	return Bypass{Until: until.UTC()}
}

// Active says whether the bypass is in force.
func (b Bypass) Active(now time.Time) bool { return now.Before(b.Until) }
