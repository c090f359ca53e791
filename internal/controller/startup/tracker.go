// Package startup times joining nodes: when each requirement first passes, and when the node is released. It
// feeds the histograms, and the evaluations if they are on. It keeps nothing about a node in service, and about a
// joining one only the passes under rules that have not released it yet.
package startup

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Metrics takes each time once.
type Metrics interface {
	RequirementPassed(rule string, trigger v1alpha1.StartupTrigger, r counts.Requirement, after time.Duration)
	StartupEnded(rule string, trigger v1alpha1.StartupTrigger, after time.Duration)
}

// Listener hears of each decision, with the start-ups that go on or end in it.
type Listener func(node *corev1.Node, plan *gate.Plan, stored bool, timings Timings)

// Tracker is an observer of the node controller.
type Tracker struct {
	metrics  Metrics
	listener Listener

	mu      sync.Mutex
	joining map[string]joiningNode
}

type joiningNode struct {
	uid     types.UID
	timings Timings
}

// NewTracker returns a tracker that knows no node.
func NewTracker(metrics Metrics) *Tracker {
	return &Tracker{metrics: metrics, joining: map[string]joiningNode{}}
}

// SetListener must be called before the manager starts.
func (t *Tracker) SetListener(listener Listener) { t.listener = listener }

// NodeDecided implements node.Observer.
func (t *Tracker) NodeDecided(node *corev1.Node, plan *gate.Plan) { t.observe(node, plan, true) }

// NodeNotWritten implements node.FailureObserver.
func (t *Tracker) NodeNotWritten(node *corev1.Node, plan *gate.Plan) { t.observe(node, plan, false) }

// NodeGone implements node.Observer.
func (t *Tracker) NodeGone(name string) { t.set(name, joiningNode{}, false) }

func (t *Tracker) observe(node *corev1.Node, plan *gate.Plan, stored bool) {
	before, now := t.get(node), time.Now()
	var timings Timings
	joining := false
	for i := range plan.Verdicts {
		v := &plan.Verdicts[i]
		timing := before.timings.Of(v.Rule.UID)
		switch {
		case timing != nil && inService(v) && !v.Startup.Ends:
			timing = timing.InService(v, now)
			t.metrics.StartupEnded(v.Rule.Name, timing.trigger(), timing.after(now))
		case v.Startup.Since.IsZero():
			timing = nil
		default:
			timing = t.advance(timing, node, v, before.uid != "", now)
			if v.Startup.Ends && stored {
				timing = timing.released(now)
				t.metrics.StartupEnded(v.Rule.Name, timing.trigger(), timing.after(now))
			}
		}
		if timing == nil {
			continue
		}
		timings, joining = append(timings, timing), joining || !timing.ended()
	}
	t.set(node.Name, joiningNode{node.UID, timings.worthKeeping()}, joining)
	if t.listener != nil {
		t.listener(node, plan, stored, timings)
	}
}

func inService(v *gate.Verdict) bool { return v.Selected && v.Rule.Enforcing() && !v.Phase.Joining() }

// advance adds the requirements that pass for the first time.
func (t *Tracker) advance(timing *Timing, node *corev1.Node, v *gate.Verdict, watched bool, now time.Time) *Timing {
	firstSight := false
	if timing == nil || timing.start != v.Startup.Since.UnixMilli() {
		firstSight = !watched || !v.Startup.Resumed
		timing = &Timing{rule: v.Rule.UID, start: v.Startup.Since.UnixMilli(), rebooted: v.Startup.Rebooted}
	}
	for _, finding := range v.Findings {
		requirement, at := counts.Requirement{Kind: finding.Kind, Name: finding.Name}, now
		if finding.Outcome != gate.Pass || timing.passedAt(requirement) != nil {
			continue
		}
		if firstSight {
			at = passingSince(node, requirement, v.Startup.Since, now)
		}
		timing = timing.passed(requirement, at)
		// The leader before this one has most likely counted what passes already.
		if !firstSight || !v.Startup.Resumed {
			t.metrics.RequirementPassed(v.Rule.Name, timing.trigger(), requirement, timing.after(at))
		}
	}
	return timing
}

// passingSince dates a pass that nobody saw begin. Only a condition can tell, and by its writer's clock.
func passingSince(node *corev1.Node, requirement counts.Requirement, start, now time.Time) time.Time {
	for _, condition := range node.Status.Conditions {
		at := condition.LastTransitionTime.Time
		same := requirement == counts.Requirement{Kind: v1alpha1.RequirementCondition, Name: string(condition.Type)}
		if same && !at.Before(start) && at.Before(now) {
			return at
		}
	}
	return now
}

func (t *Tracker) get(node *corev1.Node) joiningNode {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.joining[node.Name]; known.uid == node.UID {
		return known
	}
	return joiningNode{}
}

func (t *Tracker) set(name string, node joiningNode, joining bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if joining {
		t.joining[name] = node
	} else {
		delete(t.joining, name)
	}
}
