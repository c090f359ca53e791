package watchcache

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/intern"
)

// table stores a cache's items by key. Items that exist may be set while all runs.
type table[T any] interface {
	get(key string) item[T]
	set(key string, next item[T])
	delete(key string)
	all() iter.Seq2[string, item[T]]
	empty() bool
}

type plainTable[T any] map[string]item[T]

func (t plainTable[T]) get(key string) item[T]          { return t[key] }
func (t plainTable[T]) set(key string, next item[T])    { t[key] = next }
func (t plainTable[T]) delete(key string)               { delete(t, key) }
func (t plainTable[T]) all() iter.Seq2[string, item[T]] { return maps.All(t) }
func (t plainTable[T]) empty() bool                     { return len(t) == 0 }

// groupedTable takes a third of the room for each object: it has no slot in a map, and no string of its own. Tables
// with the same groups share their names.
type groupedTable[T any] map[unique.Handle[string]][]member[T]

// member has a name in two parts. The pods of one owner differ only in their last letters, so they share the stem.
type member[T any] struct {
	item[T]
	stem *string
	tail [tailLength]byte
}

const tailLength = 8

// stems has room for the owners of a large cluster, as their pods come in any order.
var stems = intern.Table[*string]{Most: 16_384}

// splitName pads a short name with separators.
func splitName(name string) (stem string, tail [tailLength]byte) {
	stem = name[:max(0, len(name)-tailLength)]
	for i := copy(tail[:], name[len(stem):]); i < tailLength; i++ {
		tail[i] = separator[0]
	}
	return stem, tail
}

func (m *member[T]) name() string { return *m.stem + string(bytes.TrimRight(m.tail[:], separator)) }

// separator is in no name that the API server accepts.
const separator = " "

// SplitKey takes apart a key of a cache that has groups.
func SplitKey(key string) (group, name string) {
	group, name, _ = strings.Cut(key, separator)
	return group, name
}

func (t groupedTable[T]) members(id string) []member[T] { return t[unique.Make(id)] }

// find returns a key's group, and its place in it or -1.
func (t groupedTable[T]) find(key string) (group []member[T], index int) {
	id, name := SplitKey(key)
	stem, tail := splitName(name)
	group = t.members(id)
	return group, slices.IndexFunc(group, func(m member[T]) bool { return m.tail == tail && *m.stem == stem })
}

func (t groupedTable[T]) get(key string) item[T] {
	if group, i := t.find(key); i >= 0 {
		return group[i].item
	}
	return item[T]{}
}

func (t groupedTable[T]) set(key string, next item[T]) {
	group, i := t.find(key)
	if i >= 0 {
		group[i].item = next
		return
	}
	id, name := SplitKey(key)
	stem, tail := splitName(name)
	stem = strings.Clone(stem) // It is part of a longer string.
	// Unlike append, Concat leaves no room to spare.
	t.put(id, slices.Concat(group, []member[T]{{next, stems.Share(stem, &stem), tail}}))
}

func (t groupedTable[T]) delete(key string) {
	if group, i := t.find(key); i >= 0 {
		id, _ := SplitKey(key)
		t.put(id, slices.Concat(group[:i], group[i+1:]))
	}
}

func (t groupedTable[T]) put(id string, group []member[T]) {
	if len(group) == 0 {
		delete(t, unique.Make(id))
	} else {
		t[unique.Make(id)] = group
	}
}

func (t groupedTable[T]) all() iter.Seq2[string, item[T]] {
	return func(yield func(string, item[T]) bool) {
		for id, group := range t {
			for i := range group {
				if !yield(id.Value()+separator+group[i].name(), group[i].item) {
					return
				}
			}
		}
	}
}

func (t groupedTable[T]) empty() bool { return len(t) == 0 }
