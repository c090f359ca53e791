package screen

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// fewNames is how many names a list shows unless the output is wide.
const fewNames = 5

// Count returns "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Few returns the first of some names, and how many more there are.
func Few(names []string) string {
	if len(names) <= fewNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:fewNames], ", "), len(names)-fewNames)
}

// List returns all names on a wide page, and else a few.
func (p *Page) List(names []string) string {
	if p.Wide {
		return strings.Join(names, ", ")
	}
	return Few(names)
}

// Setting writes a duration from a rule exactly, without its trailing zeros.
func Setting(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Span writes a duration as kubectl writes ages.
func Span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Moment writes a time as annotations and events do.
func Moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }
