package node

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pingTimeout = 5 * time.Second

// outage knows since when the controller has seen all that nodes do. Timers and the age of heartbeats count only
// from then. An outage starts them again on every node, so one node's trouble must not pass for one.
type outage struct {
	mu sync.Mutex
	// watching says that the watch of nodes is healthy. readsFail covers those outages in which it stays open and
	// brings nothing, as when etcd is down.
	watching, readsFail bool
	since               time.Time
}

func (o *outage) setWatching(watching bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watching, o.since = watching, time.Now()
}

func (o *outage) restart() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.since = time.Now()
}

func (o *outage) setReadsFail(fail bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.readsFail || fail {
		o.readsFail, o.since = fail, time.Now()
	}
}

func (o *outage) watchDown() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.watching
}

func (o *outage) watchingSince(now time.Time) time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.watching {
		return now
	}
	return o.since
}

// noteRead learns from the read of one node. Only no answer or a server error hints at an outage, and it is one
// only if a request that concerns no node fails too.
func (c *Controller) noteRead(ctx context.Context, err error) {
	unanswered := func(err error) bool { return nodewrite.OutcomeOf(err) == nodewrite.Unsure }
	c.outage.setReadsFail(unanswered(err) && unanswered(c.ping(ctx)))
}

func (c *Controller) ping(ctx context.Context) error {
	// The read may have failed by using up the time of its context.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pingTimeout)
	defer cancel()
	request := c.Client.Get().Resource("nodes").
		VersionedParams(new(watchcache.ProbeOptions()), scheme.ParameterCodec)
	nodewrite.AtOnce(request)
	return request.Do(ctx).Error()
}
