package node

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func drain(q *queue, n int) (names []string) {
	for range n {
		item, _ := q.Get()
		names = append(names, item.Name)
		q.Done(item)
	}
	return names
}

func TestEveryLaneGetsItsShare(t *testing.T) {
	q := newQueue("")
	for i := range 100 {
		q.add(laneRetry, fmt.Sprint("r", i))
		q.add(laneSweep, fmt.Sprint("s", i))
		q.add(laneLive, fmt.Sprint("l", i))
	}
	var order strings.Builder
	for _, name := range drain(q, 24) {
		order.WriteByte(name[0])
	}
	if want := strings.Repeat("llllllllsssr", 2); order.String() != want {
		t.Errorf("got %s, want %s", &order, want)
	}
}

func TestANodeIsQueuedOnceInItsMostUrgentLane(t *testing.T) {
	q := newQueue("")
	for _, name := range []string{"a", "b", "c", "d"} {
		q.add(laneSweep, name)
	}
	busy, _ := q.Get()
	q.add(laneLive, "a") // A worker has it.
	q.add(laneLive, "c")
	q.add(laneRetry, "b")
	q.Done(busy)
	if got, want := drain(q, q.Len()), []string{"c", "a", "b", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if left := len(q.lanes.asked) + len(q.lanes.queued) + len(slices.Concat(q.lanes.lines[:]...)); left > 0 {
		t.Errorf("an empty queue keeps %d entries", left)
	}
}

func TestCostlyRulesTakeTurns(t *testing.T) {
	var woken []string
	turns := costlyTurns{wake: func(node string) { woken = append(woken, node) }}
	if !turns.take("a") || turns.take("b") || turns.take("c") || turns.take("b") {
		t.Fatal("want the turn to be a's alone")
	}
	turns.end("c") // It is not its turn.
	turns.end("a")
	if turns.take("a") || !turns.has("b") {
		t.Fatal("a node that changes again went ahead of those that wait")
	}
	for _, node := range []string{"b", "c", "a"} {
		turns.end(node)
	}
	if want := []string{"b", "c", "a"}; !slices.Equal(woken, want) || !turns.take("d") {
		t.Errorf("woke %v, want %v and then a free turn", woken, want)
	}
}
