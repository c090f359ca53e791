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

// Span writes a duration as kubectl writes ages.
func Span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }
