package condition

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	requestTimeout = 10 * time.Second
	// maxResponse is well above the largest object that etcd stores.
	maxResponse = 8 << 20
	maxRefusal  = 1024
)

// call is one kind of request, with the names that RBAC knows it by.
type call struct {
	verb, resource, method, contentType string
}

var (
	getNode      = call{"get", "nodes", http.MethodGet, ""}
	updateStatus = call{"update", "nodes/status", http.MethodPut, "application/json"}
	editStatus   = call{"patch", "nodes/status", http.MethodPatch, "application/json-patch+json"}
	mergeStatus  = call{"patch", "nodes/status", http.MethodPatch, "application/strategic-merge-patch+json"}
)

// refusal is an answer of the API server other than success.
type refusal struct {
	code    int
	message string
	// lacks is the verb that the authorizer denied, if it was the one to refuse.
	lacks string
}

func (r *refusal) Error() string { return r.message }

// overtaken says whether a write failed because the Node was not as last seen.
// The API server answers a failed test in a JSON patch with 422.
func overtaken(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && (r.code == http.StatusConflict || r.code == http.StatusUnprocessableEntity)
}

// lacksRight says whether a request failed because its verb is not allowed.
func lacksRight(err error, verb string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.lacks == verb
}

// send makes a request, and returns the Node that the API server answers with.
func (w *Writer) send(ctx context.Context, c call, body []byte) ([]byte, error) {
	node, err := w.roundTrip(ctx, c, body)
	if err != nil {
		return nil, fmt.Errorf("%s %s %s: %w", c.verb, c.resource, w.node, err)
	}
	return node, nil
}

func (w *Writer) roundTrip(ctx context.Context, c call, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target := w.server.JoinPath("api/v1/nodes", w.node, strings.TrimPrefix(c.resource, "nodes"))
	request, err := http.NewRequestWithContext(ctx, c.method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if c.contentType != "" {
		request.Header.Set("Content-Type", c.contentType)
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxResponse))
	if err != nil || response.StatusCode == http.StatusOK {
		return answer, err
	}
	status := struct{ Message string }{Message: response.Status}
	_ = json.Unmarshal(answer, &status) // A proxy's error page is no Status; its status line stands in.
	message := text.Plain(status.Message, maxRefusal)
	refused := &refusal{code: response.StatusCode, message: message}
	if refused.code == http.StatusForbidden && strings.Contains(message, "cannot "+c.verb) {
		refused.lacks = c.verb
	}
	refused.message += w.fix(c, refused)
	return nil, refused
}

// fix says what to do about a refusal that needs a person.
func (w *Writer) fix(c call, r *refusal) string {
	const rule = `{apiGroups: [""], resources: [%s], verbs: [%s]}`
	switch {
	case r.code == http.StatusNotFound:
		return "; check NODE_NAME, unless the node has not registered yet"
	case r.code != http.StatusForbidden:
		return ""
	case strings.Contains(r.message, "cannot impersonate"):
		return fmt.Sprintf(`; add to the reporter's ClusterRole: `+
			`{apiGroups: [authentication.k8s.io], resources: [nodes], `+
			`verbs: ["impersonate:associated-node"]} and `+rule+
			`, or without constrained impersonation `+
			`{apiGroups: [""], resources: [users], resourceNames: [%q], verbs: [impersonate]}`,
			c.resource, `"impersonate-on:associated-node:`+c.verb+`"`, nodeUser(w.node))
	case r.lacks == "":
		return "" // Admission refused, and no right would help.
	case w.impersonate:
		return fmt.Sprintf("; add to a ClusterRole of the user %s: "+rule, nodeUser(w.node), c.resource, c.verb)
	default:
		return fmt.Sprintf("; add to the reporter's ClusterRole: "+rule, c.resource, c.verb)
	}
}

func nodeUser(node string) string { return "system:node:" + node }
