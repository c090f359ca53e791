package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

// runScale repeats the burst in smaller clusters, to show how cost grows.
func runScale(ctx context.Context, o options, full result, t *table) error {
	var results []result
	for _, tenths := range []int{1, 4} {
		smaller := o
		smaller.nodes, smaller.cases, smaller.runs = max(singleSamples, o.nodes*tenths/10), nil, 1
		if tenths == 1 {
			smaller.cases = []string{"scale"}
		}
		// The targets are for the full size, so these rows go nowhere.
		res, err := runConditions(ctx, smaller, &table{})
		if err != nil {
			return err
		}
		results = append(results, res)
	}
	against := fmt.Sprintf("%d nodes against %d", full.nodes, results[0].nodes)
	t.ratio("CPU per change in a burst, "+against, full.burstCPU, results[0].burstCPU, 1.3)
	t.ratio("CPU per single change, its status writes included, "+against, full.singleCPU, results[0].singleCPU, 1.3)
	if o.plot == "" {
		return nil
	}
	return os.WriteFile(o.plot, []byte(plot(append(results, full))), 0o644)
}

// plot draws time against cluster size. The results are in order of size.
func plot(results []result) string {
	const left, right, top, bottom, ticks = 60.0, 470.0, 20.0, 270.0, 5
	largest := results[len(results)-1]
	longest := slices.Max(slices.Concat(largest.ours.all(burstOf), largest.floor.all(burstOf), largest.ours.all(rollOutOf)))
	step := math.Ceil(longest.Seconds() / ticks)
	x := func(nodes int) float64 { return left + (right-left)*float64(nodes)/float64(largest.nodes) }
	y := func(seconds float64) float64 { return bottom - (bottom-top)*seconds/(step*ticks) }

	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 320" font-family="sans-serif" font-size="13">` +
		`<rect width="640" height="320" fill="white"/>`)
	for i := range ticks + 1 {
		seconds := step * float64(i)
		add(`<path d="M%g %.1fH%g" stroke="#ddd"/><text x="%g" y="%.1f" text-anchor="end">%g s</text>`,
			left, y(seconds), right, left-8, y(seconds)+4, seconds)
	}
	for _, res := range results {
		add(`<text x="%.1f" y="%g" text-anchor="middle">%d</text>`, x(res.nodes), bottom+20, res.nodes)
	}
	add(`<text x="%g" y="%g" text-anchor="middle">nodes</text>`, (left+right)/2, bottom+40)
	for i, series := range []struct {
		name, colour, dashes string
		of                   func(result) time.Duration
	}{
		{"burst", "#0b62a4", "none", func(r result) time.Duration { return median(r.ours.all(burstOf)) }},
		{"burst, floor", "#0b62a4", "5 4", func(r result) time.Duration { return median(r.floor.all(burstOf)) }},
		{"roll-out", "#c45a00", "none", func(r result) time.Duration { return median(r.ours.all(rollOutOf)) }},
		{"roll-out, floor", "#c45a00", "5 4", func(r result) time.Duration { return median(r.floor.all(rollOutOf)) }},
	} {
		var points []string
		for _, res := range results {
			points = append(points, fmt.Sprintf("%.1f %.1f", x(res.nodes), y(series.of(res).Seconds())))
		}
		legend := top + 20*float64(i+1)
		add(`<path d="M%s M%g %gh28" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`+
			`<text x="%g" y="%g">%s</text>`,
			strings.Join(points, " L"), right+20, legend, series.colour, series.dashes, right+55, legend+4, series.name)
	}
	add(`</svg>`)
	return svg.String()
}
