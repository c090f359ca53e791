package check

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return testKind{spec: c.Test}, c.Test != nil })
}

// testKind runs a pod on the node. Its result lives in the node's record, so the gate judges it, from the
// template and the pods that this kind supplies.
type testKind struct {
	noAgent
	spec *v1alpha1.TestCheck
}

func (k testKind) Wanted() string {
	return "a successful run of PodTemplate " + k.spec.Namespace + "/" + k.spec.PodTemplate
}

func (k testKind) NextStep(node string) Step {
	return Step{"Look at the test's pod:", PodsCommand(k.spec.Namespace, node)}
}

func (k testKind) bind(b *binder) evaluator {
	return testEvaluator{
		spec:      k.spec,
		inManager: b.store.listener != nil,
		templates: need(b, templateQuery{k.spec.Namespace, k.spec.PodTemplate}),
		pods:      need(b, testPodQuery{k.spec.Namespace}),
	}
}

type testEvaluator struct {
	spec      *v1alpha1.TestCheck
	inManager bool
	templates *index[corev1.PodTemplateSpec]
	pods      *index[TestPod]
}

// TestRoleFix says how the manager gets the rights to run tests in a namespace.
func TestRoleFix(namespace string) string {
	return "give the controller the Role for tests in namespace " + namespace +
		", with the Kustomize component node-tests or the chart value nodeTests.namespaces"
}

// TestRefused describes the error with which the creation of a run's pod failed.
func TestRefused(run *gate.TestRun, err error) gate.Problem {
	return gate.Problem{
		Reason: v1alpha1.ReasonTestPodRefused, Check: run.Check,
		Cause: "its pod was refused (" + text.Plain(err.Error(), 600) + ")",
		Fix: "correct PodTemplate " + run.Spec.Namespace + "/" + run.Spec.PodTemplate +
			", or the quota, the policy or the controller's Role in that namespace",
	}
}

// TestTemplate returns the template of a test check, or nil if it cannot be had.
func (s *Store) TestTemplate(rule *gate.Rule, spec v1alpha1.Check) *corev1.PodTemplateSpec {
	test, isTest := s.evaluator(rule, spec).(testEvaluator)
	if !isTest {
		return nil
	}
	template, _ := test.template() // Problems has the cause.
	return template
}

func (e testEvaluator) template() (*corev1.PodTemplateSpec, *gate.Problem) {
	if problem := e.templates.problem(); problem != nil {
		if problem.Reason == v1alpha1.ReasonWatchForbidden && e.inManager {
			problem.Fix = TestRoleFix(e.spec.Namespace)
		}
		return nil, problem
	}
	if found := e.templates.get(everything); len(found) > 0 {
		return found[0], nil
	}
	return nil, &gate.Problem{
		Reason: v1alpha1.ReasonPodTemplateNotFound,
		Cause:  "PodTemplate " + e.spec.Namespace + "/" + e.spec.PodTemplate + " does not exist",
		Fix:    "create it, or correct its namespace and name in the rule",
	}
}

func (e testEvaluator) problem() *gate.Problem {
	if _, problem := e.template(); problem != nil {
		return problem
	}
	return e.pods.problem()
}

func (e testEvaluator) observe(subject *gate.Subject) gate.Observation {
	facts := &gate.TestFacts{}
	facts.Template, facts.Problem = e.template()
	if problem := e.pods.problem(); problem == nil {
		facts.PodsKnown = true
		for _, pod := range e.pods.get(subject.Node.Name) {
			facts.Pods = append(facts.Pods, &pod.TestPod)
		}
	} else if facts.Problem == nil {
		facts.Problem = problem
	}
	return gate.Observation{Outcome: gate.Unknown, Test: facts}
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

func (q templateQuery) open(s *Store) *index[corev1.PodTemplateSpec] {
	return newIndex(s, q, indexer[*corev1.PodTemplate, corev1.PodTemplateSpec]{
		reduce:  func(source *corev1.PodTemplate) *corev1.PodTemplateSpec { return &source.Template },
		keys:    underOneKey[corev1.PodTemplateSpec],
		changed: func(*index[corev1.PodTemplateSpec], *corev1.PodTemplateSpec) { s.rulesChanged(q) },
	})
}

// testPodQuery is never narrowed to a node, as a pod that is not scheduled has none.
type testPodQuery struct{ namespace string }

func (q testPodQuery) request(s *Store) request {
	return request{
		client:    s.client.CoreV1().RESTClient(),
		resource:  corev1.SchemeGroupVersion.WithResource("pods"),
		namespace: q.namespace,
		labels:    v1alpha1.TestRuleLabel,
	}
}

func (q testPodQuery) open(s *Store) *index[TestPod] {
	return newIndex(s, q, indexer[*corev1.Pod, TestPod]{
		reduce:  ReadTestPod,
		keys:    func(pod *TestPod) []string { return []string{pod.Node} },
		changed: func(_ *index[TestPod], pod *TestPod) { s.nodeChanged(pod.Node) },
	})
}
