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
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record/util"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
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
	patience    = time.Minute
	sendTimeout = 10 * time.Second
	// flushTimeout bounds sending what is left at shutdown.
	flushTimeout = 2 * time.Second
	attempts     = 3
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

	queue   chan *queued
	crowded atomic.Bool
	// newAPI says that the role allows events only in the group events.k8s.io.
	newAPI  bool
	failing bool
}

// New returns a recorder that calls dropped for each event that it gives up.
func New(client kubernetes.Interface, instance string, log logr.Logger, dropped func()) *Recorder {
	return &Recorder{
		client: client, instance: text.Plain(instance, 128), log: log, dropped: dropped,
		queue: make(chan *queued, capacity),
	}
}

// Record never blocks.
func (r *Recorder) Record(event Event) {
	message := unique.Make(text.Plain(event.Message, MessageLimit))
	event.Message = message.Value()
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
				pause(ctx, pace)
			}
			r.deliver(sending, &event.Event)
		}
	}
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

func (r *Recorder) deliver(ctx context.Context, event *Event) {
	meta := metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: util.GenerateEventName(event.About.Name, time.Now().UnixNano()),
	}
	var err error
	for attempt := 1; attempt <= attempts; attempt++ {
		if err = r.send(ctx, meta, event); apierrors.IsForbidden(err) {
			r.newAPI = !r.newAPI
			err = r.send(ctx, meta, event)
		}
		if err == nil || apierrors.IsAlreadyExists(err) {
			r.failing = false
			return
		}
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			break
		}
		pause(ctx, time.Duration(attempt)*pace)
	}
	r.dropped()
	if !r.failing {
		r.log.Error(err, "Events cannot be sent, and are dropped until they can. Taints are not affected.")
	}
	r.failing = true
}

// send uses the core group if it may, as only there can an event have both the
// source and the action that existing users select by.
func (r *Recorder) send(ctx context.Context, meta metav1.ObjectMeta, event *Event) (err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	eventType := corev1.EventTypeNormal
	if event.Warning {
		eventType = corev1.EventTypeWarning
	}
	if r.newAPI {
		_, err = r.client.EventsV1().Events(meta.Namespace).Create(ctx, &eventsv1.Event{
			ObjectMeta: meta, Regarding: event.About, Type: eventType,
			Reason: event.Reason, Action: event.Action, Note: event.Message,
			ReportingController: v1alpha1.ControllerName, ReportingInstance: r.instance,
			EventTime: metav1.NewMicroTime(event.Time),
		}, metav1.CreateOptions{})
		return err
	}
	_, err = r.client.CoreV1().Events(meta.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: meta, InvolvedObject: event.About, Type: eventType,
		Reason: event.Reason, Action: event.Action, Message: event.Message,
		ReportingController: v1alpha1.ControllerName, ReportingInstance: r.instance,
		Source:         corev1.EventSource{Component: v1alpha1.ControllerName},
		FirstTimestamp: metav1.NewTime(event.Time), LastTimestamp: metav1.NewTime(event.Time), Count: 1,
	}, metav1.CreateOptions{})
	return err
}
