// Package screen lays out text for people. All that it is given goes through
// text.Plain, so words from the cluster cannot reach a terminal as escapes.
package screen

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Style is an SGR parameter.
type Style string

// The styles. Colour never carries a meaning that the words lack.
const (
	Normal Style = ""
	Strong Style = "1"
	Bad    Style = "31"
	Good   Style = "32"
	Warn   Style = "33"
	Alarm  Style = "35"
)

// Cell is text in one style.
type Cell struct {
	Style Style
	Text  string
}

// Cell returns the text in this style.
func (s Style) Cell(text string) Cell { return Cell{s, text} }

// Page collects output for one stream.
type Page struct {
	// Wide asks for all columns, and for lists in full.
	Wide bool

	out      io.Writer
	terminal bool
	colour   bool
	// width and height are 0 where there is no limit.
	width, height int
	lines         []string
}

// NewPage returns an empty page. Lines are wrapped at the terminal's width or at
// $COLUMNS, and else not at all, so that grep finds whole sentences.
func NewPage(out io.Writer) *Page {
	p := &Page{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = os.Getenv("TERM") != "dumb"
		p.colour = p.terminal && os.Getenv("NO_COLOR") == ""
		p.width, p.height, _ = term.GetSize(int(file.Fd())) // An unknown size is no limit.
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 && p.width == 0 {
		p.width = columns
	}
	return p
}

// Terminal says that the page can be drawn again in place.
func (p *Page) Terminal() bool { return p.terminal }

// Blank ends a paragraph.
func (p *Page) Blank() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

// Text adds a wrapped paragraph.
func (p *Page) Text(indent int, format string, args ...any) {
	p.hang(strings.Repeat(" ", indent), indent, fmt.Sprintf(format, args...))
}

// Item adds a label, and a paragraph that hangs beside it.
func (p *Page) Item(indent int, label Cell, format string, args ...any) {
	p.hang(strings.Repeat(" ", indent)+p.paint(label)+" ", indent+length(label.Text)+1, fmt.Sprintf(format, args...))
}

// Line adds cells side by side, and never wraps them: a command must survive a paste.
func (p *Page) Line(indent int, cells ...Cell) {
	line := strings.Repeat(" ", indent)
	for _, cell := range cells {
		line += p.paint(cell)
	}
	p.lines = append(p.lines, line)
}

// Heading starts a paragraph with a title, and with details beside it or, if they do not fit, below.
func (p *Page) Heading(title Cell, details string) {
	p.Blank()
	if p.width == 0 || length(title.Text)+2+length(details) <= p.width {
		p.Line(0, title, Normal.Cell(strings.TrimRight("  "+details, " ")))
		return
	}
	p.Line(0, title)
	p.Text(2, "%s", details)
}

// Warnings adds notices.
func (p *Page) Warnings(notices []string) {
	for _, notice := range notices {
		p.Item(0, Warn.Cell("Warning:"), "%s", notice)
	}
}

// String returns the page as Flush would write it.
func (p *Page) String() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

// Flush writes the page.
func (p *Page) Flush() error {
	_, err := io.WriteString(p.out, p.String())
	p.lines = nil
	return err
}

// Redraw writes the page over a terminal's screen. It erases line by line, as
// erasing all first would flicker.
func (p *Page) Redraw() error {
	if fit := p.height - 2; fit > 0 && len(p.lines) > fit+1 {
		p.lines = append(p.lines[:fit], fmt.Sprintf("... and %d more lines", len(p.lines)-fit))
	}
	const home, eraseLine, eraseBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
	_, err := io.WriteString(p.out, home+eraseLine+strings.Join(p.lines, "\n"+eraseLine)+"\n"+eraseBelow)
	return err
}

// hang adds a paragraph whose first line starts with lead, which is indent columns wide.
func (p *Page) hang(lead string, indent int, paragraph string) {
	room := math.MaxInt
	if p.width > 0 {
		room = max(p.width-indent, minRoom)
	}
	for _, line := range wrap(plain(paragraph), room) {
		p.lines = append(p.lines, strings.TrimRight(lead+line, " "))
		lead = strings.Repeat(" ", indent)
	}
}

func (p *Page) paint(cell Cell) string {
	if !p.colour || cell.Style == Normal || cell.Text == "" {
		return plain(cell.Text)
	}
	return "\x1b[" + string(cell.Style) + "m" + plain(cell.Text) + "\x1b[0m"
}

// wrap breaks only between words, so that a name can be copied.
func wrap(paragraph string, room int) []string {
	lines, used := []string{""}, 0
	for _, word := range words(paragraph, room) {
		switch n := length(word); {
		case used == 0:
			lines[len(lines)-1], used = word, n
		case used+1+n <= room:
			lines[len(lines)-1] += " " + word
			used += 1 + n
		default:
			lines, used = append(lines, word), n
		}
	}
	return lines
}

// words keeps a snippet in braces together where it fits on a line, as it is meant to be pasted.
func words(paragraph string, room int) []string {
	all := strings.Fields(paragraph)
	for i := 0; i < len(all); i++ {
		if !strings.HasPrefix(all[i], "{") {
			continue
		}
		end := i + 1 + slices.IndexFunc(all[i:], func(word string) bool { return strings.Contains(word, "}") })
		if snippet := strings.Join(all[i:end], " "); end > i && length(snippet) <= room {
			all = slices.Replace(all, i, end, snippet)
		}
	}
	return all
}

func plain(s string) string { return text.Plain(s, math.MaxInt) }

func length(s string) int { return utf8.RuneCountInString(s) }
