package text

import (
	"strings"
	"time"
)

// Duration writes a duration exactly, as people do: 15m, not 15m0s.
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Moment writes a time as annotations and events have it.
func Moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }
