package probe

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// redirects follows those of one probe, and remembers where they led.
type redirects struct {
	// elsewhere is the latest URL, from the first redirect to another origin on.
	elsewhere *url.URL
	tooMany   bool
}

// follow is an http.Client's CheckRedirect. Only the endpoint's own origin gets credentials, and only until a
// redirect leaves it: another server must not choose what is asked with them.
func (r *redirects) follow(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		r.tooMany = true
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer") // It has the last URL's query, which may hold a token.
	endpoint := via[0].URL
	if r.elsewhere == nil && origin(next.URL) == origin(endpoint) {
		next.URL.User = cmp.Or(next.URL.User, endpoint.User)
		return nil
	}
	next.URL.User = nil
	r.elsewhere = next.URL
	return nil
}

// summary starts what a probe saw. It leaves out the path, in which a server may have put a secret.
func (r *redirects) summary() string {
	switch {
	case r.tooMany:
		return fmt.Sprintf("more than %d redirects: ", maxRedirects)
	case r.elsewhere != nil:
		return fmt.Sprintf("redirected to %s://%s: ", r.elsewhere.Scheme, r.elsewhere.Host)
	}
	return ""
}

// origin is a URL's scheme, host and port. On a node, another port is another program.
func origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}
