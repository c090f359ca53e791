package text_test

import (
	"testing"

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
		"mends broken UTF-8":       {"a\xffb", 20, "a\ufffdb"},
		"cuts between characters":  {"ääää", 6, "ä..."},
		"keeps a tiny limit":       {"abcd", 2, ".."},
	} {
		if got := text.Plain(tc.in, tc.limit); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
