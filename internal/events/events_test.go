package events

import (
	"testing"

	"github.com/go-logr/logr"
)

func TestAFullQueueDropsAndCounts(t *testing.T) {
	dropped := 0
	recorder := New(nil, "test", logr.Discard(), func() { dropped++ })
	for range capacity + 3 {
		recorder.Record(Event{Message: "m"})
	}
	if dropped != 3 {
		t.Errorf("dropped %d events, want 3", dropped)
	}
}
