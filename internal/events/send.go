package events

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/record/util"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
)

const (
	sendTimeout = 10 * time.Second
	attempts    = 3
	// remembered is how many recent events the correlator knows. Its default of 4,096 would take some MiB.
	remembered = 512
)

// newCorrelator merges and limits events as client-go's recorder does: a repeated event raises the count of the
// first, and an object gets 25 events of a type at once, and then one in 5 minutes.
func newCorrelator() *record.EventCorrelator {
	return record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{
		LRUCacheSize: remembered,
		// Users match on how a message begins, so a merged one gets no prefix.
		MessageFunc: func(event *corev1.Event) string { return event.Message },
	})
}

func (r *Recorder) deliver(ctx context.Context, event *Event) {
	// The correlator's one error is that of a patch which cannot be encoded. The event is then created.
	merged, _ := r.correlator.EventCorrelate(r.toAPI(event))
	if merged.Skip {
		return
	}
	object := merged.Event
	object.Action, object.ReportingController, object.ReportingInstance = event.Action, v1alpha1.ControllerName, r.instance
	if len(merged.Patch) > 0 && !r.newAPI && r.raiseCount(ctx, object, merged.Patch) == nil {
		return
	}
	// The first event may have expired, or the role may allow no patch.
	r.lastStamp = max(time.Now().UnixNano(), r.lastStamp+1)
	object.Name, object.ResourceVersion = util.GenerateEventName(event.About.Name, r.lastStamp), ""
	err := r.create(ctx, object)
	if err == nil {
		r.correlator.UpdateState(object)
	} else {
		r.dropped()
	}
	if err != nil && !r.failing {
		r.log.Error(err, "Events cannot be sent, and are dropped until they can. Taints are not affected.")
	}
	r.failing = err != nil
}

func (r *Recorder) toAPI(event *Event) *corev1.Event {
	eventType, at := corev1.EventTypeNormal, metav1.NewTime(event.Time)
	if event.Warning {
		eventType = corev1.EventTypeWarning
	}
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: metav1.NamespaceDefault},
		InvolvedObject: event.About, Type: eventType, Reason: event.Reason, Message: event.Message,
		Source: corev1.EventSource{Component: v1alpha1.ControllerName}, FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}
}

func (r *Recorder) raiseCount(ctx context.Context, event *corev1.Event, patch []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	_, err := r.client.CoreV1().Events(event.Namespace).
		Patch(ctx, event.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (r *Recorder) create(ctx context.Context, event *corev1.Event) (err error) {
	for attempt := 1; attempt <= attempts; attempt++ {
		err = r.send(ctx, event)
		if apierrors.IsForbidden(err) {
			r.newAPI = !r.newAPI
			err = r.send(ctx, event)
		}
		switch {
		case err == nil || apierrors.IsAlreadyExists(err):
			return nil
		case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
			return err
		}
		interruptible.Sleep(ctx, time.Duration(attempt)*pace)
	}
	return err
}

// send uses the core group if it may, as only there can an event have both the source and the action that
// existing users select by.
func (r *Recorder) send(ctx context.Context, event *corev1.Event) (err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if !r.newAPI {
		_, err = r.client.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	}
	_, err = r.client.EventsV1().Events(event.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: event.ObjectMeta, Regarding: event.InvolvedObject, Type: event.Type,
		Reason: event.Reason, Action: event.Action, Note: event.Message,
		ReportingController: event.ReportingController, ReportingInstance: event.ReportingInstance,
		EventTime: metav1.NewMicroTime(event.LastTimestamp.Time),
	}, metav1.CreateOptions{})
	return err
}
