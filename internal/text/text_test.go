package text_test

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

func TestPlain(t *testing.T) {
	for name, tc := range map[string]struct {
		in    string
		limit int
		want  string
	}{
		"keeps what fits":          {"größe ok", 10, "größe ok"},
		"blanks escapes and lines": {"a\x1b[2J\r\nb\u202e\u009b", 20, "a [2J  b  "},
		"fixes broken UTF-8":       {"a\xffb", 20, "a\ufffdb"},
		"cuts between characters":  {"ääää", 6, "ä..."},
		"keeps a tiny limit":       {"abcd", 2, ".."},
	} {
		if got := text.Plain(tc.in, tc.limit); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestDuration(t *testing.T) {
	for _, want := range []string{"1ms", "30s", "10m", "1m30s", "1h", "1h30m", "1h0m10s"} {
		if d, _ := time.ParseDuration(want); text.Duration(d) != want {
			t.Errorf("got %s, want %s", text.Duration(d), want)
		}
	}
}
