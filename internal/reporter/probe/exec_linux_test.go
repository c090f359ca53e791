package probe

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func shell(script string, args ...string) Probe {
	return must(Exec(append([]string{"sh", "-c", script}, args...)))
}

func TestExec(t *testing.T) {
	expect(t, shell("true"), patience, Healthy, "exec sh: exit status 0")
	expect(t, shell("echo no; echo driver >&2; exit 7"), patience, Unhealthy, "exec sh: exit status 7: no driver")
	expect(t, shell("kill -TERM $$"), patience, Unhealthy, "signal: terminated")
	expect(t, shell("yes | head -c 20000000; exit 1"), patience, Unhealthy, "y y y")
	expect(t, shell("sleep 600"), brief, NoAnswer, "no answer within 100ms")
	expect(t, must(Exec([]string{"/no/such/program"})), patience, NoAnswer, "no such file")
	// Through a shell, the two sides would differ.
	expect(t, must(Exec([]string{"test", "$(echo a); *", "=", "$(echo a); *"})), patience, Healthy, "exit status 0")
}

func TestTheEndOfTheOutputIsKept(t *testing.T) {
	for _, script := range []string{
		"seq 200", "seq 100000", "yes é | head -n 9999 | tr -d '\\n'", "yes | head -c 9999 | tr y '\\377'",
		// The cut falls inside the URL, and little else is left to show.
		"printf 'https://me:hunter2@db/x%4070s' ''",
	} {
		got := expect(t, shell(script+"; echo FAIL: GPU 3; exit 1"), patience, Unhealthy, "exit status 1: ...").Message
		if !strings.HasSuffix(got, "FAIL: GPU 3") || !utf8.ValidString(got) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q", script, got)
		}
	}
}

func TestOutputIsBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var output tail
		var all []byte
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 2*maxRead), 1, 6).Draw(t, "sizes") {
			chunk := bytes.Repeat([]byte{byte(i)}, size)
			if n, err := output.Write(chunk); n != size || err != nil {
				t.Fatalf("wrote %d of %d bytes: %v", n, size, err)
			}
			all = append(all, chunk...)
		}
		if !bytes.Equal(output.kept, all[max(0, len(all)-maxRead):]) || output.cut != (len(all) > maxRead) {
			t.Fatalf("kept %d of %d bytes, and cut is %t", len(output.kept), len(all), output.cut)
		}
	})
}

func TestExecLeavesNoChildBehind(t *testing.T) {
	// One child stays in the group, and one leaves the session and has a child of its own.
	const spawn = `sleep 600 & echo $! >>"$0"
		setsid sh -c 'sleep 600 & echo $! $$ >>"$0"; wait' "$0" &
		until [ "$(wc -w <"$0")" = 3 ]; do sleep 0.01; done; `
	for ending, want := range map[string]Outcome{"exit 0": Healthy, "wait": NoAnswer} {
		t.Run(ending, func(t *testing.T) {
			file := writeFile(t, nil)
			pids := func() []string { return strings.Fields(string(must(os.ReadFile(file)))) }
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			done := make(chan Outcome)
			go func() {
				outcome, _ := shell(spawn+ending, file).check(ctx)
				done <- outcome
			}()
			for want == NoAnswer && ctx.Err() == nil {
				if time.Sleep(5 * time.Millisecond); len(pids()) == 3 {
					cancel()
				}
			}
			if got := <-done; got != want || len(pids()) != 3 {
				t.Fatalf("got %s with children %v, want %s with 3", got, pids(), want)
			}
			for _, pid := range pids() {
				if child, err := stat(must(strconv.Atoi(pid))); err == nil {
					t.Errorf("%s is left, in state %s", child.Comm, child.State)
				}
			}
		})
	}
}

func TestExecSparesOtherChildren(t *testing.T) {
	plugin := exec.Command("sleep", "600")
	if err := plugin.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = plugin.Process.Kill(), plugin.Wait() }()
	expect(t, shell("true"), patience, Healthy, "exit status 0")
	if child, err := stat(plugin.Process.Pid); err != nil || child.State == "Z" {
		t.Errorf("the other child was ended: %v", err)
	}
}
