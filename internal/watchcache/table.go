package watchcache

import (
	"iter"
	"maps"
	"slices"
	"strings"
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

// groupedTable takes half the room for each object: it has no slot in a map, and no string of its own.
type groupedTable[T any] map[string]group[T]

// group has its names in one string, each after a separator and in the order of the items. A separator ends it.
type group[T any] struct {
	names string
	items []item[T]
}

// separator is in no name that the API server accepts.
const separator = " "

// SplitKey takes apart a key of a cache that has groups.
func SplitKey(key string) (group, name string) {
	group, name, _ = strings.Cut(key, separator)
	return group, name
}

// find returns where a name is in names, with its separator, and in items.
func (g group[T]) find(name string) (offset, index int, found bool) {
	offset = strings.Index(g.names, separator+name+separator)
	return offset, strings.Count(g.names[:max(0, offset)], separator), offset >= 0
}

func (g group[T]) all(yield func(name string, known item[T]) bool) {
	rest := strings.TrimPrefix(g.names, separator)
	for _, known := range g.items {
		var name string
		if name, rest, _ = strings.Cut(rest, separator); !yield(name, known) {
			return
		}
	}
}

func (t groupedTable[T]) get(key string) item[T] {
	id, name := SplitKey(key)
	if _, index, found := t[id].find(name); found {
		return t[id].items[index]
	}
	return item[T]{}
}

func (t groupedTable[T]) set(key string, next item[T]) {
	id, name := SplitKey(key)
	g := t[id]
	if _, index, found := g.find(name); found {
		g.items[index] = next
		return
	}
	// Unlike append, Concat leaves no room to spare.
	t.put(id, separator+name+separator+strings.TrimPrefix(g.names, separator), slices.Concat([]item[T]{next}, g.items))
}

func (t groupedTable[T]) delete(key string) {
	id, name := SplitKey(key)
	g := t[id]
	if offset, index, found := g.find(name); found {
		t.put(id, g.names[:offset]+g.names[offset+len(separator+name):], slices.Concat(g.items[:index], g.items[index+1:]))
	}
}

func (t groupedTable[T]) put(id, names string, items []item[T]) {
	if len(items) == 0 {
		delete(t, id)
	} else {
		t[strings.Clone(id)] = group[T]{names, items} // The id is part of a longer string.
	}
}

func (t groupedTable[T]) all() iter.Seq2[string, item[T]] {
	return func(yield func(string, item[T]) bool) {
		for id, g := range t {
			for name, known := range g.all {
				if !yield(id+separator+name, known) {
					return
				}
			}
		}
	}
}

func (t groupedTable[T]) empty() bool { return len(t) == 0 }
