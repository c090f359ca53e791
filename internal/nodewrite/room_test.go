package nodewrite

import (
	"maps"
	"slices"
	"strings"
	"testing"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
)

func TestSplitWritesAllThatFits(t *testing.T) {
	have := map[string]string{"old": strings.Repeat("x", 97), "same": "x"}
	have["filler"] = strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-len("filler")-105)
	fit, left := Split(have, map[string]*string{
		"old": nil, "absent": nil, "same": new("x"),
		"large": new(strings.Repeat("x", 95)), "small": new(strings.Repeat("x", 45)), "tiny": new(strings.Repeat("x", 46)),
	})
	if got := slices.Sorted(maps.Keys(fit)); !slices.Equal(got, []string{"old", "small", "tiny"}) || len(left) != 1 {
		t.Errorf("%v fit, and %d are left", got, len(left))
	}
}
