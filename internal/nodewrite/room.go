package nodewrite

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Split sorts changes of a node's annotations into those that the API server would take, and those that have no
// room: it would refuse the taints along with them. Changes that are in place already are in neither.
func Split(have map[string]string, changes map[string]*string) (fit, left map[string]*string) {
	growth := func(key string) (bytes int) {
		if value, exists := have[key]; exists {
			bytes -= len(key) + len(value)
		}
		if value := changes[key]; value != nil {
			bytes += len(key) + len(*value)
		}
		return bytes
	}
	fit, left = map[string]*string{}, map[string]*string{}
	room := gate.AnnotationRoom(have)
	leastFirst := func(a, b string) int { return cmp.Or(cmp.Compare(growth(a), growth(b)), cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(changes), leastFirst) {
		switch {
		case has(have, map[string]*string{key: changes[key]}):
		case growth(key) <= room:
			fit[key] = changes[key]
			room -= growth(key)
		default:
			left[key] = changes[key]
		}
	}
	return fit, left
}
