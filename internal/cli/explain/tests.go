package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Test is how far a test check is on the node.
type Test struct {
	State    gate.TestState `json:"state"`
	Attempt  int64          `json:"attempt,omitempty"`
	Attempts int64          `json:"attempts"`
	// Output is the end of what the last failed attempt wrote. Without its task, it is the failure on record.
	Output string `json:"output,omitempty"`
	// Pod, as namespace/name, and the command for its Logs are set while it exists.
	Pod  string `json:"pod,omitempty"`
	Logs string `json:"logs,omitempty"`
	// Numbers are those of the latest run.
	Numbers []v1alpha1.Measured `json:"numbers,omitempty"`
	// Ranks has the two nodes of that run, if it was one of a pair.
	Ranks []string `json:"ranks,omitempty"`
	// Partners has the oldest run first. Lacks says what is missing for a verdict, after a run that failed.
	Partners []Partner `json:"partners,omitempty"`
	Lacks    string    `json:"lacks,omitempty"`
	Retest   *Retest   `json:"retest,omitempty"`
}

func testStatus(verdict *gate.Verdict, finding gate.Finding) *gate.TestStatus {
	i := slices.IndexFunc(verdict.Tests, func(test gate.TestStatus) bool { return test.Check == finding.Name })
	if i < 0 || finding.Kind != v1alpha1.RequirementCheck {
		return nil
	}
	return &verdict.Tests[i]
}

// testOf returns nil for a finding that is about no test.
func testOf(decided *cluster.Decided, verdict *gate.Verdict, finding gate.Finding) *Test {
	status := testStatus(verdict, finding)
	if status == nil {
		return nil
	}
	test := &Test{State: status.State, Attempt: int64(status.Entry.Attempt), Attempts: status.Attempts()}
	test.Output = status.Entry.Failure
	test.Lacks = status.Lacks
	test.Retest = retestOf(decided.Rules, verdict.Rule, status)
	test.addRuns(decided, verdict.Rule, status.Check)
	if status.Pod.Name != "" {
		test.Pod, test.Logs = status.Pod.String(), podCommand("logs", status)+" --all-containers"
	}
	return test
}

// readOutputs takes them from the tasks, as the record has only the last few words.
func (r *NodeReport) readOutputs(read func() ([]*task.Task, error), node *corev1.Node, rule *NodeRule) {
	for i, requirement := range rule.Requirements {
		if requirement.Test == nil || requirement.Test.Output == "" {
			continue
		}
		tasks, err := read()
		if err != nil {
			r.Miss("could not see the whole output of test %s: %v", requirement.Name, err)
			continue
		}
		entry := testStatus(rule.Verdict, rule.Verdict.Findings[i]).Entry
		j := slices.IndexFunc(tasks, func(t *task.Task) bool {
			return t.Spec.NodeUID == node.UID && t.Spec.RuleUID == rule.Verdict.Rule.UID && t.Spec.Check == requirement.Name &&
				t.Status.Phase == v1alpha1.TaskFailed && task.EndedAt(t).Sub(entry.EndedAt).Abs() < time.Millisecond
		})
		if j < 0 {
			r.Miss("could not see the whole output of test %s: its task is gone", requirement.Name)
			continue
		}
		requirement.Test.Output = text.PlainLinesEnd(tasks[j].Status.Output, v1alpha1.MaxTaskOutput)
	}
}

// renderOutput wraps no line, so that a table keeps its columns.
func (r *Requirement) renderOutput(page *screen.Page) {
	if strings.Contains(r.Seen, r.Test.Output) {
		return
	}
	label := "output "
	for line := range strings.SplitSeq(r.Test.Output, "\n") {
		page.Line(7, screen.Row(label, line)...)
		label = strings.Repeat(" ", len(label))
	}
}

func podCommand(verb string, test *gate.TestStatus) string {
	return fmt.Sprintf("kubectl %s -n %s %s", verb, test.Pod.Namespace, test.Pod.Name)
}

func testSteps(source *v1alpha1.NodeReadinessRule, node string, test *gate.TestStatus) []Step {
	var steps []Step
	hasRun := test.State == gate.TestRunning || test.State == gate.TestFailed
	if test.Pod.Name != "" && hasRun {
		steps = append(steps, try("Read the logs of test "+test.Check+":", podCommand("logs", test)+" --all-containers"))
	}
	ready := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case test.State == gate.TestFailed:
		steps = append(steps, try("Once the node is fixed, test it again:",
			"kubectl readiness recheck "+node+" --rule "+source.Name))
	case test.State == gate.TestStarting:
		steps = append(steps, try("If test "+test.Check+" does not start, see why:", podCommand("describe pod", test)))
	case test.State == gate.TestQueued && ready != nil && ready.Reason == v1alpha1.ReasonTestPodRefused:
		// Only the controller has seen this.
		steps = append(steps, Step{Advice: "Fix " + ready.Message + "."})
	case test.State == gate.TestQueued && test.Spec.Pair != nil:
		steps = append(steps, try("Test "+test.Check+" starts when a partner is free. See how the other nodes have done:",
			"kubectl readiness results "+source.Name))
	case test.State == gate.TestQueued:
		steps = append(steps, try("Test "+test.Check+" starts when maxConcurrent allows it. If it does not:", doctor))
	}
	return steps
}
