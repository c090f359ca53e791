// Package condition writes one condition of one Node. It speaks JSON over
// client-go's transport, because the typed clients would not fit the memory target.
package condition

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// attempts bounds how often one write starts over because another writer came first.
const attempts = 4

// Choice picks the status, reason and message to write, given the status that is
// stored. It returns false to leave the condition alone.
type Choice func(stored Status) (Condition, bool)

// Writer owns one condition of one Node. It is not safe for concurrent use.
type Writer struct {
	client              *http.Client
	server              *url.URL
	node, conditionType string
	impersonate         bool

	// updates says that writes are updates, not patches.
	updates bool
	// seen is from the API server's last answer, and nil before the first.
	seen *sighting
}

// NewWriter makes no request. With impersonate it acts as the node, and needs
// only get and update.
func NewWriter(config *rest.Config, node, conditionType string, impersonate bool) (*Writer, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "readiness-condition-reporter/" + version.String()
	if impersonate {
		config.Impersonate = rest.ImpersonationConfig{UserName: nodeUser(node)}
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("find the API server: %w", err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	// The transport gives the token and the client certificate to any host. An API server does not redirect these
	// requests, and a write that is redirected can turn into a read that succeeds.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client := &http.Client{Transport: transport, CheckRedirect: stay}
	return &Writer{
		client: client, server: server, node: node, conditionType: conditionType,
		impersonate: impersonate, updates: impersonate,
	}, nil
}

// Stored returns the condition as last seen, without a request.
func (w *Writer) Stored() Condition {
	if w.seen == nil {
		return Condition{}
	}
	return w.seen.Condition
}

// Write stores the chosen condition with now as its heartbeat, and says whether there was one to store.
func (w *Writer) Write(ctx context.Context, choose Choice, now time.Time) (written bool, err error) {
	written, err = w.write(ctx, choose, now)
	if !w.updates && lacksRight(err, editStatus.verb) {
		// Some roles allow update alone.
		patchErr := err
		w.updates = true
		if written, err = w.write(ctx, choose, now); lacksRight(err, updateStatus.verb) {
			err = patchErr // With neither right, ask for the one that costs the API server less.
		}
	}
	if !w.impersonate && (lacksRight(err, updateStatus.verb) || lacksRight(err, editStatus.verb)) {
		w.updates = false // The role may have changed, so the next write tries both again.
	}
	return written, err
}

func (w *Writer) write(ctx context.Context, choose Choice, now time.Time) (written bool, err error) {
	for attempt := range attempts {
		// An update replaces the whole status, so it always starts from a read.
		read := w.updates || w.seen == nil || attempt > 0
		if written, err = w.try(ctx, choose, now, read); !overtaken(err) {
			break
		}
	}
	return written, err
}

func (w *Writer) try(ctx context.Context, choose Choice, now time.Time, read bool) (written bool, err error) {
	var node []byte
	if read {
		if node, err = w.exchange(ctx, getNode, nil); err != nil {
			return false, err
		}
	}
	next, ok := choose(w.seen.Status)
	if !ok {
		return false, nil
	}
	next.Type, next.LastHeartbeatTime = w.conditionType, now.UTC().Format(time.RFC3339)
	next.LastTransitionTime = w.seen.LastTransitionTime
	if next.Status != w.seen.Status || next.LastTransitionTime == "" {
		next.LastTransitionTime = next.LastHeartbeatTime
	}
	c, body := updateStatus, []byte(nil)
	if !w.updates {
		c, body = patch(w.seen, next)
	} else if body, err = replace(node, w.seen, next); err != nil {
		return false, err
	}
	_, err = w.exchange(ctx, c, body)
	return err == nil, err
}

// exchange sends a request, and notes the condition in its answer.
func (w *Writer) exchange(ctx context.Context, c call, body []byte) ([]byte, error) {
	node, err := w.send(ctx, c, body)
	if err == nil {
		w.seen, err = find(node, w.conditionType)
	} else if w.seen != nil && w.seen.index < 0 {
		// The write may have landed all the same, and a first write has no test to notice that.
		w.seen = nil
	}
	return node, err
}
