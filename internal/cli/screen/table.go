package screen

import "strings"

const (
	gap = 2
	// minRoom is the narrowest that wrapped text may get.
	minRoom = 24
	// fewRows is how many a short table has, unless the output is wide.
	fewRows = 15
)

// Table adds rows in aligned columns. The last column is prose: it wraps, and moves
// to a line of its own where the others leave it no room.
func (p *Page) Table(indent int, rows [][]Cell) {
	if len(rows) == 0 {
		return
	}
	last := len(rows[0]) - 1
	widths, start := make([]int, last), indent
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], length(row[i].Text)+gap)
		}
		start += widths[i]
	}
	for _, row := range rows {
		lead := strings.Repeat(" ", indent)
		for i, width := range widths {
			lead += p.paint(row[i]) + strings.Repeat(" ", width-length(row[i].Text))
		}
		switch prose := row[last].Text; {
		case p.Wide || p.width == 0 || start+length(prose) <= p.width:
			p.lines = append(p.lines, strings.TrimRight(lead+plain(prose), " "))
		case p.width-start >= minRoom:
			p.hang(lead, start, prose)
		default:
			p.lines = append(p.lines, strings.TrimRight(lead, " "))
			if prose != "" {
				p.Text(indent+2*gap, "%s", prose)
			}
		}
	}
}

// ShortTable adds the first rows under a header, and says how many more there are. With no row it adds nothing.
func (p *Page) ShortTable(indent int, header []Cell, rows [][]Cell) {
	shown := len(rows)
	if !p.Wide {
		shown = min(shown, fewRows)
	}
	if shown > 0 {
		p.Table(indent, append([][]Cell{header}, rows[:shown]...))
	}
	if shown < len(rows) {
		p.Text(indent, "and %d more: see -o wide", len(rows)-shown)
	}
}

// Row returns cells in no style.
func Row(texts ...string) []Cell {
	row := make([]Cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

// Share is one part of a bar.
type Share struct {
	Style Style
	Glyph string
	Count int
}

// Bar returns a bar of the given width, which must be at least the number of shares.
// A share that is not empty always shows: one held node of 5,000 is what matters.
func Bar(width int, shares ...Share) []Cell {
	total, largest := 0, 0
	for i, share := range shares {
		total += share.Count
		if share.Count > shares[largest].Count {
			largest = i
		}
	}
	if total == 0 {
		return Row(strings.Repeat(" ", width))
	}
	sizes, used := make([]int, len(shares)), 0
	for i, share := range shares {
		if share.Count > 0 {
			sizes[i] = max(1, share.Count*width/total)
			used += sizes[i]
		}
	}
	sizes[largest] += width - used
	cells := make([]Cell, len(shares))
	for i, share := range shares {
		cells[i] = share.Style.Cell(strings.Repeat(share.Glyph, sizes[i]))
	}
	return cells
}
