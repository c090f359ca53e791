package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Answer says what keeps a pod from a node.
type Answer string

// The answers.
const (
	// AnswerTaints says that every node that the pod may run on has a taint against it.
	AnswerTaints Answer = "Taints"
	// AnswerOther says that some node is open to the pod, so something else is missing there.
	AnswerOther     Answer = "Other"
	AnswerScheduled Answer = "Scheduled"
	AnswerGated     Answer = "SchedulingGates"
	AnswerNoMatch   Answer = "NoMatchingNode"
	// AnswerUnknown is for a reader who may not list nodes.
	AnswerUnknown Answer = "Unknown"
)

// topCauses is how many causes are shown, unless the output is wide.
const topCauses = 5

// PodReport is the result of explain pod.
type PodReport struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Answer    Answer `json:"answer"`
	Summary   string `json:"summary"`
	// SchedulerMessage is from the pod's PodScheduled condition.
	SchedulerMessage string `json:"schedulerMessage,omitempty"`
	// MatchingNodes counts the nodes that the pod's selector and required affinity allow.
	MatchingNodes int `json:"matchingNodes"`
	// OpenNodes are those of them with no taint against the pod.
	OpenNodes []string `json:"openNodes,omitempty"`
	// Causes has the most common first. A node may be under several.
	Causes []*Cause `json:"causes,omitempty"`
	// NewNodes are joining, and only the rules keep the pod off them.
	NewNodes []NewNode `json:"newNodes,omitempty"`
	command.Gaps
}

// Cause is a taint that is on some nodes for one reason.
type Cause struct {
	Taint string `json:"taint"`
	// Rule is empty for a taint that no rule holds.
	Rule       string            `json:"rule,omitempty"`
	Reason     string            `json:"reason"`
	Nodes      []string          `json:"nodes"`
	Toleration corev1.Toleration `json:"toleration"`
	// Warning says what the toleration would risk.
	Warning string `json:"warning,omitempty"`
}

func explainPod(ctx context.Context, client *cluster.Client, namespace, name string) (*PodReport, error) {
	pod, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("get pod %s in namespace %s: %w", name, namespace, err)
	}
	report := &PodReport{Namespace: namespace, Name: name}
	if pod.Spec.NodeName != "" {
		report.concludeBound(ctx, client, pod)
		return report, nil
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			report.SchedulerMessage = condition.Message
		}
	}
	rules, hidden, err := readRules(ctx, client, &report.Gaps)
	if err != nil {
		return nil, err
	}
	survey, err := client.Survey(ctx, rules, "")
	if apierrors.IsForbidden(err) {
		report.Answer = AnswerUnknown
		report.Summary = "The pod has no node. Without permission to list nodes, only the scheduler can say why."
		report.Miss("could not see the nodes: %v", err)
		return report, nil
	}
	if err != nil {
		return nil, err
	}
	report.Unseen = append(report.Unseen, rules.Unseen()...)
	report.gather(pod, survey, hidden)
	report.conclude(pod, len(survey.Nodes))
	report.findScaleUp(ctx, client, pod)
	return report, nil
}

func (r *PodReport) gather(pod *corev1.Pod, survey *cluster.Survey, rulesHidden bool) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	for i := range survey.Nodes {
		node := survey.Nodes[i].Node
		// An affinity that does not parse matches no node for the scheduler either.
		if matches, _ := affinity.Match(node); !matches {
			continue
		}
		r.MatchingNodes++
		against := taintsAgainst(pod, node)
		if len(against) == 0 {
			r.OpenNodes = append(r.OpenNodes, node.Name)
			continue
		}
		state := nodestate.Of(&survey.Nodes[i])
		r.noteIfNew(node, &state, against)
		for _, taint := range against {
			holders := state.Holders(taint)
			if len(holders) == 0 || rulesHidden {
				r.add(node.Name, taint, Cause{Reason: meaningOf(node, taint, rulesHidden)})
				continue
			}
			for _, holder := range holders {
				r.add(node.Name, taint, ruleCause(&holder))
			}
		}
	}
	slices.SortStableFunc(r.Causes, func(a, b *Cause) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
}

func ruleCause(holder *nodestate.Rule) Cause {
	return Cause{Rule: holder.Name, Reason: holder.Cause()}
}

// tolerationWarning is empty for a taint that only reserves nodes, which is there to be tolerated.
func tolerationWarning(taint corev1.Taint) string {
	switch {
	case record.IDOf(taint).Permitted():
		return "with this toleration the pod can start on nodes that are not ready. " +
			"Give it only to agents that a node needs to become ready. For any other pod, fix the nodes."
	case wellKnown[taint.Key] != "" && taint.Key != controlPlaneTaint:
		return "with this toleration the pod can start on nodes that are unhealthy or being removed."
	}
	return ""
}

func taintsAgainst(pod *corev1.Pod, node *corev1.Node) []corev1.Taint {
	taints := slices.Clone(node.Spec.Taints)
	// The scheduler takes a cordon for this taint, even before it is on the node.
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	if node.Spec.Unschedulable && !record.IDOf(cordon).In(taints) {
		taints = append(taints, cordon)
	}
	tolerated := func(taint corev1.Taint) bool { return check.Tolerates(pod.Spec.Tolerations, taint) }
	return slices.DeleteFunc(taints, tolerated)
}

func (r *PodReport) add(node string, taint corev1.Taint, cause Cause) {
	cause.Taint = record.IDOf(taint).String()
	i := slices.IndexFunc(r.Causes, func(c *Cause) bool {
		return c.Taint == cause.Taint && c.Rule == cause.Rule && c.Reason == cause.Reason
	})
	if i < 0 {
		cause.Toleration = corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		cause.Warning = tolerationWarning(taint)
		i, r.Causes = len(r.Causes), append(r.Causes, &cause)
	}
	r.Causes[i].Nodes = append(r.Causes[i].Nodes, node)
}

// concludeBound is for a pod that has a node, where only NoExecute still matters.
func (r *PodReport) concludeBound(ctx context.Context, client *cluster.Client, pod *corev1.Pod) {
	r.Answer = AnswerScheduled
	r.Summary = fmt.Sprintf("Taints are not the cause: the pod is on node %s, and is %s.",
		pod.Spec.NodeName, pod.Status.Phase)
	node, err := client.Node(ctx, pod.Spec.NodeName)
	if err != nil {
		r.Miss("could not see whether a taint evicts the pod: %v", err)
		return
	}
	for _, taint := range taintsAgainst(pod, node) {
		if taint.Effect == corev1.TaintEffectNoExecute {
			r.Answer = AnswerTaints
			r.Summary = fmt.Sprintf("The pod is on node %[1]s, but does not tolerate its taint %[2]s, "+
				"which evicts it. See 'kubectl readiness explain node %[1]s'.", node.Name, record.IDOf(taint))
		}
	}
}

func (r *PodReport) conclude(pod *corev1.Pod, nodes int) {
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		var gates []string
		for _, g := range pod.Spec.SchedulingGates {
			gates = append(gates, g.Name)
		}
		r.Answer = AnswerGated
		r.Summary = "Taints are not the cause yet: the scheduler ignores the pod " +
			"while it has the scheduling gates " + strings.Join(gates, ", ") + "."
	case r.MatchingNodes == 0:
		r.Answer = AnswerNoMatch
		r.Summary = "Taints are not the cause: the pod's node selector and affinity allow none of the cluster's " +
			screen.Count(nodes, "node") + "."
	case len(r.OpenNodes) == 0:
		r.Answer = AnswerTaints
		r.Summary = fmt.Sprintf(
			"Taints keep the pod off every node that it may run on. Its selector and affinity allow %d of %s.",
			r.MatchingNodes, screen.Count(nodes, "node"))
	default:
		r.Answer, r.Summary = AnswerOther, "Taints are not the cause"
		if len(r.Causes) > 0 {
			r.Summary = "Taints are not the only cause"
		}
		r.Summary += fmt.Sprintf(": no taint keeps the pod off %d of the %s that its selector and affinity allow. "+
			"Look at resources, volumes and pod affinity there.",
			len(r.OpenNodes), screen.Count(r.MatchingNodes, "node"))
	}
}

// Render implements command.Report.
func (r *PodReport) Render(page *screen.Page) {
	page.Line(0, screen.Strong.Cell("Pod "+r.Namespace+"/"+r.Name))
	page.Text(0, "%s", r.Summary)
	if len(r.OpenNodes) > 0 {
		page.Item(2, screen.Normal.Cell("Allowed "), "%s", page.List(r.OpenNodes))
	}
	r.renderNewNodes(page)
	for i, cause := range r.Causes {
		if i == topCauses && !page.Wide {
			page.Blank()
			page.Text(0, "and %s: see -o wide", screen.Count(len(r.Causes)-i, "more cause"))
			break
		}
		page.Heading(screen.Warn.Cell(cause.Taint), "on "+screen.Count(len(cause.Nodes), "node"))
		if cause.Rule != "" {
			page.Item(2, screen.Normal.Cell("Rule    "), "%s", cause.Rule)
		}
		page.Item(2, screen.Normal.Cell("Why     "), "%s", cause.Reason)
		page.Item(2, screen.Normal.Cell("Nodes   "), "%s", page.List(cause.Nodes))
		taint := record.TaintID{Key: cause.Toleration.Key, Effect: cause.Toleration.Effect}
		page.Item(2, screen.Normal.Cell("Tolerate"), "%s", taint.Toleration())
		if cause.Warning != "" {
			page.Item(2, screen.Bad.Cell("Warning "), "%s", cause.Warning)
		}
	}
	if r.SchedulerMessage != "" {
		page.Blank()
		page.Item(0, screen.Strong.Cell("Scheduler:"), "%s", r.SchedulerMessage)
	}
	if i := slices.IndexFunc(r.Causes, func(c *Cause) bool { return c.Rule != "" }); i >= 0 {
		page.Blank()
		next := "kubectl readiness explain node " + r.Causes[i].Nodes[0]
		page.Line(0, screen.Strong.Cell("Next: "), screen.Normal.Cell(next))
	}
}
