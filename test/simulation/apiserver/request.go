package apiserver

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
)

// Verb is what a request does, as RBAC names it.
type Verb string

// The verbs.
const (
	Get    Verb = "get"
	List   Verb = "list"
	Watch  Verb = "watch"
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"
)

var verbs = map[string]Verb{
	http.MethodGet: Get, http.MethodPost: Create, http.MethodPut: Update, http.MethodPatch: Patch,
	http.MethodDelete: Delete,
}

// Request is one call of a client.
type Request struct {
	Client *Client
	Verb   Verb
	// Resource is nil for what is not stored, such as events.
	Resource          *Resource
	Name, Subresource string
	// Horizon says how old the knowledge behind a write may be.
	Horizon Horizon
	// Asked is the object that a write would have stored, but for admission.
	Asked Object

	ctx                      context.Context
	group, plural, namespace string
	query                    url.Values
	accept, contentType      string
	body                     []byte
	sent                     time.Time
	hung                     bool
}

func parseRequest(client *Client, in *http.Request) (*Request, error) {
	r := &Request{
		Client: client, Verb: verbs[in.Method], ctx: in.Context(), query: in.URL.Query(), sent: time.Now(),
		accept: in.Header.Get("Accept"), contentType: in.Header.Get("Content-Type"),
	}
	r.parsePath(in.URL.Path)
	switch {
	case r.query.Get("watch") == "true":
		r.Verb = Watch
	case r.Verb == Get && r.Name == "":
		r.Verb = List
	}
	if in.Body == nil {
		return r, nil
	}
	defer in.Body.Close()
	var err error
	r.body, err = io.ReadAll(in.Body)
	return r, err
}

// parsePath reads /api/v1 or /apis/GROUP/VERSION, and then [/namespaces/NAMESPACE]/PLURAL[/NAME[/SUBRESOURCE]].
func (r *Request) parsePath(urlPath string) {
	rest := strings.TrimPrefix(urlPath, "/")
	next := func() (part string) {
		part, rest, _ = strings.Cut(rest, "/")
		return part
	}
	if next() == "apis" {
		r.group = next()
	}
	version := next()
	if r.plural = next(); r.plural == "namespaces" {
		r.namespace, r.plural = next(), next()
	}
	r.Name, r.Subresource = next(), next()
	for _, resource := range resources {
		if resource.Name == r.plural && resource.kind.Group == r.group && resource.kind.Version == version {
			r.Resource = resource
		}
	}
}

// Writes says whether the request is meant to change something.
func (r *Request) Writes() bool { return r.Verb != Get && r.Verb != List && r.Verb != Watch }

// ListsAll tells a whole list from one that only asks for the current version.
func (r *Request) ListsAll() bool { return r.Verb == List && r.query.Get("limit") != "1" }

// Mentions says whether the body has a text.
func (r *Request) Mentions(text string) bool { return bytes.Contains(r.body, []byte(text)) }

// Event returns the one that the request sends, or nil. Of a patch it has only the name and the message.
func (r *Request) Event() *corev1.Event {
	if r.plural != "events" {
		return nil
	}
	event, newer := &corev1.Event{}, &eventsv1.Event{}
	event.Name = r.Name
	if r.group == "" {
		return must(event, r.decode(event))
	}
	must(newer, r.decode(newer))
	return &corev1.Event{
		ObjectMeta: newer.ObjectMeta, InvolvedObject: newer.Regarding, Type: newer.Type, Reason: newer.Reason,
		Message: newer.Note,
	}
}

func (r *Request) String() string {
	text := fmt.Sprintf("%s: %s %s", r.Client.Name, r.Verb, path.Join(r.plural, r.Name, r.Subresource))
	switch r.Verb {
	case Patch:
		return text + " " + strings.ReplaceAll(string(r.body), `\"`, "'")
	case List, Watch:
		return text + "?" + r.query.Encode()
	}
	return text
}
