// Package harness holds what the integration tests share: a cluster with the real
// manager binary, builders for rules, and waits on what the API server reports.
package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// Patience bounds every wait. It is long because a passing test never uses it up.
const Patience = 90 * time.Second

var otherManager = flag.String("manager", "", "A manager to test in place of the built one, such as an older release.")

var binaries struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

var shared struct {
	once    sync.Once
	cluster *testcluster.Cluster
	manager *testcluster.Manager
	err     error
}

// Main is the body of a package's TestMain.
func Main(m *testing.M) {
	log.SetLogger(logr.Discard())
	code := m.Run()
	if shared.cluster != nil {
		if err := shared.cluster.Races(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
		shared.cluster.Stop()
	}
	_ = os.RemoveAll(binaries.dir) // It is a temporary folder, or empty.
	os.Exit(code)
}

// Binary builds one of the commands under cmd/, once for the package.
func Binary(t testing.TB, command string) string {
	t.Helper()
	if command == "manager" && *otherManager != "" {
		return *otherManager
	}
	binaries.Lock()
	defer binaries.Unlock()
	var err error
	if binaries.dir == "" {
		binaries.paths = map[string]string{}
		binaries.dir, err = os.MkdirTemp("", "nrc-bin-")
	}
	if err == nil && binaries.paths[command] == "" {
		binaries.paths[command], err = testcluster.Build(binaries.dir, command)
	}
	if err != nil {
		t.Fatal(err)
	}
	return binaries.paths[command]
}

// Env is a cluster as one test sees it. Its methods fail the test on any error.
type Env struct {
	*testcluster.Cluster
	T testing.TB
	// Manager is the one that was started last.
	Manager *testcluster.Manager
}

// Bare starts a cluster of the test's own, with nothing installed. A data race in any of its programs fails the test.
func Bare(t testing.TB, options testcluster.Options) *Env {
	t.Helper()
	cluster, err := testcluster.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Races(); err != nil {
			t.Error(err)
		}
		cluster.Stop()
	})
	return &Env{Cluster: cluster, T: t}
}

// New starts a cluster of the test's own, with the shipped CRD and roles but no manager.
func New(t testing.TB, options testcluster.Options) *Env {
	t.Helper()
	e := Bare(t, options)
	e.Must(e.Install(t.Context()))
	return e
}

// Shared returns the package's one cluster with a scheduler and a running manager.
// Tests that use it keep to names and labels of their own.
func Shared(t testing.TB) *Env {
	t.Helper()
	binary := Binary(t, "manager")
	shared.once.Do(func() {
		ctx := context.Background()
		shared.cluster, shared.err = testcluster.Start(ctx, testcluster.Options{Scheduler: true})
		if shared.err != nil {
			return
		}
		if shared.err = shared.cluster.Install(ctx); shared.err == nil {
			shared.manager, shared.err = shared.cluster.StartManager(ctx, binary, "--enable-node-state-metrics")
		}
	})
	e := &Env{Cluster: shared.cluster, T: t, Manager: shared.manager}
	e.Must(shared.err)
	return e
}

// For returns the same cluster as a subtest sees it.
func (e *Env) For(t testing.TB) *Env { return &Env{Cluster: e.Cluster, T: t, Manager: e.Manager} }

// Must fails the test on an error.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatal(err)
	}
}

// Eventually waits until check returns nil.
func (e *Env) Eventually(what string, check func() error) {
	e.T.Helper()
	e.Within(Patience, what, check)
}

// Within is Eventually for what takes longer than Patience by design.
func (e *Env) Within(limit time.Duration, what string, check func() error) {
	e.T.Helper()
	deadline := time.Now().Add(limit)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			e.T.Fatalf("waited in vain until %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// Consistently shows that something does not happen: check returns nil throughout.
func (e *Env) Consistently(what string, length time.Duration, check func() error) {
	e.T.Helper()
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if err := check(); err != nil {
			e.T.Fatalf("it did not stay true that %s: %v", what, err)
		}
	}
}

// Want returns nil if ok, and else the formatted error.
func Want(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
