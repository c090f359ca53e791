package task

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	// maxInterruptions of one attempt make it a failed one, as the test may be what breaks the node.
	maxInterruptions = 3
	// schedulingWait is how long a pod may be unschedulable unremarked. The scheduler may not yet have seen
	// the write that let the test start.
	schedulingWait = 10 * time.Second
	// haltTime is what a kubelet that reports gets to end a pod. A process that hangs in a driver never ends.
	haltTime = 2 * time.Minute
	// outputInResult is how much of the output's end a result repeats.
	outputInResult = 200
)

// Situation is all that decides the next step of a test task that has not ended.
type Situation struct {
	Task *Task
	// Node is nil if it needs nothing. Pod is nil if the task has none.
	Node *Node
	Pod  *Pod
	// Since is from when the pod has been seen at its present step, or the task without a pod.
	Since time.Time
	// WatchingSince is from when the API server has been within reach.
	WatchingSince time.Time
	// HasPassed says that some node has passed the task's pod spec.
	HasPassed bool
	// Overlap says why a node that is not tainted may have had work since the task began.
	Overlap string
	// Peers returns those of the task, and says whether more have runs that are due.
	Peers func() (peers Peers, moreAreDue bool)
	Now   time.Time
}

// Step is what becomes of a test task next.
type Step struct {
	Status Status
	// Create says that the pod is to be created, and Halt that the kubelet is to end it. Rank says which pod.
	Create, Halt bool
	Rank         int
	// Due is when time alone may change the step.
	Due time.Time
}

// Judge returns the next step of a task, from the situation of each of its Sides.
func Judge(ranks ...Situation) Step {
	if len(ranks) == 2 {
		return pair(ranks).judge()
	}
	s := ranks[0]
	if step, over := s.judgeNeed(); over {
		return step
	}
	need := s.Node.TestOf(s.Task)
	switch {
	case s.awaitsPeers():
		return s.judgeNumbers(s.Task.Status.Measurements)
	case !s.ended():
		return s.judgeProgress(need)
	}
	step := s.judgeEnd(need.Spec.TimeoutOrDefault())
	if step.Status.Phase != v1alpha1.TaskSucceeded {
		return step
	}
	numbers, fault := ReadNumbers(s.Pod.Message, need.Spec.Measurements)
	if fault != "" {
		return s.cancel(v1alpha1.TaskBadMeasurement, fault)
	}
	return s.judgeNumbers(numbers)
}

func (s Situation) ended() bool { return s.Pod != nil && s.Pod.State > PodRunning }

func (s Situation) awaitsPeers() bool { return s.Task.Status.Reason == v1alpha1.TaskAwaitingPeers }

// judgeNeed ends a task that its node may not go on with.
func (s Situation) judgeNeed() (step Step, over bool) {
	need, run := s.Node.TestOf(s.Task), s.Task.Spec.Test
	switch {
	case need == nil && run.Attempt == 0:
		return s.cancel(v1alpha1.TaskNotNeeded, "the node can no longer serve as a partner"), true
	case need == nil || !need.Entry.Due():
		return s.cancel(v1alpha1.TaskNotNeeded, "the test is no longer due"), true
	case rebooted(s.Task, s.Node.BootID):
		return s.interrupt("the node rebooted"), true
	case need.Interrupts:
		return s.interrupt(need.Stop), true
	case s.awaitsPeers(): // Its pod has ended, and is in nobody's way.
		return Step{}, false
	case need.Stop != "" || s.Overlap != "":
		return s.cancel(v1alpha1.TaskNotNeeded, cmp.Or(s.Overlap, need.Stop)), true
	case need.Untainted && !run.Untainted:
		return s.cancel(v1alpha1.TaskNotNeeded, "the rule does not hold the node"), true
	}
	return Step{}, false
}

// judgeNumbers is for a pod that has succeeded. While it waits for peers, its numbers count as one for them.
func (s Situation) judgeNumbers(numbers []v1alpha1.Measured) Step {
	spec := s.Node.TestOf(s.Task).Spec
	var peers Peers
	moreAreDue := false
	if slices.ContainsFunc(spec.Measurements, v1alpha1.Measurement.Compares) {
		peers, moreAreDue = s.Peers()
	}
	w, since := Weigh(spec.Measurements, numbers, peers), cmp.Or(s.Task.Status.MeasuredAt, moment(s.Now))
	awaited, due := w.awaits(s.Task.Spec.Test.Untainted), since.Add(spec.TimeoutOrDefault())
	if awaited != "" && moreAreDue && s.Now.Before(due) {
		status := Run(s.Task, s.Now)
		status.Reason = v1alpha1.TaskAwaitingPeers
		status.WaitingFor = awaited
		status.Measurements = numbers
		status.MeasuredAt = since
		return Step{Status: status, Due: due}
	}
	return s.conclude(w)
}

func (s Situation) conclude(w Weighing) Step {
	phase := v1alpha1.TaskFailed
	switch w.Reason {
	case "":
		phase = v1alpha1.TaskSucceeded
	case v1alpha1.TaskBadMeasurement:
		return s.cancel(w.Reason, w.Result)
	}
	status := Finish(s.Task, phase, w.Reason, w.Result, s.Now)
	status.Measurements = w.Numbers
	if s.Pod != nil {
		status.Output = s.Pod.Output
	}
	return Step{Status: status}
}

func (s Situation) judgeProgress(need *TestNeed) Step {
	timeout, running := need.Spec.TimeoutOrDefault(), s.Pod != nil && s.Pod.State == PodRunning
	switch {
	case s.Pod == nil && s.Task.Status.Phase == v1alpha1.TaskRunning:
		return s.cancel(v1alpha1.TaskPodRemoved, "its pod was deleted")
	case !running && need.PodSpec != s.Task.Spec.Test.PodSpec && (need.PodSpec != "" || s.Pod == nil):
		return s.cancel(v1alpha1.TaskNotNeeded, "the PodTemplate has changed")
	case !s.Node.Reachable:
		return Step{Status: Wait(s.Task, v1alpha1.TaskNodeUnreachable, "the node's kubelet does not report")}
	case running:
		return s.judgeRunning(timeout)
	}
	return s.judgeWaiting(timeout)
}

// judgeRunning never takes our clock's word for a timeout, as the pod may have ended unseen. It has the kubelet end
// the pod, which then shows how long it ran.
func (s Situation) judgeRunning(timeout time.Duration) Step {
	if !s.Pod.Halted() {
		due := s.Since.Add(timeout - s.Pod.Took)
		return Step{Status: Run(s.Task, s.Now), Halt: !s.Now.Before(due), Due: due}
	}
	due := latest(s.Since, s.WatchingSince).Add(haltTime)
	if s.Now.Before(due) {
		return Step{Status: Wait(s.Task, v1alpha1.TaskTimedOut, "the kubelet is ending its pod"), Due: due}
	}
	return s.TimeOut(timeout)
}

func (s Situation) judgeWaiting(timeout time.Duration) Step {
	step := Step{Status: Wait(s.Task, "", ""), Create: s.Pod == nil, Due: s.Since.Add(timeout)}
	remarkAt := s.Since.Add(schedulingWait)
	switch {
	case s.Pod == nil && s.Task.Status.Reason == v1alpha1.TaskPodRefused:
		step.Status = s.Task.Status
	case s.Pod == nil || s.Pod.Detail == "":
	case s.Pod.Unscheduled && s.Now.Before(earliest(remarkAt, step.Due)):
		step.Due = earliest(remarkAt, step.Due)
	default:
		step.Status = Wait(s.Task, v1alpha1.TaskPodNotStarting, s.Pod.Detail)
	}
	if s.Now.Before(s.Since.Add(timeout)) {
		return step
	}
	return s.cancel(cmp.Or(step.Status.Reason, v1alpha1.TaskPodNotStarting),
		cmp.Or(step.Status.WaitingFor, "its pod was not running within "+text.Duration(timeout)))
}

func (s Situation) judgeEnd(timeout time.Duration) Step {
	switch s.Pod.State {
	case PodSucceeded:
		// The pod's times are in whole seconds, and by the node's clock, which may have jumped.
		if s.Pod.Took > timeout+time.Second && s.Now.After(s.Task.CreationTimestamp.Add(timeout)) {
			return s.TimeOut(timeout)
		}
		return s.end(v1alpha1.TaskSucceeded, "", "passed")
	case PodFailed:
		return s.end(v1alpha1.TaskFailed, "", s.Pod.Detail)
	case PodExpired:
		return s.judgeExpiry(timeout)
	case PodLost:
		return s.interrupt("its containers were lost, as in a reboot")
	case PodRemoved:
		return s.cancel(v1alpha1.TaskPodRemoved, s.Pod.Detail)
	}
	if s.Pod.State == PodUnstartable && s.HasPassed {
		return s.end(v1alpha1.TaskFailed, "", s.Pod.Detail)
	}
	return s.cancel(v1alpha1.TaskPodNotStarting, s.Pod.Detail)
}

// judgeExpiry fails a pod only if its containers used up the time, and not the pull of an image.
func (s Situation) judgeExpiry(timeout time.Duration) Step {
	allowed := s.Pod.Deadline
	if s.Pod.Halted() {
		allowed = timeout
	}
	if s.Pod.Detail == "" && s.Pod.Step > 0 && s.Pod.Took >= allowed*9/10-time.Second {
		return s.TimeOut(allowed)
	}
	return s.cancel(v1alpha1.TaskPodNotStarting,
		cmp.Or(s.Pod.Detail, "its pod was ended before its containers had had their time"))
}

// TimeOut fails the task.
func (s Situation) TimeOut(timeout time.Duration) Step {
	return s.end(v1alpha1.TaskFailed, v1alpha1.TaskTimedOut, "it did not end within "+text.Duration(timeout))
}

// interrupt counts only against a pod that has run, as no other can have broken the node.
func (s Situation) interrupt(why string) Step {
	hasRun := s.Task.Status.StartedAt != nil || s.Pod != nil && s.Pod.Step > 0
	switch {
	case !hasRun && s.Pod != nil && s.Pod.State == PodLost:
		return s.cancel(v1alpha1.TaskPodRemoved, why)
	case !hasRun:
		return s.cancel(v1alpha1.TaskNotNeeded, why)
	case s.Task.Spec.Test.Interruptions+1 < maxInterruptions:
		return s.cancel(v1alpha1.TaskInterrupted, why)
	}
	return s.end(v1alpha1.TaskFailed, v1alpha1.TaskInterrupted,
		fmt.Sprintf("it was interrupted %d times, most recently by this: %s", maxInterruptions, why))
}

func (s Situation) cancel(reason v1alpha1.TaskReason, why string) Step {
	return s.end(v1alpha1.TaskCanceled, reason, why)
}

func (s Situation) end(phase v1alpha1.TaskPhase, reason v1alpha1.TaskReason, result string) Step {
	output := ""
	if s.Pod != nil {
		output = s.Pod.Output
	}
	// A test says last what went wrong.
	if tail := strings.Join(strings.Fields(output), " "); tail != "" && phase == v1alpha1.TaskFailed {
		result += ": " + text.PlainEnd(tail, outputInResult)
	}
	status := Finish(s.Task, phase, reason, result, s.Now)
	status.Output = output
	status.Measurements = nil // Those that waited for peers have come to nothing.
	return Step{Status: status}
}
