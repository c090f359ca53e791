package apiserver

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Client is the connection of one process.
type Client struct {
	Name   string
	server *Server
	// reaction is how long the process may take from learning something to the last write that ignores it.
	reaction time.Duration

	// The server's lock guards the rest.
	cut       bool
	lags      []lag
	caughtUp  time.Time
	throttled []*Request
	// refused has the nodes whose last patch with a verdict was forbidden.
	refused map[string]bool
	// troubled is when a request last met a fault.
	troubled time.Time
	// outages has the client's start, and each moment at which it could not reach the nodes.
	outages []time.Time
	// stalledSince and stalledUntil bound the latest series of requests that hung, or that client-go sends again.
	stalledSince, stalledUntil time.Time
	// unwatched says since when the client has had no watch of rules, or of nodes. It keeps using what it last saw.
	unwatched map[*Resource]time.Time
}

// Connect returns a connection for a new process, which acts on what it learns within the reaction time.
func (s *Server) Connect(name string, reaction time.Duration) *Client {
	return &Client{
		Name: name, server: s, reaction: reaction, outages: []time.Time{time.Now()},
		refused: map[string]bool{}, unwatched: map[*Resource]time.Time{},
	}
}

// Cut ends the connection for good, as the death of the process would. Requests in flight are lost.
func (c *Client) Cut() { c.server.Do(func(*Store) { c.cut = true }) }

// CutNow is Cut for a callback, which has the server's lock already.
func (c *Client) CutNow() { c.cut = true }

// RoundTrip implements http.RoundTripper.
func (c *Client) RoundTrip(in *http.Request) (*http.Response, error) {
	r, err := parseRequest(c, in)
	if err != nil {
		return nil, err
	}
	var hang *activeFault
	c.server.Do(func(*Store) {
		c.sending(r)
		hang = c.server.faultOn(r, Hang)
	})
	if r.hung = hang != nil; r.hung {
		_ = sleep(r.ctx, hang.For, hang.ctx.Done()) // The next sleep reports the end of the context.
	}
	err = sleep(r.ctx, c.server.config.Latency, nil)

	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	var response *http.Response
	if err == nil {
		response, err = c.answer(r)
	}
	if r.hung || c.server.hasFault(r) {
		c.troubled = time.Now()
	}
	c.answered(r, err)
	if !c.cut {
		c.server.config.OnAnswer(r, err)
	}
	if status, isStatus := errors.AsType[*apierrors.StatusError](err); isStatus {
		return respondStatus(status.Status()), nil
	}
	return response, err
}

func (c *Client) answer(r *Request) (*http.Response, error) {
	if c.cut {
		return nil, errRefused
	}
	if err := c.server.refusal(r); err != nil {
		return nil, err
	}
	if c.server.faultOn(r, LoseAnswer) == nil {
		return c.server.serve(r)
	}
	if r.Writes() {
		_, _ = c.server.serve(r) // The body is in memory.
	}
	return nil, errReset
}

// sleep waits for a time, or until it is woken. It fails if the context has ended.
func sleep(ctx context.Context, length time.Duration, wake <-chan struct{}) error {
	if length > 0 {
		timer := time.NewTimer(length)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
