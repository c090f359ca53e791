package nodeclient

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// answer has Do read a body of which the last bytes may be missing.
func answer(t *testing.T, code int, body []byte, missing int) (*corev1.Node, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(code)
		_, _ = w.Write(body[:len(body)-missing])
	}))
	defer server.Close()
	client, err := New(&rest.Config{Host: server.URL}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	return Do(t.Context(), client.Get().Resource("nodes").Name("n"))
}

func TestANodeOutlastsTheNextAnswer(t *testing.T) {
	nodes := map[string]*corev1.Node{}
	for _, name := range []string{"first", "other"} {
		node, err := answer(t, http.StatusOK, encode(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}), 0)
		if err != nil {
			t.Fatal(err)
		}
		nodes[name] = node
	}
	for name, node := range nodes {
		if node.Name != name {
			t.Errorf("node %s has turned into %s", name, node.Name)
		}
	}
}

// A write whose error has no status may have been stored.
func TestOnlyARefusalHasAStatus(t *testing.T) {
	conflict := &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusConflict, Reason: metav1.StatusReasonConflict}
	for name, test := range map[string]struct {
		code, missing int
		body          []byte
		want          metav1.StatusReason
	}{
		"a conflict":          {code: http.StatusConflict, body: encode(t, conflict), want: metav1.StatusReasonConflict},
		"a node that was cut": {code: http.StatusOK, body: encode(t, &corev1.Node{}), missing: 4},
		"no body":             {code: http.StatusOK},
		"another kind":        {code: http.StatusOK, body: encode(t, &corev1.Pod{})},
	} {
		node, err := answer(t, test.code, test.body, test.missing)
		if node != nil || err == nil || apierrors.ReasonForError(err) != test.want {
			t.Errorf("%s: got node %v and error %v", name, node, err)
		}
	}
}
