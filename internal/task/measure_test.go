package task

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

func TestNumbersAreReadAsPeopleWriteThem(t *testing.T) {
	wanted := []v1alpha1.Measurement{{Name: "tflops", Min: "1"}}
	for message, want := range map[string]string{
		"tflops=612.5":                      "[tflops 612.5]",
		"\ufefftflops = 612.5\r\n":          "[tflops 612.5]",
		"\n\ttflops=+6.125E2 \n":            "[tflops 612.5]",
		"watts=300\nmode=fast\ntflops=.5":   "[tflops 0.5 watts 300]",
		"# tflops=1\nsum of a=2\ntflops=-0": "[tflops -0]",
		"ok\ntflops=612,5":                  `line 2 of its termination message, "tflops=612,5", has a comma`,
		"tflops=612 TF":                     "leave out the unit",
		"tflops=0x10p0":                     "more than a number",
		"tflops=1\n\ntflops=2":              `line 3 of its termination message, "tflops=2", repeats the name tflops`,
		"tflops=NaN":                        "not finite",
		"tflops=1e999":                      "not finite",
		"tflops=":                           "has no number",
		"tflops=\x1b[2J":                    `"tflops= [2J"`,
	} {
		numbers, fault := ReadNumbers(message, wanted)
		if got := fmt.Sprint(numbers, " ", fault); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", message, got, want)
		}
	}
}

func TestAMeasurementIsKeptAmongAnyOtherLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Float64Range(-1e30, 1e30).Draw(t, "value")
		noise := rapid.SliceOfN(rapid.StringMatching(`[a-s]{1,3} ?= ?[0-9e,.]{0,3}`), 0, 60).Draw(t, "noise")
		line := "x=" + strconv.FormatFloat(value, rapid.SampledFrom([]byte("eEf")).Draw(t, "form"), -1, 64)
		lines := slices.Insert(noise, rapid.IntRange(0, len(noise)).Draw(t, "at"), line)
		numbers, fault := ReadNumbers(strings.Join(lines, "\r\n"), []v1alpha1.Measurement{{Name: "x"}})
		if fault != "" || len(numbers) > v1alpha1.MaxMeasured || math.Abs(numbers[0].Float()-value) > math.Abs(value)*1e-11 {
			t.Fatalf("got %v, %q", numbers, fault)
		}
	})
}

func TestAnOutlierIsBeyondBothThePercentageAndTheNoise(t *testing.T) {
	tight, wide := []float64{698, 699, 700, 701, 702}, []float64{600, 650, 700, 750, 800}
	for name, c := range map[string]struct {
		value string
		peers []float64
		want  v1alpha1.TaskReason
	}{
		"far below":              {"595", tight, v1alpha1.TaskOutlier},
		"far above":              {"900", tight, v1alpha1.TaskOutlier},
		"within the percentage":  {"640", tight, ""},
		"within the noise":       {"595", wide, ""},
		"too few peers":          {"595", tight[:4], ""},
		"one peer is far off":    {"595", append([]float64{1}, tight...), v1alpha1.TaskOutlier},
		"the whole fleet is bad": {"99", []float64{99, 99, 99, 99, 99}, v1alpha1.TaskOutOfRange},
	} {
		peers := Peers{}
		for i, value := range c.peers {
			peers[types.UID(fmt.Sprint(i))] = &Packed{measurements: []v1alpha1.Measured{{Name: "x", Value: fmt.Sprint(value)}}}
		}
		limits := []v1alpha1.Measurement{{Name: "x", Min: "100", MaxBelowPeers: "10%", MaxAbovePeers: "20%"}}
		if w := Weigh(limits, []v1alpha1.Measured{{Name: "x", Value: c.value}}, peers); w.Reason != c.want {
			t.Errorf("%s: got %q for %q, want %q", name, w.Reason, w.Result, c.want)
		}
	}
}

func TestOnlyANumberPastItsPercentageWaitsForMorePeers(t *testing.T) {
	limits := []v1alpha1.Measurement{{Name: "tflops", MaxBelowPeers: "5%"}}
	for _, c := range []struct {
		value            string
		peers            int
		untainted, waits bool
	}{
		{"700", 4, false, true},
		{"680", 5, false, false},
		{"800", 5, false, false},
		{"600", 5, false, true},
		{"600", 29, false, true},
		{"600", 30, false, false},
		{"600", 5, true, false},
	} {
		peers := Peers{}
		for i := range c.peers {
			peers[types.UID(fmt.Sprint(i))] = &Packed{measurements: []v1alpha1.Measured{{Name: "tflops", Value: "700"}}}
		}
		w := Weigh(limits, []v1alpha1.Measured{{Name: "tflops", Value: c.value}}, peers)
		if got := w.awaits(c.untainted); (got != "") != c.waits {
			t.Errorf("%+v waits for %q", c, got)
		}
	}
}
