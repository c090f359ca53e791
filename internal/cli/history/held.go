package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Held is for how long a rule has held nodes for one cause.
type Held struct {
	Rule      string             `json:"rule"`
	Cause     v1alpha1.HoldCause `json:"cause"`
	NodeHours float64            `json:"nodeHours"`
	// Nodes has the one that was held longest first.
	Nodes []string `json:"nodes"`

	byNode map[string]time.Duration
}

type heldKey struct {
	rule  string
	cause v1alpha1.HoldCause
}

// sum adds up the parts of holds that are within a time.
type sum struct {
	since, until time.Time
	held         map[heldKey]*Held
	nodeHours    float64
}

// add takes all holds of one node.
func (s *sum) add(node string, holds []v1alpha1.Hold) {
	slices.SortStableFunc(holds, func(a, b v1alpha1.Hold) int { return a.From.Compare(b.From.Time) })
	counted := s.since
	for _, h := range holds {
		from, to := later(h.From.Time, s.since), s.until
		if h.To != nil && h.To.Time.Before(to) {
			to = h.To.Time
		}
		if !to.After(from) {
			continue
		}
		key := heldKey{h.Rule, h.Cause}
		if s.held[key] == nil {
			s.held[key] = &Held{Rule: h.Rule, Cause: h.Cause, byNode: map[string]time.Duration{}}
		}
		s.held[key].byNode[node] += to.Sub(from)
		s.nodeHours += max(0, to.Sub(later(from, counted)).Hours())
		counted = later(counted, to)
	}
}

func (s *sum) result() (all []*Held, nodeHours float64) {
	all = slices.AppendSeq([]*Held{}, maps.Values(s.held))
	for _, held := range all {
		held.Nodes = slices.SortedFunc(maps.Keys(held.byNode), func(a, b string) int {
			return cmp.Or(cmp.Compare(held.byNode[b], held.byNode[a]), cmp.Compare(a, b))
		})
		for _, node := range held.Nodes {
			held.NodeHours += held.byNode[node].Hours()
		}
		held.NodeHours = rounded(held.NodeHours)
	}
	slices.SortFunc(all, func(a, b *Held) int {
		return cmp.Or(cmp.Compare(b.NodeHours, a.NodeHours), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Cause.Kind, b.Cause.Kind), cmp.Compare(a.Cause.Name, b.Cause.Name))
	})
	return all, rounded(s.nodeHours)
}

// rounded keeps a second.
func rounded(hours float64) float64 { return math.Round(hours*1e4) / 1e4 }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// mayHaveLost says that an evaluation is full, and that a hold which it has dropped may have reached into the time.
func mayHaveLost(holds []v1alpha1.Hold, since time.Time) bool {
	ended := slices.DeleteFunc(slices.Clone(holds), func(h v1alpha1.Hold) bool { return h.To == nil })
	return len(ended) >= v1alpha1.MaxEndedHolds && ended[0].From.After(since)
}

// holdsOf returns what a node's tasks, in their order, tell of its holds.
func holdsOf(tasks []*task.Task) (holds []v1alpha1.Hold) {
	last := map[string]*task.Task{}
	for _, t := range tasks {
		before := last[t.Spec.Rule]
		if t.Spec.HeldSince == nil || before != nil && !before.Status.Phase.Finished() {
			continue
		}
		last[t.Spec.Rule] = t
		h := v1alpha1.Hold{Rule: t.Spec.Rule, Cause: causeOf(t), From: *t.Spec.HeldSince}
		if t.Status.Phase.Finished() {
			h.To = new(metav1.NewTime(task.EndedAt(t)))
		}
		if before != nil {
			h.From.Time = later(h.From.Time, task.EndedAt(before))
		}
		sameHold := before != nil && before.Spec.HeldSince.Equal(t.Spec.HeldSince)
		if t.Spec.Test != nil && !sameHold && h.From.Before(&t.CreationTimestamp) {
			// Until its first test began, the node may have lacked anything.
			unknown := v1alpha1.HoldCause{Kind: v1alpha1.HoldUnknown}
			holds = append(holds, v1alpha1.Hold{Rule: h.Rule, Cause: unknown, From: h.From, To: &t.CreationTimestamp})
			h.From = t.CreationTimestamp
		}
		holds = append(holds, h)
	}
	return holds
}

func causeOf(t *task.Task) v1alpha1.HoldCause {
	if t.Spec.Test != nil {
		return v1alpha1.HoldCause{Kind: v1alpha1.HoldTest, Name: t.Spec.Check}
	}
	return cmp.Or(t.Spec.HeldFor, v1alpha1.HoldCause{Kind: v1alpha1.HoldUnknown})
}
