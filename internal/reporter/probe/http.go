package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
)

const (
	userAgent  = "readiness-condition-reporter"
	maxHeaders = 64 << 10
)

// HTTP passes while a GET of the URL is answered with 2xx, at the end of any redirects.
// An HTTPS server is verified against caFile, or without one against the system's roots.
func HTTP(endpoint, caFile string) (Probe, error) {
	// The parser's error would quote the URL, credentials and all.
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return Probe{}, errors.New("must be a URL such as http://127.0.0.1:8080/healthz")
	}
	if caFile != "" && u.Scheme != "https" {
		return Probe{}, errors.New("must be an https URL when a CA file is set")
	}
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	if strings.Contains(u.Path, "@") {
		shown.Path = "" // It may be the rest of a token with a slash in it.
	}
	redact := redactor(u)
	return Probe{target: "GET " + shown.String(), check: func(ctx context.Context) (Outcome, string) {
		outcome, seen := get(ctx, endpoint, caFile)
		return outcome, redact.Replace(seen)
	}}, nil
}

func get(ctx context.Context, endpoint, caFile string) (Outcome, string) {
	transport, err := newTransport(ctx, caFile)
	if err != nil {
		return NoAnswer, err.Error()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint, nil)
	if err != nil {
		return NoAnswer, withoutURL(err)
	}
	request.Header.Set("User-Agent", userAgent)
	var redirects redirects
	response, err := (&http.Client{Transport: transport, CheckRedirect: redirects.follow}).Do(request)
	if err != nil {
		return NoAnswer, redirects.summary() + withoutURL(err)
	}
	defer response.Body.Close()
	seen := redirects.summary() + response.Status
	if response.StatusCode/100 == 2 {
		return Healthy, seen
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRead)) // The status has decided already.
	return Unhealthy, withOutput(seen, string(body))
}

// newTransport returns a transport with no proxy and no kept connections. Each
// probe makes its own, and so notices a rotated CA. Its connections end with the context.
func newTransport(ctx context.Context, caFile string) (*http.Transport, error) {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaders}
	transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		connection, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			// An HTTP/2 connection that is set up just as its request ends is not idle yet, and would stay open.
			context.AfterFunc(ctx, func() { _ = connection.Close() })
		}
		return connection, err
	}
	if caFile == "" {
		return transport, nil
	}
	roots, err := LoadCA(caFile)
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, err
}

// LoadCA reads a file of PEM certificates.
func LoadCA(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(content), "\ufeff"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

func withoutURL(err error) string {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err.Error()
	}
	return err.Error()
}

// redactor hides what may be a credential in the URL, because error pages tend to echo the request.
func redactor(u *url.URL) *strings.Replacer {
	// Shorter words, such as the 1 of verbose=1, are no secrets, and hiding them would garble the rest.
	const shortest = 5
	password, _ := u.User.Password()
	words := []string{u.User.Username(), u.RawQuery}
	for _, values := range u.Query() {
		words = append(words, values...)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return len(word) < shortest })
	if u.User != nil {
		words = append(words, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	if password != "" {
		words = append(words, password)
	}
	// Longest first, or a word that starts another would leave the rest of that one showing.
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, word := range words {
		pairs = append(pairs, word, "xxxxx", url.QueryEscape(word), "xxxxx")
	}
	return strings.NewReplacer(pairs...)
}
