// Package intern lets equal values share their memory. The standard package unique does that only for as long as a
// handle is kept, and the API's types have no room for one.
package intern

import (
	"cmp"
	"sync"
)

// Table has the values that were asked for of late. Its zero value is ready, and safe for concurrent use.
type Table[V any] struct {
	// Most bounds it, by default to 1,024. A full table starts again, which costs a further copy of each common value.
	Most int

	mu     sync.Mutex
	values map[string]V
}

// Share returns the value that a key has had before, or else this one. Neither may be changed afterwards.
func (t *Table[V]) Share(key string, value V) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, has := t.values[key]; has {
		return known
	}
	if t.values == nil || len(t.values) == cmp.Or(t.Most, 1024) {
		t.values = map[string]V{}
	}
	t.values[key] = value
	return value
}

var texts Table[string]

// String is for a text that many objects have in common.
func String[S ~string](text S) S { return S(texts.Share(string(text), string(text))) }
