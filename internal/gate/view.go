package gate

import (
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Trim returns a shallow copy of a node without the bulk that no decision reads.
func Trim(node *corev1.Node) *corev1.Node {
	trimmed := *node
	trimmed.TypeMeta, trimmed.ManagedFields, trimmed.Status.Images = metav1.TypeMeta{}, nil, nil
	return &trimmed
}

// expressionView also hides all that a plan writes. An expression that read its own
// rule's taint would add and lift it in a loop. Package expression lists the fields that
// are hidden whole, and refuses an expression that reads one.
func expressionView(node *corev1.Node) *corev1.Node {
	view := Trim(node)
	view.ResourceVersion = ""
	ours := func(taint corev1.Taint) bool { return record.IDOf(taint).Permitted() }
	view.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), ours)
	view.Labels, view.Annotations = maps.Clone(node.Labels), maps.Clone(node.Annotations)
	delete(view.Labels, v1alpha1.OverdueLabel)
	delete(view.Labels, v1alpha1.RebootRequestedLabel)
	maps.DeleteFunc(view.Annotations, func(key, _ string) bool { return writtenAnnotation(key) })
	view.Status.Conditions = slices.DeleteFunc(slices.Clone(node.Status.Conditions), marks.IsRequest)
	return view
}

func writtenAnnotation(key string) bool {
	return key == v1alpha1.RecordAnnotation || key == v1alpha1.RecheckAnnotation ||
		strings.HasPrefix(key, v1alpha1.CompletionMarkerPrefix)
}

var digestSeed = maphash.MakeSeed()

// Digest sums up what decisions read of a node, apart from those about a rule that
// ReadsBeyondDigest. A heartbeat leaves it unchanged. It means nothing outside this process.
func Digest(node *corev1.Node) uint64 {
	var sum uint64 // Addition makes the order of map entries irrelevant.
	add := func(parts ...string) {
		var fixed [4]string
		copy(fixed[:], parts)
		sum += maphash.Comparable(digestSeed, fixed)
	}
	add("uid", string(node.UID), node.Status.NodeInfo.BootID)
	add("unschedulable", marks.WhyUnschedulable(node), strconv.Itoa(len(node.OwnerReferences)))
	// Other people's annotations matter only once they may leave no room for ours.
	if room := AnnotationRoom(node.Annotations); room < apivalidation.TotalAnnotationSizeLimitB/2 {
		add("room", strconv.Itoa(room))
	}
	for key, value := range node.Labels {
		add("label", key, value)
	}
	for key, value := range node.Annotations {
		bypass := key == v1alpha1.BypassAnnotation || key == v1alpha1.BypassNoteAnnotation
		if writtenAnnotation(key) || bypass || slices.Contains(marks.VetoAnnotations, key) {
			add("annotation", key, value)
		}
	}
	for _, taint := range node.Spec.Taints {
		add("taint", taint.Key, taint.Value, string(taint.Effect))
	}
	for _, condition := range node.Status.Conditions {
		add("condition", string(condition.Type), string(condition.Status), condition.Reason)
	}
	for name, amount := range node.Status.Allocatable {
		add("allocatable", string(name), amount.String())
	}
	return sum
}

// AnnotationRoom returns how many more bytes of annotations the API server would take.
func AnnotationRoom(annotations map[string]string) int {
	room := apivalidation.TotalAnnotationSizeLimitB
	for key, value := range annotations {
		room -= len(key) + len(value)
	}
	return room
}
