package counts

import (
	"cmp"
	"slices"
)

// tableID stands for a rule's UID, in less room.
type tableID uint32

// cell is one rule's row for one node. There is one for each such pair, so it is kept to 16 bytes.
type cell struct {
	*Row
	table tableID
	// changedAt is in Unix seconds.
	changedAt uint32
}

// cells are one node's, in the order of their tables.
type cells []cell

func (cs cells) find(table tableID) (index int, found bool) {
	return slices.BinarySearchFunc(cs, table, func(c cell, table tableID) int { return cmp.Compare(c.table, table) })
}

// of returns a cell with no row if there is none.
func (cs cells) of(table tableID) cell {
	if i, found := cs.find(table); found {
		return cs[i]
	}
	return cell{}
}

// with stores a cell in place. One with no row removes its table's.
func (cs cells) with(c cell) cells {
	switch i, found := cs.find(c.table); {
	case found && c.Row == nil:
		return slices.Delete(cs, i, i+1)
	case found:
		cs[i] = c
	case c.Row != nil:
		return slices.Insert(cs, i, c)
	}
	return cs
}
