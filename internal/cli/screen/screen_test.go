package screen

import (
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestNoTextReachesTheTerminalAsAnEscape(t *testing.T) {
	hostile := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("\x1b[2J\u009b\u202e\r\n\t{} a"))))
	rapid.Check(t, func(t *rapid.T) {
		s, page := hostile.Draw(t, "text"), &Page{width: rapid.IntRange(0, 100).Draw(t, "width")}
		page.Text(2, "%s", s)
		page.Item(2, Bad.Cell(s), "%s", s)
		page.Line(0, Good.Cell(s))
		page.Heading(Strong.Cell(s), s)
		page.Table(0, [][]Cell{Row(s, s), Row("", s)})
		for _, line := range page.lines {
			if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("got the line %q", line)
			}
		}
	})
}

func TestWrappingKeepsEveryWordAndTheWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[{]?[a-zé]{1,10}[}]?`), 1, 40).Draw(t, "words")
		room := rapid.IntRange(12, 80).Draw(t, "room")
		lines := wrap(strings.Join(words, " "), room)
		if diff := cmp.Diff(words, strings.Fields(strings.Join(lines, " "))); diff != "" {
			t.Fatal(diff)
		}
		for _, line := range lines {
			if length(line) > room {
				t.Fatalf("%q is wider than %d", line, room)
			}
		}
	})
}

func TestBarIsFullAndHidesNoShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var shares []Share
		for _, count := range rapid.SliceOfN(rapid.IntRange(0, 5000), 4, 4).Draw(t, "counts") {
			shares = append(shares, Share{Glyph: "█", Count: count})
		}
		cells, width := Bar(20, shares...), 0
		for i, cell := range cells {
			if width += length(cell.Text); len(cells) > 1 && (cell.Text != "") != (shares[i].Count > 0) {
				t.Fatalf("a share of %d is drawn as %q", shares[i].Count, cell.Text)
			}
		}
		if width != 20 {
			t.Fatalf("the bar is %d wide", width)
		}
	})
}

func TestLayout(t *testing.T) {
	const prose = "one two three four five six seven"
	for name, tc := range map[string]struct {
		page Page
		draw func(*Page)
		want string
	}{
		"a pipe gets whole lines": {Page{}, func(p *Page) { p.Table(0, [][]Cell{Row("a", prose)}) },
			"a  " + prose + "\n"},
		"the last column wraps": {Page{width: 30}, func(p *Page) { p.Table(0, [][]Cell{Row("a", prose)}) },
			"a  one two three four five six\n   seven\n"},
		"a long name pushes it down": {Page{width: 40},
			func(p *Page) { p.Table(0, [][]Cell{Row("ip-10-0-0-1.internal", prose)}) },
			"ip-10-0-0-1.internal\n    " + prose + "\n"},
		"colour takes no room": {Page{colour: true},
			func(p *Page) { p.Table(0, [][]Cell{{Bad.Cell("a"), {Text: "x"}}, Row("bb", "y")}) },
			"\x1b[31ma\x1b[0m   x\nbb  y\n"},
		"a snippet stays whole": {Page{width: 30},
			func(p *Page) { p.Text(0, "add the toleration {key: a, effect: b}, then") },
			"add the toleration\n{key: a, effect: b}, then\n"},
	} {
		if tc.draw(&tc.page); tc.page.String() != tc.want {
			t.Errorf("%s: got %q, want %q", name, tc.page.String(), tc.want)
		}
	}
}
