package plugin_test

import (
	"net/http"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/release"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// testReleaseSeveral runs while no controller does, and leaves nothing behind.
func testReleaseSeveral(o operator) {
	x, y, twin, z := harness.NewRule("x", "x"), harness.NewRule("y", "y"), harness.NewRule("twin", "y"),
		harness.NewRule("z", "z")
	twin.Spec.Taint = y.Spec.Taint
	o.Create(x, y, twin, z)
	for _, name := range []string{"x-1", "y-1", "z-1", "z-2"} {
		pool := name[:1]
		node := harness.NewNode(name, pool, noSchedule(v1alpha1.TaintPrefix+pool))
		node.Labels["rack"] = name[2:]
		o.Create(node)
		defer o.DeleteAndWait(node)
	}
	for _, rule := range []*harness.Rule{x, y, twin, z} {
		defer o.DeleteAndWait(rule)
	}
	taints := func() []string { return []string{o.taints("x-1"), o.taints("y-1"), o.taints("z-1"), o.taints("z-2")} }

	o.run(1, "release --rule x --rule zz --for 1h").warns(`"zz" not found`)
	equal(o.T, "the bypass after a typo in another name", bypass.Bypass{}, bypass.Parse(o.Rule("x").Annotations))
	o.run(1, "release --rule x --rule= --for 1h").warns("--rule is empty")
	o.run(1, "release --selector= --for 1h").warns("--selector is empty")
	o.run(1, "release -l rack=1 --rule x --for 1h").warns("not both")
	o.run(1, "release --rule x --for 1h --for 2h").warns("--for is given more than once")
	o.run(2, "release -l rack=9 --for 1h").warns("no node matches").omits("ypassed until")

	doomed := harness.NewRule("y-doomed", "none")
	o.Create(doomed)
	o.through(func(r *http.Request) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, doomed.Name) {
			o.DeleteAndWait(doomed)
		}
	}).run(1, "release --rule x --rule y-doomed --for 1h").warns("the bypass is set only on x")
	equal(o.T, "taints", []string{"x", "y", "z", "z"}, taints())

	report := decode[release.Report](o.run(0, "release --rule x --rule y --rule twin --rule x --for 1h -o json"))
	equal(o.T, "rules", []string{"twin", "x", "y"}, report.Rules)
	equal(o.T, "taints", []string{"", "", "z", "z"}, taints())
	for _, name := range report.Rules {
		equal(o.T, "the bypass of "+name, report.Until, bypass.Parse(o.Rule(name).Annotations).Until.UTC())
	}
	equal(o.T, "the rule in the note", "x", bypass.ReadNote(o.Node("x-1").Annotations).Rule)
	equal(o.T, "the rules in the note", []string{"twin", "y"}, bypass.ReadNote(o.Node("y-1").Annotations).Rules)

	o.run(0, "release -l rack=1 -l pool=z --for 1h").
		says("node/z-1 removed", "Bypassed until").omits("x-1", "z-2")
	equal(o.T, "taints", []string{"", "", "", "z"}, taints())
}
