package plugin_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cleanup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/doctor"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodes"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/plan"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/release"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/status"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/wait"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// keysOf returns the paths of all JSON keys under a type.
func keysOf(t reflect.Type) []string {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		return keysOf(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var keys []string
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			keys = append(keys, keysOf(field.Type)...)
		case name != "" && name != "-":
			keys = append(keys, name)
			for _, inner := range keysOf(field.Type) {
				keys = append(keys, name+"."+inner)
			}
		}
	}
	return keys
}

func under(parent, keys string) string {
	return " " + parent + "." + strings.Join(strings.Fields(keys), " "+parent+".") + " "
}

// Scripts rely on these keys. One that goes needs an upgrade step in the changelog.
func TestReleasedKeysStay(t *testing.T) {
	rule := "name state taint held heldSince" + under("unmet", "kind name reason")
	node := "name state held unclaimedTaints" + under("rules", rule)
	for report, keys := range map[reflect.Type]string{
		reflect.TypeFor[cleanup.Report](): "dryRun done nodes lift leave finalizers",
		reflect.TypeFor[doctor.Report]():  under("findings", "check level message fix"),
		reflect.TypeFor[nodes.Report]():   under("nodes", node),
		reflect.TypeFor[wait.Report]():    "released" + under("waiting", node),
		reflect.TypeFor[release.Report](): "rules until" + under("nodes", "name lifted error kept.taint kept.reason"),
		reflect.TypeFor[status.Report](): under("rules",
			"name enforcementMode taint dryRun deleting bypassedUntil states wouldHold problems"+
				under("nodes", "matched held released failed overdue")+under("blockers", "kind name reason nodes")),
		reflect.TypeFor[explain.NodeReport](): "name state held otherRules problems" + under("otherTaints", "taint meaning") +
			under("rules", rule+under("requirements", "kind name outcome wanted seen")+under("nextSteps", "advice command")),
		reflect.TypeFor[explain.PodReport](): "namespace name answer summary schedulerMessage matchingNodes openNodes" +
			under("causes", "taint rule reason nodes toleration"),
		reflect.TypeFor[plan.Report](): "valid errors skipped" + under("rules",
			"name file action validated dryRun errors warnings clashes evictionsUncertain"+
				under("nodes", "total selected taint release keep spare unknown")+
				under("evictions", "namespace name node afterSeconds")+under("lockedOut", "kind namespace name")),
	} {
		have := keysOf(report)
		for _, key := range append(strings.Fields(keys), "unseen") {
			if !slices.Contains(have, key) {
				t.Errorf("%s has lost the key %s", report, key)
			}
		}
	}
}

func TestReleasedValuesStay(t *testing.T) {
	for _, state := range strings.Fields("Overdue Held Frozen Settling LiftPending Unclaimed TaintPending Waiting Grace " +
		"Spared Waived Bypassed Released Complete DryRun Leaving Unselected") {
		equal(t, "whether there is a state "+state, true, slices.Contains(nodestate.Urgency, gate.State(state)))
	}
	for want, got := range map[string]string{
		"[OK Warning Problem Skipped]": fmt.Sprint([]doctor.Level{doctor.OK, doctor.Warning, doctor.Problem, doctor.Skipped}),
		"[Create Update Unchanged]":    fmt.Sprint([]plan.Action{plan.ActionCreate, plan.ActionUpdate, plan.ActionNone}),
		"[Pass Fail Unknown]":          fmt.Sprint([]gate.Outcome{gate.Pass, gate.Fail, gate.Unknown}),
		"[Taints Other Scheduled SchedulingGates NoMatchingNode Unknown]": fmt.Sprint([]explain.Answer{
			explain.AnswerTaints, explain.AnswerOther, explain.AnswerScheduled, explain.AnswerGated,
			explain.AnswerNoMatch, explain.AnswerUnknown,
		}),
	} {
		equal(t, "values", want, got)
	}
}

// testReleasedJSON reads the output as a script would, without the plugin's types.
func testReleasedJSON(o operator) {
	o.Create(harness.NewNode("stray", "none", corev1.Taint{Key: "readiness.k8s.io/old", Effect: "NoSchedule"}))
	var checks []string
	for _, finding := range decode[struct{ Findings []map[string]string }](o.run(2, "doctor -o json")).Findings {
		checks = append(checks, finding["check"])
		equal(o.T, "whether it has a fix: "+finding["message"], finding["level"] == "Problem", finding["fix"] != "")
	}
	for _, check := range strings.Fields("crd leader installs rules taints conditions agents") {
		equal(o.T, "whether there is a check "+check, true, slices.Contains(checks, check))
	}
	o.run(2, "wait stray missing --timeout 0 -o json").says(`"state": "Unclaimed"`, `"state": "Absent"`, `"released": []`)
	o.reading("no-rules", "nodes").run(0, "explain node stray -o json").says(`"state": "Unknown"`)
}
