// Package events sends Kubernetes events in the background, from a bounded queue,
// and makes way for writes of nodes. client-go's recorder would send them at once,
// which doubles the API server's work just when nodes are waiting.
package events

import (
	"context"
	"sync/atomic"
	"time"
	"unique"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// MessageLimit is the API server's, in bytes.
const MessageLimit = 1024

const (
	// capacity has room for an event about each node of the largest cluster, and more.
	capacity = 8192
	// pace is the pause between events while nodes are being written.
	pace = 100 * time.Millisecond
	// patience is how long an event makes way.
	patience = time.Minute
	// flushTimeout bounds sending what is left at shutdown.
	flushTimeout = 2 * time.Second
)

// Event is one event about a cluster-scoped object.
type Event struct {
	About                   corev1.ObjectReference
	Warning                 bool
	Reason, Action, Message string
	Time                    time.Time
}

// queued holds a handle, so that the thousands of events with one message share its bytes.
type queued struct {
	Event
	message unique.Handle[string]
}

// Recorder queues events until Run sends them.
type Recorder struct {
	client   kubernetes.Interface
	instance string
	log      logr.Logger
	dropped  func()
	listener func(Event)

	queue      chan *queued
	crowded    atomic.Bool
	correlator *record.EventCorrelator
	// newAPI says that the role allows events only in the group events.k8s.io.
	newAPI  bool
	failing bool
	// lastStamp is in the last event's name. Two of one name would count as one, so it grows even if the clock does not.
	lastStamp int64
}

// New returns a recorder that calls dropped for each event that it gives up.
func New(client kubernetes.Interface, instance string, log logr.Logger, dropped func()) *Recorder {
	return &Recorder{
		client: client, instance: text.Plain(instance, 128), log: log, dropped: dropped,
		queue: make(chan *queued, capacity), correlator: newCorrelator(),
	}
}

// SetListener has each event shown to a function that must not block, before it is merged or dropped. It must be
// called before the first Record.
func (r *Recorder) SetListener(listener func(Event)) { r.listener = listener }

// Record never blocks.
func (r *Recorder) Record(event Event) {
	message := unique.Make(text.Plain(event.Message, MessageLimit))
	event.Message = message.Value()
	if r.listener != nil {
		r.listener(event)
	}
	select {
	case r.queue <- &queued{event, message}:
	default:
		r.dropped()
	}
}

// MakeWay says that a node is about to be written.
func (r *Recorder) MakeWay() { r.crowded.Store(true) }

// Run sends events until the context ends, and for a moment more if any are left.
func (r *Recorder) Run(ctx context.Context) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTimeout, cancel) })
	for sending.Err() == nil && (ctx.Err() == nil || len(r.queue) > 0) {
		select {
		case <-ctx.Done():
		case event := <-r.queue:
			// The flag is cleared before the pause, so only a write during the pause prolongs the pace.
			if r.crowded.Swap(false) && time.Since(event.Time) < patience && len(r.queue) < capacity*3/4 {
				interruptible.Sleep(ctx, pace)
			}
			r.deliver(sending, &event.Event)
		}
	}
}
