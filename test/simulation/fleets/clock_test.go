package fleets

import (
	"container/heap"
	"time"
)

// tick is the grid of all events. Those that share a tick share a pass of the planner, which is most of the cost.
const tick = 10 * time.Second

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// clock has the events to come. Those of one tick happen in the order in which they were set.
type clock struct {
	now    time.Time
	ticks  ticks
	events map[int64][]func()
}

func (c *clock) at(moment time.Time, event func()) {
	n := int64(max(moment.Sub(start)+tick-1, c.now.Sub(start)+tick) / tick)
	if c.events[n] == nil {
		heap.Push(&c.ticks, n)
	}
	c.events[n] = append(c.events[n], event)
}

func (c *clock) after(wait time.Duration, event func()) { c.at(c.now.Add(wait), event) }

// advance runs the events of the next tick, unless there is none until the end.
func (c *clock) advance(end time.Time) bool {
	if len(c.ticks) == 0 || timeOf(c.ticks[0]).After(end) {
		return false
	}
	n := heap.Pop(&c.ticks).(int64)
	c.spend(max(0, timeOf(n).Sub(c.now)))
	for _, event := range c.events[n] {
		event()
	}
	delete(c.events, n)
	return true
}

func (c *clock) spend(d time.Duration) { c.now = c.now.Add(d) }

func timeOf(n int64) time.Time { return start.Add(time.Duration(n) * tick) }

// timer rings only at the last time that it was set to. Zero is never.
type timer struct{ due time.Time }

func (t *timer) set(c *clock, due time.Time, ring func()) {
	if due.Equal(t.due) {
		return
	}
	if t.due = due; due.IsZero() {
		return
	}
	c.at(due, func() {
		if t.due.Equal(due) {
			t.due = time.Time{}
			ring()
		}
	})
}

type ticks []int64

func (t ticks) Len() int           { return len(t) }
func (t ticks) Less(i, j int) bool { return t[i] < t[j] }
func (t ticks) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *ticks) Push(n any)        { *t = append(*t, n.(int64)) }

func (t *ticks) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
