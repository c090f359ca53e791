package replace_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// tested creates a rule that replaces the nodes that fail its test, and returns it with its template.
func tested(e *harness.Env, name string) (*harness.Rule, *corev1.PodTemplate) {
	e.Must(e.AllowTests(e.T.Context()))
	rule, template := harness.NewTestRule(name), testcluster.NewPodTemplate(name)
	rule.Spec.Deadline = replacing(name).Spec.Deadline
	e.Create(template, rule)
	return rule, template
}

func joinAs(e *harness.Env, rule *harness.Rule, name, machineType string) string {
	node := newNode(rule.Name+"-"+name, rule)
	node.Labels[corev1.LabelInstanceTypeStable] = machineType
	e.Create(node)
	return node.Name
}

func awaitSpared(e *harness.Env, node, words string) {
	e.T.Helper()
	message := e.AwaitEvent(node, v1alpha1.ReasonReplacementVetoed).Message
	e.Must(harness.Want(strings.Contains(message, words), "the event says %q", message))
}

func TestAWrongTestDestroysNothingAndItsCorrectionReleasesAll(t *testing.T) {
	e := shared(t)
	rule, template := tested(e, "wrong")
	var nodes []string
	for i := range 30 {
		nodes = append(nodes, joinAs(e, rule, fmt.Sprint(i), "a"))
	}
	for _, node := range nodes {
		e.EndTest(node, 127, "not found")
	}
	for _, node := range nodes {
		awaitSpared(e, node, "no node has passed test burn-in")
	}

	e.Update(template, func() { template.Template.Spec.Containers[0].Image = "example.com/app:2" })
	for _, node := range nodes {
		e.EndTest(node, 0, "")
	}
	e.AwaitTainted(rule.Name, rule)
	e.Must(harness.Want(len(e.TasksOf(rule, v1alpha1.TaskActionReplace)) == 0, "a node was to be replaced"))
}

func TestATestThatIsWrongForOneTypeCostsOneNode(t *testing.T) {
	e := shared(t)
	rule, _ := tested(e, "one-type")
	var first, last string
	for i := range 4 {
		good := joinAs(e, rule, fmt.Sprint("good-", i), "a")
		e.EndTest(good, 0, "")
		e.AwaitReleased(good, rule)
		last = joinAs(e, rule, fmt.Sprint("blamed-", i), "b")
		e.EndTest(last, 1, "")
		if i == 0 {
			first = last
			e.AwaitEvent(first, v1alpha1.ReasonReplacementRequested)
			e.DeleteAndWait(e.Node(first))
		} else {
			awaitSpared(e, last, "a node of its machine type has been replaced or rebooted for test burn-in")
		}
	}
	awaitUsed(e, rule, 1, 0)

	// A pass of that type shows that the three were bad after all, and gives the first replacement back.
	witness := joinAs(e, rule, "witness", "b")
	e.EndTest(witness, 0, "")
	e.Eventually("they have their requests", requests(e, rule, 3))
	for _, task := range e.TasksOf(rule, v1alpha1.TaskActionReplace) {
		confirmed := strings.Contains(task.Status.Cause, "node "+witness+", of the same machine type, has passed since")
		e.Must(harness.Want(confirmed == (task.Spec.Node != first), "%s: %s", task.Spec.Node, task.Status.Cause))
	}
}

func TestAnEditThatAddsReplaceGivesTheNodeItsTimeAgain(t *testing.T) {
	const after = 4 * time.Second
	e, rule := shared(t), replacing("added")
	rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: after}}
	e.Create(rule, newNode(rule.Name, rule))
	awaitOverdue(e, rule, 1)
	edited := time.Now()
	e.Update(rule, func() { rule.Spec.Deadline.Action = v1alpha1.DeadlineActionReplace })
	e.Eventually("the node has its request", requests(e, rule, 1))
	e.Must(harness.Want(time.Since(edited) >= after, "it came %s after the edit", time.Since(edited)))
}

func TestAnOutageCountsAgainstNobody(t *testing.T) {
	const after = 6 * time.Second
	type outage = func(e *harness.Env) (end func())
	for name, begin := range map[string]outage{
		"controller": func(e *harness.Env) func() {
			e.Manager.Kill()
			return func() { e.RunManager() }
		},
		"api-server": func(e *harness.Env) func() {
			e.APIServer().Kill()
			return func() { e.Must(e.StartAPIServer(e.T.Context())) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e, rule := harness.New(t, testcluster.Options{}), replacing(name)
			grantRights(e)
			e.RunManager()
			rule.Spec.Deadline.After.Duration = after
			e.Create(rule, newNode("slow", rule), newNode("bad", rule))
			e.AwaitEvent("slow", v1alpha1.ReasonTaintAdopted)
			e.AwaitEvent("bad", v1alpha1.ReasonTaintAdopted)
			end := begin(e)
			time.Sleep(after) // The deadline passes unseen.
			ended := time.Now()
			end()
			e.Eventually("the agent reports", func() error {
				return e.SetConditions(t.Context(), "slow", testcluster.Condition(harness.AgentReady, yes))
			})
			e.Eventually("the bad node has its request", requests(e, rule, 1))
			requested := e.TasksOf(rule, v1alpha1.TaskActionReplace)[0].CreationTimestamp
			e.Must(harness.Want(requested.Sub(ended) >= after-time.Second, "it had only %s", requested.Sub(ended)))
			e.AwaitReleased("slow", rule)
		})
	}
}
