// Package text makes words from the cluster safe to show.
package text

import (
	"strings"
	"unicode"
)

// Plain returns s as one line of printable UTF-8 of at most limit bytes. Line
// breaks, terminal escapes and direction marks become spaces, and a cut shows as "...".
func Plain(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
	if len(s) <= limit {
		return s
	}
	const cut = "..."
	return strings.ToValidUTF8(s[:max(0, limit-len(cut))], "") + cut[:min(limit, len(cut))]
}
