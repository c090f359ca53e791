package cleanup

import (
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Report is what the command will do, or has done.
type Report struct {
	DryRun bool `json:"dryRun"`
	// Done says that something was to do, and that all of it was done.
	Done bool `json:"done"`
	// Nodes lose a taint, the record, a marker, the overdue label or a request.
	Nodes []string     `json:"nodes"`
	Lift  nodesByTaint `json:"lift"`
	// Leave has the taints with a permitted prefix that no rule or record claims.
	Leave nodesByTaint `json:"leave"`
	// Reboots and Replacements name the nodes that lose such a request.
	Reboots      []string `json:"reboots,omitempty"`
	Replacements []string `json:"replacements,omitempty"`
	// TestPods, as namespace/name, are deleted. Tasks have not ended, and are canceled.
	TestPods []string `json:"testPods,omitempty"`
	Tasks    []string `json:"tasks,omitempty"`
	// Finalizers names the rules that lose theirs.
	Finalizers []string `json:"finalizers"`
	command.Gaps

	// patched is those of Nodes that lose more than a request.
	patched []string
}

type nodesByTaint map[string][]string

func (r *Report) add(decided *cluster.Decided) {
	name := decided.Node.Name
	requests := marks.Requests(decided.Node)
	if slices.Contains(requests, v1alpha1.TaskActionReboot) {
		r.Reboots = append(r.Reboots, name)
	}
	if slices.Contains(requests, v1alpha1.TaskActionReplace) {
		r.Replacements = append(r.Replacements, name)
	}
	if decided.Plan.Writes() {
		r.patched = append(r.patched, name)
	}
	if decided.Plan.Writes() || len(requests) > 0 {
		r.Nodes = append(r.Nodes, name)
	}
	for _, taint := range decided.Lifted() {
		r.Lift[taint] = append(r.Lift[taint], name)
	}
	for _, taint := range decided.Plan.Taints {
		if id := record.IDOf(taint); id.Permitted() {
			r.Leave[id.String()] = append(r.Leave[id.String()], name)
		}
	}
}

func (r *Report) empty() bool {
	return len(r.Nodes)+len(r.Finalizers)+len(r.TestPods)+len(r.Tasks) == 0
}

// Notices implements command.Report.
func (r *Report) Notices() []string {
	if r.empty() && len(r.Leave) == 0 {
		return r.Unseen
	}
	return append(slices.Clone(r.Unseen), registrationWarning)
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	switch {
	case r.empty():
		page.Text(0, "There is nothing to clean up.")
	case r.DryRun:
		page.Text(0, "Without --dry-run, cleanup would:")
	default:
		page.Text(0, "Cleanup will:")
	}
	if len(r.Reboots) > 0 {
		page.Item(2, screen.Warn.Cell("cancel"), "the request to reboot %s: %s",
			screen.Count(len(r.Reboots), "node"), page.List(r.Reboots))
	}
	if len(r.Replacements) > 0 {
		page.Item(2, screen.Warn.Cell("cancel"), "the request to replace %s: %s",
			screen.Count(len(r.Replacements), "node"), page.List(r.Replacements))
	}
	if len(r.TestPods) > 0 {
		page.Item(2, screen.Warn.Cell("delete"), "%s: %s", screen.Count(len(r.TestPods), "test pod"), page.List(r.TestPods))
	}
	if len(r.Tasks) > 0 {
		page.Item(2, screen.Warn.Cell("cancel"), "%s: %s", screen.Count(len(r.Tasks), "task"), page.List(r.Tasks))
	}
	r.Lift.render(page, screen.Warn.Cell("remove"), "from")
	if len(r.patched) > 0 {
		page.Item(2, screen.Warn.Cell("remove"), "the controller's annotations and labels from %s: %s",
			screen.Count(len(r.patched), "node"), page.List(r.patched))
	}
	if len(r.Finalizers) > 0 {
		page.Item(2, screen.Warn.Cell("remove"), "the finalizer from %s: %s",
			screen.Count(len(r.Finalizers), "rule"), page.List(r.Finalizers))
	}
	if len(r.Leave) > 0 {
		page.Blank()
		page.Text(0, "These taints belong to no rule, so they stay. 'kubectl taint' can remove them:")
		r.Leave.render(page, screen.Normal.Cell("leave "), "on")
	}
}

func (n nodesByTaint) render(page *screen.Page, verb screen.Cell, preposition string) {
	for _, taint := range slices.Sorted(maps.Keys(n)) {
		page.Item(2, verb, "%s %s %s: %s", taint, preposition, screen.Count(len(n[taint]), "node"), page.List(n[taint]))
	}
}
