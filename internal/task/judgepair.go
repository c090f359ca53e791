package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// survivorTime is what one rank gets, after the other has failed, to end by itself and say why.
const survivorTime = 10 * time.Second

// pair is the situation of each rank.
type pair []Situation

func (p pair) judge() Step {
	step := p.next()
	if step.Status.Phase.Finished() {
		step.Status.Output = p.output()
	}
	return step
}

// next gives no result unless both ranks have one.
func (p pair) next() Step {
	for rank, s := range p {
		if step, over := s.judgeNeed(); over {
			return p.of(rank, step)
		}
		if !s.Node.Reachable { // A test of one node waits for it, but this would hold up the other.
			return p.of(rank, s.cancel(v1alpha1.TaskPodRemoved, "the kubelet does not report"))
		}
	}
	ends := p.ends()
	failed := slices.IndexFunc(ends, func(end Step) bool { return end.Status.Phase == v1alpha1.TaskFailed })
	for rank, s := range p {
		stoppedByUs := failed >= 0 && s.ended() && s.Pod.State == PodExpired && s.Pod.Halted()
		if ends[rank].Status.Phase == v1alpha1.TaskCanceled && !stoppedByUs {
			return p.of(rank, ends[rank])
		}
	}
	switch {
	case failed >= 0:
		return p.judgeFailure(failed, p.of(failed, ends[failed]))
	case p[0].ended() && p[1].ended():
		return p.judgeNumbers()
	}
	return p.judgeProgress()
}

func (p pair) spec() *v1alpha1.TestCheck { return p[0].Node.TestOf(p[0].Task).Spec }

// ends has an empty step for a pod that has not ended.
func (p pair) ends() []Step {
	ends := make([]Step, len(p))
	for rank, s := range p {
		timeout := p.spec().TimeoutOrDefault()
		if rank == 0 && s.ended() && s.Pod.State == PodSucceeded {
			timeout = s.Pod.Took // That includes its wait for rank 1, whose time decides.
		}
		if s.ended() {
			ends[rank] = s.judgeEnd(timeout)
		}
	}
	return ends
}

// of says which node a step is about.
func (p pair) of(rank int, step Step) Step {
	where := "on node " + p[rank].Task.Spec.Node + ", "
	step.Rank = rank
	if step.Status.Result != "" {
		step.Status.Result = text.Plain(where+step.Status.Result, record.FailureLimit)
	}
	if step.Status.WaitingFor != "" && step.Status.WaitingFor != p[rank].Task.Status.WaitingFor {
		step.Status.WaitingFor = text.Plain(where+step.Status.WaitingFor, record.FailureLimit)
	}
	return step
}

// judgeFailure waits for the other rank's end, as its node may have gone down, and that is no result.
func (p pair) judgeFailure(failed int, failure Step) Step {
	other, due := p[1-failed], p[failed].Since.Add(survivorTime)
	switch {
	case other.ended():
		return failure
	case other.Pod != nil && other.Now.Before(due):
		return Step{Status: other.Task.Status, Due: due}
	case other.Pod == nil || other.Pod.State == PodWaiting:
		return other.cancel(v1alpha1.TaskPodNotStarting, "one pod ended before the other ran: "+failure.Status.Result)
	}
	step := other.judgeRunning(0)
	if step.Status.Phase.Finished() {
		return failure
	}
	return p.of(1-failed, step)
}

// judgeProgress starts one rank after the other. The timeout begins when both run.
func (p pair) judgeProgress() Step {
	if p[0].Pod == nil && p[1].Pod != nil {
		return p.of(0, p[0].cancel(v1alpha1.TaskPodRemoved, "its pod was deleted"))
	}
	for rank, s := range p {
		switch {
		case s.Pod == nil && rank == 1 && p[0].Pod.IP == "":
			return p.of(0, p[0].awaitAddress(p.spec().TimeoutOrDefault()))
		case s.Pod == nil && rank == 1:
			s.Since = p[0].Since
		case s.Pod != nil && s.Pod.State != PodWaiting:
			continue
		}
		return p.of(rank, s.judgeProgress(s.Node.TestOf(s.Task)))
	}
	return p.judgeRunning()
}

func (s Situation) awaitAddress(timeout time.Duration) Step {
	if due := s.Since.Add(timeout); s.Now.Before(due) && !s.ended() {
		return Step{Status: Wait(s.Task, "", ""), Due: due}
	}
	return s.cancel(v1alpha1.TaskPodNotStarting, "its pod had no address for rank 1 to connect to")
}

func (p pair) judgeRunning() (next Step) {
	began := Run(p[0].Task, p[0].Now).StartedAt.Time
	for rank, s := range p {
		if s.ended() {
			continue
		}
		s.Since = latest(s.Since, began)
		step := p.of(rank, s.judgeProgress(s.Node.TestOf(s.Task)))
		if step.Halt || step.Status.Phase.Finished() {
			return step
		}
		step.Due = earliest(step.Due, next.Due)
		next = step
	}
	return next
}

func (p pair) judgeNumbers() Step {
	var all []v1alpha1.Measured
	for rank, s := range p {
		numbers, fault := ReadNumbers(s.Pod.Message, p.spec().Measurements)
		if fault != "" {
			return p.of(rank, s.cancel(v1alpha1.TaskBadMeasurement, fault))
		}
		for _, number := range numbers {
			number.Rank = int32(rank)
			all = append(all, number)
		}
	}
	return p[0].conclude(Weigh(p.spec().Measurements, all, nil))
}

// output gives each rank half of the room.
func (p pair) output() string {
	var parts []string
	for rank, s := range p {
		if heading := fmt.Sprintf("rank %d, on node %s:\n", rank, s.Task.Spec.Node); s.Pod != nil && s.Pod.Output != "" {
			parts = append(parts, heading+text.PlainLinesEnd(s.Pod.Output, v1alpha1.MaxTaskOutput/2-len(heading)-1))
		}
	}
	return strings.Join(parts, "\n")
}
