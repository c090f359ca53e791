package gate_test

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestANoteCountsOnlyBesideItsBypass(t *testing.T) {
	const (
		until, later = "2030-01-01T13:00:00Z", "2030-01-01T14:00:00Z"
		ofNode       = `{"until":"` + until + `","by":"admin","reason":"a\u001b[2J\nb","removed":["k:NoSchedule"]}`
		ofRule       = `{"until":"` + until + `","by":"admin","rule":"cni"}`
		all          = "All rules are bypassed on this node until "
	)
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	bypass := func(until string) bypass.Bypass {
		return bypass.Parse(map[string]string{v1alpha1.BypassAnnotation: until})
	}
	for name, tc := range map[string]struct{ node, rule, note, want string }{
		"the node's": {until, "", ofNode,
			all + until + ", asked by admin (reason: a [2J b). Taints removed: k:NoSchedule"},
		"the node's, ended early": {"", until, ofNode, ""},
		"the node's, set again":   {later, "", ofNode, all + later},
		"the rule's": {"", until, ofRule,
			"Rule 'cni' is bypassed on this node until " + until + ", asked by admin"},
		"that of two rules, of which one is left": {"", until, `{"until":"` + until + `","rule":"a","rules":["a","cni"]}`,
			"Rules 'a', 'cni' are bypassed on this node until " + until},
		"the rule's, ended early":    {"", "", ofRule, ""},
		"the rule's, set again":      {"", later, ofRule, ""},
		"a note that does not parse": {until, "", "{", all + until},
		"one that has run out":       {"2030-01-01T11:00:00Z", "", `{"until":"2030-01-01T11:00:00Z"}`, ""},
	} {
		rule := &gate.Rule{Name: "cni", Bypass: bypass(tc.rule)}
		plan := gate.Plan{Bypass: bypass(tc.node), Verdicts: []gate.Verdict{{Rule: rule}}}
		if got := plan.BypassMessage(map[string]string{v1alpha1.BypassNoteAnnotation: tc.note}, now); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
