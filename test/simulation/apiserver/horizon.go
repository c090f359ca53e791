package apiserver

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Horizon says how old the knowledge behind a write may be. A client cannot be blamed for a change that
// the server has not told it of. But once it has been told, or told that its watch is broken, it can.
type Horizon struct {
	// Decided is the earliest moment at which the write may have been decided.
	Decided time.Time
	// CaughtUp is the last moment at which the client may have seen an old change of a node for the first time.
	CaughtUp time.Time
	// Begun is when the requests that led up to the write may have begun.
	Begun time.Time
	// WatchingSince is the client's start, or the last moment before Begun at which it could not reach the nodes.
	WatchingSince time.Time
	// Troubled is the last moment at which the client met a fault, or was behind with the nodes.
	Troubled time.Time
	// Refused says that a patch of this node was forbidden, and that none has been stored since.
	Refused bool
	behind  map[*Resource]time.Time
}

// Since returns the oldest moment whose state of a resource the client may have taken for the present.
func (h Horizon) Since(resource *Resource) time.Time {
	if since, behind := h.behind[resource]; behind {
		return since
	}
	return h.Decided
}

func (h Horizon) extend(resource *Resource, since time.Time) {
	if !since.IsZero() && since.Before(h.Since(resource)) {
		h.behind[resource] = since
	}
}

// lag says that, until a moment, a client may act on an earlier state of a resource.
type lag struct {
	resource     *Resource
	since, until time.Time
	// pending is a request for a watch that has no answer yet. Until it has, the lag lasts.
	pending *Request
}

// wasBehind notes that the client has lacked a change until now.
func (c *Client) wasBehind(resource *Resource, since time.Time) {
	now := time.Now()
	if since.IsZero() || since.Equal(now) {
		return
	}
	c.lags = append(c.lags, lag{resource: resource, since: since, until: now.Add(c.reaction)})
	if resource == Nodes {
		c.caughtUp = now
	}
}

func (c *Client) watchEnded(resource *Resource, behindSince time.Time) {
	c.wasBehind(resource, behindSince)
	if resource == Rules || resource == Nodes {
		c.unwatched[resource] = cmp.Or(behindSince, time.Now())
	}
}

func (c *Client) sending(r *Request) {
	switch {
	case r.Verb == Watch:
		from, _ := strconv.ParseUint(r.query.Get("resourceVersion"), 10, 64)
		c.lags = append(c.lags, lag{resource: r.Resource, since: c.server.store.issuedAt[from], pending: r})
	case r.Writes() && r.Resource != nil && r.Resource != Leases:
		r.Horizon = c.horizon(r)
	}
}

func (c *Client) answered(r *Request, err error) {
	for i := range c.lags {
		if c.lags[i].pending == r {
			c.lags[i].pending, c.lags[i].until = nil, time.Now().Add(c.reaction)
		}
	}
	if r.Verb == Watch && err == nil {
		c.wasBehind(r.Resource, c.unwatched[r.Resource])
		delete(c.unwatched, r.Resource)
	}
	if r.Resource == Nodes {
		c.answeredForNodes(r, err)
	}
	if sentAgain := errors.Is(err, refusals[Throttle]) || errors.Is(err, errReset); sentAgain || r.hung {
		c.noteStall(r)
	}
	if errors.Is(err, refusals[Throttle]) && r.Writes() {
		r.sent = time.Now()
		c.throttled = append(c.throttled, r)
	}
}

func (c *Client) answeredForNodes(r *Request, err error) {
	// A list that fails beside a working watch, as that of a new leader may, hides nothing.
	_, unwatched := c.unwatched[Nodes]
	if errors.Is(err, errRefused) && (r.Verb == Watch || r.ListsAll() && unwatched) {
		c.outages = append(c.outages, time.Now())
	}
	if r.Verb == Patch && r.Subresource == "" && (err == nil || apierrors.IsForbidden(err)) {
		c.refused[r.Name] = err != nil
	}
}

// noteStall joins a request that has held up its sender to those just before it.
func (c *Client) noteStall(r *Request) {
	if r.sent.Sub(c.stalledUntil) > 2*c.reaction || r.sent.Before(c.stalledSince) {
		c.stalledSince = r.sent
	}
	c.stalledUntil = time.Now()
}

// noteLeadUp says how long the work before a write may have taken.
func (c *Client) noteLeadUp(h *Horizon, r *Request) {
	h.Begun = r.sent
	if r.sent.Sub(c.stalledUntil) <= 2*c.reaction {
		h.Begun = c.stalledSince
	}
	h.Begun = h.Begun.Add(-2 * c.reaction)
	h.WatchingSince = c.outages[0]
	for _, at := range c.outages[1:] {
		if at.Before(h.Begun) {
			h.WatchingSince = at
		}
	}
}

func (c *Client) horizon(r *Request) Horizon {
	h := Horizon{Decided: r.sent.Add(-c.reaction), CaughtUp: c.caughtUp, behind: map[*Resource]time.Time{}}
	// After a Retry-After, client-go sends the same request again.
	c.throttled = slices.DeleteFunc(c.throttled, func(old *Request) bool { return old.sent.Before(h.Decided) })
	for _, old := range c.throttled {
		if old.Resource == r.Resource && old.Name == r.Name && bytes.Equal(old.body, r.body) {
			return old.Horizon
		}
	}
	h.Refused = c.refused[r.Name]
	c.noteLeadUp(&h, r)
	c.lags = slices.DeleteFunc(c.lags, func(l lag) bool { return l.pending == nil && l.until.Before(r.sent) })
	for _, l := range c.lags {
		h.extend(l.resource, l.since)
	}
	for resource, since := range c.unwatched {
		h.extend(resource, since)
	}
	for _, w := range c.server.watches {
		if w.request.Client == c {
			h.extend(w.request.Resource, w.behindSince())
		}
	}
	if _, behind := h.behind[Nodes]; behind {
		h.CaughtUp = r.sent
	}
	h.Troubled = slices.MaxFunc([]time.Time{c.troubled, h.CaughtUp}, time.Time.Compare)
	return h
}
