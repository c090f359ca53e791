package probe

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
)

func caOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func TestHTTP(t *testing.T) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	endless := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			for err := error(nil); err == nil; {
				_, err = fmt.Fprint(w, "more ")
			}
		}
	}
	mux.HandleFunc("/empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("/down", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no\r\nroutes\x1b[2J", http.StatusServiceUnavailable)
	})
	mux.Handle("/endless-ok", endless(http.StatusOK))
	mux.Handle("/endless-error", endless(http.StatusInternalServerError))

	for path, want := range map[string]Result{
		"/empty":         {Healthy, "204 No Content"},
		"/down":          {Unhealthy, "503 Service Unavailable: no routes [2J"},
		"/endless-ok":    {Healthy, "200 OK"},
		"/endless-error": {Unhealthy, "500 Internal Server Error: more more"},
	} {
		expect(t, must(HTTP(server.URL+path, "")), patience, want.Outcome, "GET "+server.URL+path+": "+want.Message)
	}
	server.Close()
	expect(t, must(HTTP(server.URL, "")), patience, NoAnswer, "connection refused")
	expect(t, must(HTTP("http://"+listen(t).Addr().String(), "")), brief, NoAnswer, "no answer within 100ms")
}

func TestHTTPS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	expect(t, must(HTTP(server.URL, "")), patience, NoAnswer, "unknown authority")

	otherCA, _, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	caFile := writeFile(t, must(otherCA, err))
	p := must(HTTP(server.URL, caFile))
	expect(t, p, patience, NoAnswer, "unknown authority")
	// The CA is rotated, and saved on Windows.
	fromWindows := "\ufeff" + strings.ReplaceAll(string(caOf(server)), "\n", "\r\n")
	if err := os.WriteFile(caFile, []byte(fromWindows), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, p, patience, Healthy, "200 OK")
}

func TestCredentialsAreSentButNeverShown(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user == "operator" && password == "s3cret/pw" && r.FormValue("token") == "s3cret-token" {
			echo := fmt.Sprintln("known", user, password,
				r.RequestURI, r.FormValue("token"), r.Header.Get("Authorization"))
			http.Error(w, echo, http.StatusTeapot)
		}
	}))
	withPassword := strings.Replace(server.URL, "//", "//operator:s3cret%2Fpw@", 1)
	p := must(HTTP(withPassword+"/ready?v=1&token=s3cret-token#s3cret", ""))
	echoed := expect(t, p, patience, Unhealthy, "418 I'm a teapot: known xxxxx xxxxx /ready?xxxxx xxxxx Basic xxxxx")
	server.Close()
	refused := expect(t, p, patience, NoAnswer, "GET "+server.URL+"/ready: dial")
	shown := echoed.Message + refused.Message + p.String() + must(HTTP("http://a/s3cret@host/", "")).String()
	if strings.Contains(shown, "s3cret") || strings.Contains(shown, "operator") {
		t.Errorf("credentials in %q", shown)
	}
}

// Go exempts loopback from the environment's proxy, so a request to a test server could not show this.
func TestTheTransportHasNoProxy(t *testing.T) {
	if must(newTransport(t.Context(), "")).Proxy != nil {
		t.Error("probes would go through a proxy")
	}
}
