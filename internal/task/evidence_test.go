package task

import (
	"strings"
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

func TestAVerdictNeedsAPassBetweenAnyTwoRunsThatCount(t *testing.T) {
	// "-a" is a failed run with partner a, and "+a" a pass of a with another node.
	for story, want := range map[string]bool{
		"-a +a -a +b -b":       true,
		"-a +b -b +c -c":       true,
		"-a +a -a +b -c -b":    true,
		"-a -b -c -d":          false, // A broken image.
		"+a +b +c -a -b -c":    false, // A switch that fails.
		"-a -b -c +a +b +c":    false, // It comes back.
		"-a -b -c +a +b -a +a": false, // And then there is a flake.
		"-a +a +b -a -b":       false, // A flake, and then the switch fails.
		"-a +a -a +a -a +a -a": false, // The two may not suit each other.
	} {
		var e evidence
		passed := map[string]time.Time{}
		for i, event := range strings.Fields(story) {
			partner, now := event[1:], time.Unix(int64(i), 0)
			if event[0] == '+' {
				passed[partner] = now
			} else {
				e = append(e, record.FailedRun{Partner: partner, EndedAt: now, AfterPass: e.admits(partner, passed[partner])})
			}
		}
		if got := e.lacks() == ""; got != want {
			t.Errorf("after %q the node fails: %t, want %t", story, got, want)
		}
	}
}
