package check

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return testKind{check: c}, c.Test != nil })
}

// testKind runs a pod on the node. It gathers the template, the tasks and the node's work, and package task judges.
type testKind struct {
	noAgent
	check v1alpha1.Check
}

func (k testKind) Wanted() string {
	return "a successful run of PodTemplate " + k.check.Test.Template()
}

func (k testKind) NextStep(node string) Step {
	return Step{"Look at the node's tasks:", "kubectl get nrtask -o wide --field-selector spec.node=" + node}
}

func (k testKind) bind(b *binder) evaluator {
	spec := k.check.Test
	e := testEvaluator{
		rule: b.rule, check: k.check, inManager: b.store.runsTasks(),
		templates: need(b, templateQuery{spec.Namespace, spec.PodTemplate}),
		tasks:     need(b, taskQuery{}),
	}
	e.ledger = b.store.ledger
	e.supposed = b.store.supposed[spec.Template()]
	if e.readsWork() {
		e.work = need(b, workQuery{})
	}
	if spec.RunsUntainted() {
		e.priority = need(b, priorityQuery{})
	}
	return e
}

type testEvaluator struct {
	rule      *gate.Rule
	check     v1alpha1.Check
	inManager bool
	templates *index[task.Template]
	supposed  *task.Template
	tasks     *index[task.Packed]
	ledger    *task.Ledger
	work      *index[work.Pod]
	priority  *index[priority]
}

// TestRoleFix says how the manager gets the rights to run tests in a namespace.
func TestRoleFix(namespace string) string {
	return "give the controller the Role for tests in namespace " + namespace +
		", with the Kustomize component node-tests or the chart value nodeTests.namespaces"
}

// TestTemplate returns the template of a test check, or nil if it cannot be had.
func (s *Store) TestTemplate(rule *gate.Rule, spec v1alpha1.Check) *corev1.PodTemplateSpec {
	if test, isTest := s.evaluator(rule, spec).(testEvaluator); isTest {
		if template, _ := test.template(); template != nil { // Problems has the cause.
			return template.PodTemplateSpec
		}
	}
	return nil
}

// Suppose has tests judged as if these PodTemplates were applied.
func (s *Store) Suppose(templates []corev1.PodTemplate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.supposed = map[string]*task.Template{}
	for i, template := range templates {
		s.supposed[template.Namespace+"/"+template.Name] = task.NewTemplate(&templates[i])
	}
	s.bindAll()
}

func (e testEvaluator) template() (*task.Template, *gate.Problem) {
	if e.supposed != nil {
		return e.supposed, nil
	}
	if problem := e.templates.problem(); problem != nil {
		if problem.Reason == v1alpha1.ReasonWatchForbidden && e.inManager {
			problem.Fix = TestRoleFix(e.check.Test.Namespace)
		}
		return nil, problem
	}
	if found := e.templates.get(everything); len(found) > 0 {
		return found[0], nil
	}
	return nil, &gate.Problem{
		Reason: v1alpha1.ReasonPodTemplateNotFound,
		Cause:  "PodTemplate " + e.check.Test.Template() + " does not exist",
		Fix:    "create it, or correct its namespace and name in the rule",
	}
}

// problem also has what keeps the test only from nodes that are not tainted.
func (e testEvaluator) problem() *gate.Problem {
	facts, _ := e.read()
	problem := cmp.Or(facts.Problem, facts.CannotMakeWay)
	if e.check.Test.RetestOrDefault().Every != nil {
		problem = cmp.Or(problem, task.Unpreemptible(e.check, facts.Template))
	}
	return problem
}

func (e testEvaluator) cannotMakeWay() *gate.Problem {
	if !e.check.Test.RunsUntainted() {
		return nil
	}
	return priorityProblem(e.priority)
}

// readsWork is also true where the taint would evict the work that the test itself does not mind.
func (e testEvaluator) readsWork() bool {
	return e.check.Test.WaitFor != v1alpha1.WaitForNothing || e.rule.Evicts()
}

// read asks each watch once, so that whatever is missing has its problem.
func (e testEvaluator) read() (facts task.TestFacts, workIsKnown bool) {
	facts.Template, facts.Problem = e.template()
	if problem := taskProblem(e.tasks); problem != nil {
		facts.Problem = cmp.Or(facts.Problem, problem)
	} else {
		facts.Ledger = e.ledger
	}
	if e.readsWork() {
		problem := e.work.problem()
		facts.Problem = cmp.Or(facts.Problem, problem)
		workIsKnown = problem == nil
	}
	facts.CannotMakeWay = e.cannotMakeWay()
	return facts, workIsKnown
}

func (e testEvaluator) observe(subject *gate.Subject) gate.Observation {
	facts, workIsKnown := e.read()
	if workIsKnown && (subject.Test.Due() || e.check.Test.RunsUntainted()) {
		pods := e.work.get(subject.Node.Name)
		facts.Work = work.Describe(pods, e.check.Test.WaitFor, e.rule)
		if e.rule.Evicts() && !subject.Held {
			facts.Evictable = work.Describe(pods, v1alpha1.WaitForEmptyNode, e.rule)
		}
	}
	return task.Follow(e.rule, e.check, subject, facts)
}

type templateQuery struct{ namespace, name string }

func (q templateQuery) request(s *Store) request {
	return request{
		client:    s.client.CoreV1().RESTClient(),
		resource:  corev1.SchemeGroupVersion.WithResource("podtemplates"),
		namespace: q.namespace,
		fields:    fields.Set{"metadata.name": q.name},
	}
}

func (q templateQuery) open(s *Store) *index[task.Template] {
	return newIndex(s, q, indexer[*corev1.PodTemplate, task.Template]{
		reduce:  task.NewTemplate,
		keys:    underOneKey[task.Template],
		changed: func(*index[task.Template], *task.Template) { s.rulesChanged(q) },
	})
}
