package gate_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Rules are an hour old at t0, and nodes a day, unless a case says otherwise.
var t0 = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const agent = "example.com/Agent"

type (
	source     = v1alpha1.NodeReadinessRule
	ruleOption func(*source)
	nodeOption func(*corev1.Node)
)

func uidOf(name string) types.UID { return types.UID(uuid.NewMD5(uuid.Nil, []byte(name)).String()) }

func taint(name string) corev1.Taint {
	return corev1.Taint{Key: v1alpha1.TaintPrefix + name, Effect: corev1.TaintEffectNoSchedule}
}

func aRule(name string, options ...ruleOption) *gate.Rule {
	s := &source{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uidOf(name), Generation: 1,
			CreationTimestamp: metav1.NewTime(t0.Add(-time.Hour))},
		Spec: v1alpha1.NodeReadinessRuleSpec{
			NodeSelector:    v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": "a"}},
			EnforcementMode: v1alpha1.EnforcementModeContinuous,
			Taint:           v1alpha1.Taint{Key: taint(name).Key, Effect: corev1.TaintEffectNoSchedule},
			Conditions:      []v1alpha1.ConditionRequirement{{Type: agent, RequiredStatus: corev1.ConditionTrue}},
		},
	}
	for _, option := range options {
		option(s)
	}
	rule := gate.Compile(s)
	rule.Proven = s.Status.ProvenRequirements == nil
	return rule
}

// unproven is a rule that no node has met. Any other has been.
func unproven(s *source) { s.Status.ProvenRequirements = new("") }

func bootstrap(s *source) { s.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly }
func rearm(s *source)     { bootstrap(s); s.Spec.RearmOnReboot = true }
func dryRun(s *source)    { s.Spec.DryRun = true }
func deleting(s *source)  { s.DeletionTimestamp = &metav1.Time{Time: t0} }
func edited(s *source)    { s.Generation++ }
func anyOf(s *source)     { s.Spec.ConditionPolicy = v1alpha1.ConditionPolicyAnyOf }
func maxHeld(s *source)   { s.Spec.MaxHeld = new(intstr.FromInt32(1)) }

func unparsable(s *source) {
	s.Spec.NodeSelector.MatchExpressions = []v1alpha1.LabelSelectorRequirement{{Key: "pool", Operator: "Near"}}
}

// unknowable adds a check that no observer answers.
func unknowable(s *source) {
	s.Spec.Checks = append(s.Spec.Checks,
		v1alpha1.Check{Name: "disk", CSIDriver: &v1alpha1.CSIDriverCheck{Name: "csi"}})
}

func taintKey(key string) ruleOption { return func(s *source) { s.Spec.Taint.Key = key } }
func sharing(name string) ruleOption { return taintKey(taint(name).Key) }

func alsoRequires(c v1alpha1.ConditionRequirement) ruleOption {
	return func(s *source) { s.Spec.Conditions = append(s.Spec.Conditions, c) }
}

func onlyCheck(check v1alpha1.Check) ruleOption {
	check.Name = "it"
	return func(s *source) { s.Spec.Conditions, s.Spec.Checks = nil, []v1alpha1.Check{check} }
}

func expr(text string) ruleOption { return onlyCheck(v1alpha1.Check{Expression: text}) }

func releaseAfter(d time.Duration) ruleOption {
	return func(s *source) { s.Spec.ReleaseAfter = &metav1.Duration{Duration: d} }
}

func holdAfter(d time.Duration) ruleOption {
	return func(s *source) { s.Spec.HoldAfter = &metav1.Duration{Duration: d} }
}

func heartbeatAge(d time.Duration) ruleOption {
	return func(s *source) { s.Spec.Conditions[0].MaxHeartbeatAge = &metav1.Duration{Duration: d} }
}

func deadline(d time.Duration, action v1alpha1.DeadlineAction) ruleOption {
	return func(s *source) {
		s.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: d}, Action: action}
	}
}

func ruleBypass(value string) ruleOption {
	return func(s *source) { s.Annotations = map[string]string{v1alpha1.BypassAnnotation: value} }
}

func at(d time.Duration) string { return t0.Add(d).Format(time.RFC3339) }

func aNode(options ...nodeOption) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "n", UID: "n", Labels: map[string]string{"pool": "a"},
		CreationTimestamp: metav1.NewTime(t0.Add(-24 * time.Hour)),
	}}
	for _, option := range options {
		option(node)
	}
	return node
}

func reports(conditionType string, status corev1.ConditionStatus, heartbeat time.Duration) nodeOption {
	return func(n *corev1.Node) {
		n.Status.Conditions = append(
			slices.DeleteFunc(n.Status.Conditions,
				func(c corev1.NodeCondition) bool { return string(c.Type) == conditionType }),
			corev1.NodeCondition{Type: corev1.NodeConditionType(conditionType), Status: status,
				LastHeartbeatTime: metav1.NewTime(t0.Add(heartbeat))})
	}
}

var (
	passes  = reports(agent, corev1.ConditionTrue, 0)
	fails   = reports(agent, corev1.ConditionFalse, 0)
	joining = aged(0)
)

func aged(age time.Duration) nodeOption {
	return func(n *corev1.Node) { n.CreationTimestamp = metav1.NewTime(t0.Add(-age)) }
}

func relabelled(n *corev1.Node) { n.Labels["pool"] = "b" }
func labelled(n *corev1.Node)   { n.Labels["pool"] = "a" }
func untainted(n *corev1.Node)  { n.Spec.Taints = nil }

func tainted(name string) nodeOption {
	return func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, taint(name)) }
}

func annotated(key, value string) nodeOption {
	return func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) }
}

func booted(id string) nodeOption { return func(n *corev1.Node) { n.Status.NodeInfo.BootID = id } }

func annotationKeys(n *corev1.Node) []string { return slices.Sorted(maps.Keys(n.Annotations)) }

func rearmContinuous(s *source) { s.Spec.RearmOnReboot = true }

func quarantine(failures int32) ruleOption {
	return func(s *source) {
		s.Spec.Quarantine = &v1alpha1.Quarantine{Failures: failures, Within: metav1.Duration{Duration: time.Hour}}
	}
}

func recheck(value string) nodeOption   { return annotated(v1alpha1.RecheckAnnotation, value) }
func beats(at time.Duration) nodeOption { return reports(agent, corev1.ConditionTrue, at) }

func cordoned(n *corev1.Node)     { n.Spec.Unschedulable = true }
func uncordoned(n *corev1.Node)   { n.Spec.Unschedulable = false }
func beingDeleted(n *corev1.Node) { n.DeletionTimestamp = &metav1.Time{Time: t0} }

// observer answers from the node's labels, which stand in for its one pod and its devices.
type observer struct{ check.NodeOnly }

func (o observer) Observe(rule *gate.Rule, c v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if c.ResourceSlice != nil {
		return observeDevices(subject.Node.Labels["pools"])
	}
	if c.Pods == nil && c.DaemonSets == nil {
		return o.NodeOnly.Observe(rule, c, subject)
	}
	name, outcome := subject.Node.Labels["pod"], gate.Outcome(subject.Node.Labels["outcome"])
	if name == "" {
		return gate.Observation{Outcome: gate.Fail, Excuse: gate.ExcuseAgentReplaced}
	}
	return gate.Observation{Outcome: outcome, Pods: []gate.PodID{gate.NewPodID(types.UID(name))}}
}

func observeDevices(pools string) gate.Observation {
	switch {
	case pools == "":
		return gate.Observation{Outcome: gate.Fail, Excuse: gate.ExcuseSlicesGone}
	case strings.Contains(pools, "o"):
		return gate.Observation{Outcome: gate.Fail, Pools: len(pools)}
	}
	return gate.Observation{Outcome: gate.Pass, Pools: len(pools)}
}

func needsPod(s *source) {
	s.Spec.Checks = append(s.Spec.Checks, v1alpha1.Check{Name: "agent", Pods: &v1alpha1.PodsCheck{}})
}

func pod(name string, outcome gate.Outcome) nodeOption {
	return func(n *corev1.Node) { n.Labels["pod"], n.Labels["outcome"] = name, string(outcome) }
}
