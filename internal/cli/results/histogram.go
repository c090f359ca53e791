package results

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

const (
	mostBins = 10
	barWidth = 30
)

// histogram has a row for each part of the range, and one for each gap. The values must be in order.
func histogram(page *screen.Page, values []Value) (rows [][]screen.Cell) {
	bins := binned(values)
	tallest := len(slices.MaxFunc(bins, func(a, b []Value) int { return len(a) - len(b) }))
	for i, bin := range bins {
		if len(bin) > 0 {
			rows = append(rows, binRow(page, bin, tallest))
		} else if len(bins[i-1]) > 0 {
			rows = append(rows, screen.Row(":", "", "", ""))
		}
	}
	return rows
}

// binned divides the range into equal parts. The first and the last are never empty.
func binned(values []Value) [][]Value {
	// Halves, as the difference of two finite numbers need not be finite.
	low, high := values[0].Value/2, values[len(values)-1].Value/2
	if low == high {
		return [][]Value{values}
	}
	bins := make([][]Value, mostBins)
	for _, value := range values {
		i := min(int((value.Value/2-low)/(high-low)*mostBins), mostBins-1)
		bins[i] = append(bins[i], value)
	}
	return bins
}

func binRow(page *screen.Page, bin []Value, tallest int) []screen.Cell {
	span := short(bin[0].Value, 4)
	if last := short(bin[len(bin)-1].Value, 4); last != span {
		span += " to " + last
	}
	var outliers []string
	for _, value := range bin {
		if value.Outlier != "" {
			outliers = append(outliers, value.name())
		}
	}
	width := max(1, len(bin)*barWidth/tallest)
	row := screen.Row(span, fmt.Sprint(len(bin)), "", page.List(outliers))
	bad := (len(outliers)*width + len(bin) - 1) / len(bin)
	row[2] = screen.Good.Cell(strings.Repeat("█", width-bad) + strings.Repeat("!", bad))
	if bad > 0 {
		row[2].Style = screen.Bad
	}
	return row
}

// short rounds a number, and has an exponent only where it saves many zeros.
func short(value float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return strconv.FormatFloat(rounded, 'g', 12, 64)
}
