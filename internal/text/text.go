// Package text makes words from the cluster safe to show.
package text

import (
	"strings"
	"unicode"
)

const cut = "..."

// Plain returns s as one line of printable UTF-8 of at most limit bytes. Line
// breaks, terminal escapes and direction marks become spaces, and a cut shows as "...".
func Plain(s string, limit int) string {
	if s = printable(s); len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:max(0, limit-len(cut))], "") + cut[:min(limit, len(cut))]
}

// PlainEnd is Plain, but keeps the end of s.
func PlainEnd(s string, limit int) string { return end(printable(s), limit) }

func end(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return cut[:min(limit, len(cut))] + strings.ToValidUTF8(s[len(s)-max(0, limit-len(cut)):], "")
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}

// PlainLinesEnd is PlainEnd, but keeps lines apart, and drops blank ones at the end.
func PlainLinesEnd(s string, limit int) string {
	lines := strings.Split(strings.TrimRight(s, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(printable(line), " ")
	}
	return end(strings.Join(lines, "\n"), limit)
}
