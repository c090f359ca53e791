package condition

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server got a request, with the authorization %q", r.Header.Get("Authorization"))
	}))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer server.Close()

	writer, err := NewWriter(&rest.Config{Host: server.URL, BearerToken: "s3cret"}, "node", "example.com/Ready", false)
	if err != nil {
		t.Fatal(err)
	}
	healthy := func(Status) (Condition, bool) { return Condition{Status: True}, true }
	written, err := writer.Write(t.Context(), healthy, time.Now())
	if written || err == nil || !strings.Contains(err.Error(), "302 Found") {
		t.Errorf("written: %t, with the error %v; want the redirect as an error", written, err)
	}
}
