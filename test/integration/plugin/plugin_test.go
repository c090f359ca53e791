// Package plugin_test runs the kubectl plugin against a real API server and the real controller.
package plugin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("COLUMNS") // Sentences are looked for whole.
	harness.Main(m)
}

// operator is someone at a shell.
type operator struct {
	*harness.Env
	flags []string
	stdin string
	clock clock.PassiveClock
}

func admin(e *harness.Env) operator {
	return operator{Env: e, flags: []string{"--kubeconfig", e.Kubeconfig}, clock: clock.RealClock{}}
}

func (o operator) in(t *testing.T) operator {
	o.Env = o.For(t)
	return o
}

func (o operator) typing(input string) operator {
	o.stdin = input
	return o
}

// reading returns a user who may only get, list and watch the resources.
func (o operator) reading(user string, resources ...string) operator {
	o.T.Helper()
	meta := metav1.ObjectMeta{Name: user}
	o.Create(
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list", "watch"},
		}}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
			Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
		})
	o.Eventually("the role is in force", func() error {
		config := rest.CopyConfig(o.Config)
		config.Impersonate.UserName = user
		client, err := rest.HTTPClientFor(config)
		o.Must(err)
		path := "/api/v1/" + resources[0]
		if resources[0] == v1alpha1.Resource {
			path = "/apis/" + v1alpha1.GroupVersion.String() + "/" + v1alpha1.Resource
		}
		response, err := client.Get(config.Host + path)
		o.Must(err)
		defer response.Body.Close()
		return harness.Want(response.StatusCode == http.StatusOK, "a list gave %s", response.Status)
	})
	o.flags = []string{"--kubeconfig", o.Kubeconfig, "--as", user}
	return o
}

// through returns the same operator behind a proxy that calls before ahead of each request.
func (o operator) through(before func(*http.Request)) operator {
	o.T.Helper()
	var one sync.Mutex
	kubeconfig, err := o.WriteKubeconfig(o.Proxy(o.Config, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		one.Lock()
		before(r)
		one.Unlock()
		apiServer.ServeHTTP(w, r)
	}))
	o.Must(err)
	o.flags = []string{"--kubeconfig", kubeconfig}
	return o
}

// output is a stream that may be read while it is written.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// invocation is one command, running or ended.
type invocation struct {
	operator
	line        string
	out, errOut output
	code        chan int
}

func (o operator) start(line string) *invocation {
	ctx, cancel := context.WithCancel(o.T.Context())
	o.T.Cleanup(cancel)
	i := &invocation{operator: o, line: line, code: make(chan int, 1)}
	streams := genericiooptions.IOStreams{In: strings.NewReader(o.stdin), Out: &i.out, ErrOut: &i.errOut}
	go func() { i.code <- cli.Run(ctx, append(strings.Fields(line), o.flags...), streams, o.clock) }()
	return i
}

// run runs a command, and checks its exit code.
func (o operator) run(code int, line string) *invocation {
	o.T.Helper()
	return o.start(line).exits(code)
}

func (i *invocation) exits(want int) *invocation {
	i.T.Helper()
	select {
	case code := <-i.code:
		if code != want {
			i.T.Fatalf("%q exited with %d, want %d:\n%s%s", i.line, code, want, &i.out, &i.errOut)
		}
	case <-time.After(harness.Patience):
		i.T.Fatalf("%q did not end:\n%s%s", i.line, &i.out, &i.errOut)
	}
	i.T.Logf("$ %s\n%s%s", i.line, &i.out, &i.errOut)
	return i
}

func words(s string) string { return strings.Join(strings.Fields(s), " ") }

func (i *invocation) expect(stream *output, want bool, phrases []string) *invocation {
	i.T.Helper()
	for _, phrase := range phrases {
		if strings.Contains(words(stream.String()), phrase) != want {
			i.T.Errorf("%q: want that it has %q to be %v:\n%s", i.line, phrase, want, stream)
		}
	}
	return i
}

func (i *invocation) says(phrases ...string) *invocation {
	i.T.Helper()
	return i.expect(&i.out, true, phrases)
}

func (i *invocation) omits(phrases ...string) *invocation {
	i.T.Helper()
	return i.expect(&i.out, false, phrases)
}

func (i *invocation) warns(phrases ...string) *invocation {
	i.T.Helper()
	return i.expect(&i.errOut, true, phrases)
}

func (i *invocation) awaits(stream *output, phrase string) {
	i.T.Helper()
	i.Eventually(i.line+" says "+phrase, func() error {
		return harness.Want(strings.Contains(words(stream.String()), phrase), "it has said:\n%s%s", &i.out, &i.errOut)
	})
}

func decode[T any](i *invocation) (report T) {
	i.T.Helper()
	i.Must(json.Unmarshal([]byte(i.out.String()), &report))
	return report
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// lead starts the controller with leader election.
func lead(e *harness.Env) *testcluster.Manager {
	e.T.Helper()
	return e.RunManager("--leader-elect", "--leader-election-namespace", testcluster.Namespace)
}

// skewed is a clock that is wrong.
type skewed time.Duration

func (s skewed) Now() time.Time                  { return time.Now().Add(time.Duration(s)) }
func (s skewed) Since(t time.Time) time.Duration { return s.Now().Sub(t) }
