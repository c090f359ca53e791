package harness

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"
)

// Interceptor answers a request, or has the API server do so.
type Interceptor func(w http.ResponseWriter, r *http.Request, apiServer http.Handler)

// Proxy returns the configuration of a loopback proxy, which passes each request
// through intercept and acts with the given credentials.
func (e *Env) Proxy(as *rest.Config, intercept Interceptor) *rest.Config {
	e.T.Helper()
	target, err := url.Parse(as.Host)
	e.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(as)
	e.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		intercept(w, r, proxy)
	}))
	e.T.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}
