package startup

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Timing is one node's start-up under one rule. It never changes. Its times are Unix milliseconds, which take
// a third of the room.
type Timing struct {
	rule       types.UID
	start, end int64
	rebooted   bool
	passes     []pass
}

type pass struct {
	counts.Requirement
	at int64
}

// Timings are those of one node.
type Timings []*Timing

// Of returns a rule's timing, or nil.
func (ts Timings) Of(rule types.UID) *Timing {
	for _, t := range ts {
		if t.rule == rule {
			return t
		}
	}
	return nil
}

// worthKeeping leaves out those that have ended, and those that the next decision can tell again.
func (ts Timings) worthKeeping() (kept Timings) {
	for _, t := range ts {
		if !t.ended() && len(t.passes) > 0 {
			kept = append(kept, t)
		}
	}
	return kept
}

// Equal takes nil for no start-up.
func (t *Timing) Equal(other *Timing) bool {
	return other != nil && t.rule == other.rule && t.start == other.start && t.end == other.end &&
		t.rebooted == other.rebooted && slices.Equal(t.passes, other.passes)
}

// Status returns the timing as an evaluation has it.
func (t *Timing) Status(rule *gate.Rule) *v1alpha1.Startup {
	status := &v1alpha1.Startup{Trigger: t.trigger(), StartedAt: *seconds(t.start)}
	if t.ended() {
		status.ReleasedAt = seconds(t.end)
	}
	for _, r := range counts.Requirements(rule) {
		status.Requirements = append(status.Requirements,
			v1alpha1.StartupRequirement{Kind: r.Kind, Name: r.Name, FirstPassedAt: t.passedAt(r)})
	}
	return status
}

func (t *Timing) passed(requirement counts.Requirement, at time.Time) *Timing {
	next := *t
	next.passes = append(slices.Clip(t.passes), pass{requirement, max(t.start, at.UnixMilli())})
	return &next
}

func (t *Timing) released(at time.Time) *Timing {
	next := *t
	next.end = max(t.start, at.UnixMilli())
	return &next
}

// InService returns the timing as it is once a verdict finds the node in service. A start-up can end outside the
// controller's decisions: by the plugin's release, or by a write whose answer was lost.
func (t *Timing) InService(v *gate.Verdict, now time.Time) *Timing {
	if t.ended() {
		return t
	}
	for _, finding := range v.Findings {
		requirement := counts.Requirement{Kind: finding.Kind, Name: finding.Name}
		if finding.Outcome == gate.Pass && t.passedAt(requirement) == nil {
			t = t.passed(requirement, now)
		}
	}
	return t.released(now)
}

func (t *Timing) ended() bool { return t.end != 0 }

func (t *Timing) passedAt(requirement counts.Requirement) *metav1.Time {
	for _, p := range t.passes {
		if p.Requirement == requirement {
			return seconds(p.at)
		}
	}
	return nil
}

// after is never negative, though the start may be by the API server's clock.
func (t *Timing) after(at time.Time) time.Duration { return max(0, at.Sub(time.UnixMilli(t.start))) }

func (t *Timing) trigger() v1alpha1.StartupTrigger {
	if t.rebooted {
		return v1alpha1.StartupRebooted
	}
	return v1alpha1.StartupCreated
}

// seconds gives a time as the API server stores it.
func seconds(milliseconds int64) *metav1.Time { return new(metav1.Unix(milliseconds/1000, 0)) }
