package results

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/numbers"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Report is the command's result.
type Report struct {
	Rule   string  `json:"rule"`
	Checks []Check `json:"checks"`
	command.Gaps
}

// Check is what the stored tasks tell of one test.
type Check struct {
	Name        string `json:"name"`
	PodTemplate string `json:"podTemplate"`
	// Passed counts the nodes whose latest run with a result has passed. Failed has that run of each other node.
	Passed       int      `json:"passed"`
	Failed       []Run    `json:"failed"`
	Measurements []Series `json:"measurements"`
	// Pairs has each run of two nodes that has a result, oldest first.
	Pairs []Run `json:"pairs,omitempty"`
}

// Run is one task.
type Run struct {
	Node string `json:"node"`
	// Gone says that the node no longer exists, though another may have its name.
	Gone    bool               `json:"gone,omitempty"`
	Partner string             `json:"partner,omitempty"`
	Task    string             `json:"task"`
	Phase   v1alpha1.TaskPhase `json:"phase"`
	// EndedAt is zero while the numbers wait for peers.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Failure is the result of a run that failed.
	Failure string `json:"failure,omitempty"`
}

// Series is one number of the nodes that are each other's peers, or possible partners.
type Series struct {
	Name string `json:"name"`
	// Group has the labels that those nodes share.
	Group string `json:"group,omitempty"`
	// EarlierTemplate says that the test has run with another form of its PodTemplate since.
	EarlierTemplate bool                  `json:"earlierTemplate,omitempty"`
	Limit           *v1alpha1.Measurement `json:"limit,omitempty"`
	Median          float64               `json:"median"`
	// Deviation is the robust standard deviation.
	Deviation float64 `json:"deviation"`
	// Values has the lowest first.
	Values []Value `json:"values"`
}

// Value is the latest number of one node, or of one rank of a pair.
type Value struct {
	Run
	Value float64 `json:"value"`
	// Outlier says why the number is outside the rule's present limits, among today's peers.
	Outlier string `json:"outlier,omitempty"`
}

// fleet is what a report is made from.
type fleet struct {
	rule   string
	ledger *task.Ledger
	// present is nil if the nodes could not be listed.
	present map[types.UID]bool
}

func (f fleet) check(spec v1alpha1.Check) Check {
	c := Check{Name: spec.Name, PodTemplate: spec.Test.Template(), Failed: []Run{}, Measurements: []Series{}}
	own := func(t *task.Task) bool {
		return t.Spec.Rule == f.rule && t.Spec.Check == spec.Name && t.Spec.Test != nil
	}
	var tasks []*task.Task
	for _, packed := range f.ledger.All() {
		if t := packed.Unpack(); own(t) {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b *task.Task) int { return cmp.Or(cluster.ByTime(a, b), cmp.Compare(a.Name, b.Name)) })
	f.addRuns(&c, tasks)
	for _, series := range numbers.Of(f.ledger, spec, own) {
		c.Measurements = append(c.Measurements, f.series(series, tasks[len(tasks)-1]))
	}
	return c
}

func (f fleet) addRuns(c *Check, tasks []*task.Task) {
	latest := map[types.UID]*task.Task{}
	for _, t := range tasks {
		if t.Status.Phase != v1alpha1.TaskSucceeded && t.Status.Phase != v1alpha1.TaskFailed {
			continue
		}
		if t.Spec.Partner != "" {
			c.Pairs = append(c.Pairs, f.run(t))
		}
		for _, side := range task.Sides(t) {
			latest[side.Spec.NodeUID] = side
		}
	}
	for _, t := range latest {
		if t.Status.Phase == v1alpha1.TaskSucceeded {
			c.Passed++
		} else {
			c.Failed = append(c.Failed, f.run(t))
		}
	}
	slices.SortFunc(c.Failed, func(a, b Run) int { return cmp.Or(cmp.Compare(a.Node, b.Node), a.EndedAt.Compare(b.EndedAt)) })
}

func (f fleet) run(t *task.Task) Run {
	run := Run{
		Node: t.Spec.Node, Gone: f.present != nil && !f.present[t.Spec.NodeUID], Partner: t.Spec.Partner,
		Task: t.Name, Phase: t.Status.Phase, EndedAt: task.EndedAt(t).Truncate(time.Second),
	}
	if run.Phase == v1alpha1.TaskFailed {
		run.Failure = t.Status.Result
	}
	return run
}

func (f fleet) series(source *numbers.Series, newest *task.Task) Series {
	s := Series{
		Name: source.Name, Group: source.Group, Limit: source.Limit,
		EarlierTemplate: source.TemplateDigest != newest.Spec.Test.TemplateDigest,
	}
	var values []float64
	for _, number := range source.Numbers {
		s.Values = append(s.Values, Value{f.run(number.Task), number.Float(), number.Fault})
		values = append(values, number.Float())
	}
	s.Median, s.Deviation = task.Spread(values)
	s.Deviation = min(s.Deviation, math.MaxFloat64) // JSON has no infinity.
	return s
}
