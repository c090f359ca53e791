package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/client-go/util/cert"
	"pgregory.net/rapid"
)

const (
	patience = time.Minute
	// brief is the time limit of probes that are meant to run into it.
	brief = 100 * time.Millisecond
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(t *testing.T, p Probe, timeout time.Duration, outcome Outcome, part string) Result {
	t.Helper()
	got := (&Runner{Probe: p, Timeout: timeout}).Run(t.Context())
	if got.Outcome != outcome || !strings.Contains(got.Message, part) || len(got.Message) > MaxMessage {
		t.Errorf("got %+v, want %s with %q", got, outcome, part)
	}
	return got
}

// listen returns a loopback listener. Until something serves it, it takes connections and says nothing.
func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTCP(t *testing.T) {
	listener := listen(t)
	p := must(TCP(listener.Addr().String()))
	expect(t, p, patience, Healthy, "TCP "+listener.Addr().String()+": connected")
	listener.Close()
	expect(t, p, patience, NoAnswer, "connection refused")
}

func TestFile(t *testing.T) {
	path := writeFile(t, nil)
	expect(t, File(path), patience, Healthy, "exists")
	expect(t, File(path+"x"), patience, Unhealthy, "does not exist")
	expect(t, File(path+"/x"), patience, NoAnswer, "not a directory")
	if err := os.Symlink("gone", path+"link"); err != nil {
		t.Fatal(err)
	}
	expect(t, File(path+"link"), patience, Unhealthy, "does not exist")
}

func TestAHungProbeFailsAndIsNotRepeated(t *testing.T) {
	t.Parallel()
	var starts atomic.Int32
	release := make(chan struct{})
	runner := Runner{Timeout: brief, Probe: Probe{target: "mount", check: func(context.Context) (Outcome, string) {
		starts.Add(1)
		<-release
		return Healthy, "back"
	}}}
	for _, want := range []string{"mount: no answer within 100ms", "mount: an earlier probe still hangs"} {
		if got := runner.Run(t.Context()); got != (Result{NoAnswer, want}) || starts.Load() != 1 {
			t.Fatalf("got %+v after %d starts, want %q after 1", got, starts.Load(), want)
		}
	}
	close(release)
	for deadline := time.Now().Add(patience); runner.Run(t.Context()).Outcome != Healthy; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the probe did not recover")
		}
	}
	if starts.Load() != 2 {
		t.Errorf("%d starts: the late result of the hung probe must not count", starts.Load())
	}
}

func TestMessagesArePlainShortAndFreeOfCredentials(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := func() string { return string(rapid.SliceOfN(rapid.Byte(), 0, 700).Draw(t, "noise")) }
		got := tidy(noise() + " https://me:hunter2@db/x?token=hunter2 " + noise())
		unprintable := strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) })
		if len(got) > MaxMessage || !utf8.ValidString(got) || unprintable || strings.Contains(got, "hunter2") {
			t.Fatalf("got %q", got)
		}
	})
}

// A frozen agent is probed for hours, so one connection left by each probe would exhaust the reporter.
func TestATimedOutProbeClosesItsConnection(t *testing.T) {
	certificate, _, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	caFile := writeFile(t, must(certificate, err))
	for name, build := range map[string]func(address string) (Probe, error){
		"HTTP":          func(address string) (Probe, error) { return HTTP("http://"+address, "") },
		"HTTPS":         func(address string) (Probe, error) { return HTTP("https://"+address, caFile) },
		"gRPC":          func(address string) (Probe, error) { return GRPC(address, "", "") },
		"gRPC over TLS": func(address string) (Probe, error) { return GRPC(address, "", caFile) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener := listen(t)
			p := must(build(listener.Addr().String()))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go p.check(ctx)
			connection := must(listener.Accept())
			defer connection.Close()
			must(connection.Read(make([]byte, 1)))
			cancel()
			defer time.AfterFunc(patience, func() { connection.Close() }).Stop()
			if _, err := io.Copy(io.Discard, connection); errors.Is(err, net.ErrClosed) {
				t.Error("the connection is still open")
			}
		})
	}
}
