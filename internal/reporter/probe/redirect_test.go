package probe

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// redirector answers /go?to=URL with a redirect, /hops/N with N of them, and /status/CODE with that code.
func redirector() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/go", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "s3cret"})
		w.Header().Set("Location", r.FormValue("to"))
		w.WriteHeader(http.StatusFound)
	})
	mux.HandleFunc("/hops/{left}", func(w http.ResponseWriter, r *http.Request) {
		if left := must(strconv.Atoi(r.PathValue("left"))); left > 0 {
			http.Redirect(w, r, strconv.Itoa(left-1), http.StatusTemporaryRedirect)
		}
	})
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(must(strconv.Atoi(r.PathValue("code"))))
	})
	return mux
}

func redirectTo(location string) string { return "/go?to=" + url.QueryEscape(location) }

func byName(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }

func withUser(address string) string { return strings.Replace(address, "//", "//operator:s3cret@", 1) }

func TestTheLastAnswerDecides(t *testing.T) {
	first, second := httptest.NewServer(redirector()), httptest.NewServer(redirector())
	defer first.Close()
	defer second.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	other := byName(second.URL)
	there := "redirected to " + other + ": "

	for name, test := range map[string]struct {
		path string
		want Result
	}{
		"the same host passes": {redirectTo("/status/204"), Result{Healthy, "204 No Content"}},
		"the same host fails":  {redirectTo("/status/503"), Result{Unhealthy, "503"}},
		"another host passes":  {redirectTo(other + "/status/200"), Result{Healthy, there + "200 OK"}},
		"another host fails":   {redirectTo(other + "/status/500"), Result{Unhealthy, there + "500"}},
		"another host fails, two redirects on": {
			redirectTo(redirectTo(other + "/status/500")), Result{Unhealthy, there + "500"},
		},
		"another host is down": {
			redirectTo(gone.URL + "/"), Result{NoAnswer, "redirected to " + gone.URL + ": dial"},
		},
		"another protocol": {
			redirectTo("ftp://127.0.0.1/"), Result{NoAnswer, "redirected to ftp://127.0.0.1: unsupported protocol"},
		},
		"no location":      {"/status/302", Result{Unhealthy, "302 Found"}},
		"ten redirects":    {"/hops/10", Result{Healthy, "200 OK"}},
		"eleven redirects": {"/hops/11", Result{Unhealthy, "more than 10 redirects: 307"}},
		"no end on another host": {
			redirectTo(other + "/hops/1000000"), Result{Unhealthy, "more than 10 redirects: 307"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, _, _ := strings.Cut(test.path, "?")
			message := "GET " + first.URL + path + ": " + test.want.Message
			expect(t, must(HTTP(first.URL+test.path, "")), patience, test.want.Outcome, message)
		})
	}
}

func TestCredentialsStayWithTheEndpoint(t *testing.T) {
	// arrival is all that the last server learns.
	type arrival struct {
		URL          string
		Header       http.Header
		Certificates int
	}
	arrivals := make(chan arrival, 1)
	mux := redirector()
	mux.HandleFunc("/end", func(_ http.ResponseWriter, r *http.Request) {
		got := arrival{URL: "http://" + r.Host + r.RequestURI, Header: r.Header.Clone()}
		if r.TLS != nil {
			got.URL = "https://" + r.Host + r.RequestURI
			got.Certificates = len(r.TLS.PeerCertificates)
		}
		got.Header.Del("Connection")
		arrivals <- got
	})
	start := func(start func(*httptest.Server)) *httptest.Server {
		server := httptest.NewUnstartedServer(mux)
		server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
		start(server)
		t.Cleanup(server.Close)
		return server
	}
	plain, otherPort := start((*httptest.Server).Start).URL, start((*httptest.Server).Start).URL
	tlsServer := start((*httptest.Server).StartTLS)
	secure, otherSecure := tlsServer.URL, start((*httptest.Server).StartTLS).URL
	otherName := byName(plain)

	for name, test := range map[string]struct {
		from, location, endsAt string
		wantPassword           bool
	}{
		"a path":                     {plain, "/end", plain, true},
		"a whole URL of its own":     {plain, plain + "/end", plain, true},
		"a whole HTTPS URL":          {secure, secure + "/end", secure, true},
		"another name":               {plain, otherName + "/end", otherName, false},
		"another port":               {plain, otherPort + "/end", otherPort, false},
		"another HTTPS port":         {secure, otherSecure + "/end", otherSecure, false},
		"HTTPS to HTTP":              {secure, plain + "/end", plain, false},
		"no scheme":                  {plain, strings.TrimPrefix(otherPort, "http:") + "/end", otherPort, false},
		"a password in the location": {plain, withUser(otherName) + "/end", otherName, false},
		"a path on the other host":   {plain, withUser(otherName) + redirectTo("/end"), otherName, false},
		"there and back":             {plain, otherName + redirectTo(plain+"/end"), plain, false},
		"there and back, and on":     {plain, otherName + redirectTo(plain+redirectTo("/end")), plain, false},
	} {
		t.Run(name, func(t *testing.T) {
			caFile := ""
			if test.from == secure {
				caFile = writeFile(t, caOf(tlsServer))
			}
			endpoint := withUser(test.from) + redirectTo(test.location) + "&token=s3cret"
			result := expect(t, must(HTTP(endpoint, caFile)), patience, Healthy, "200 OK")
			if strings.Contains(result.Message, "s3cret") {
				t.Errorf("credentials in %q", result.Message)
			}
			want := arrival{URL: test.endsAt + "/end", Header: http.Header{"User-Agent": {userAgent}}}
			if test.wantPassword {
				(&http.Request{Header: want.Header}).SetBasicAuth("operator", "s3cret")
			}
			select {
			case got := <-arrivals:
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("the last request (-want +got):\n%s", diff)
				}
			default:
				t.Error("the redirect was not followed")
			}
		})
	}
}

func TestAnotherHostIsVerifiedUnderItsOwnName(t *testing.T) {
	server := httptest.NewTLSServer(redirector()) // Its certificate is for 127.0.0.1, and not for localhost.
	defer server.Close()
	other := byName(server.URL)
	p := must(HTTP(server.URL+redirectTo(other+"/status/200"), writeFile(t, caOf(server))))
	expect(t, p, patience, NoAnswer, fmt.Sprintf("redirected to %s: tls: failed to verify certificate", other))
}

func TestOrigin(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{"http://agent.test/a", "http://AGENT.test:80/b", true},
		{"https://[::1]", "https://[::1]:443", true},
		{"https://agent.test:8443", "http://agent.test:8443", false},
		{"http://agent.test", "http://sub.agent.test", false},
	} {
		if got := origin(must(url.Parse(test.a))) == origin(must(url.Parse(test.b))); got != test.same {
			t.Errorf("%s and %s have the same origin: %t, want %t", test.a, test.b, got, test.same)
		}
	}
}
