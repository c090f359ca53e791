package check

import (
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// expendable is the priority below which Cluster Autoscaler adds and keeps no node for a pod.
const expendable = -10

// priority is what is kept of the PriorityClass of retests.
type priority struct{ makesWay bool }

type priorityQuery struct{}

func (priorityQuery) request(s *Store) request {
	return request{
		client:   s.client.SchedulingV1().RESTClient(),
		resource: schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"),
		fields:   fields.Set{"metadata.name": v1alpha1.RetestPriorityClass},
	}
}

func (q priorityQuery) open(s *Store) *index[priority] {
	return newIndex(s, q, indexer[*schedulingv1.PriorityClass, priority]{
		reduce: func(class *schedulingv1.PriorityClass) *priority {
			return &priority{class.Value < expendable && ptr.Equal(class.PreemptionPolicy, new(corev1.PreemptNever))}
		},
		keys:    underOneKey[priority],
		changed: func(*index[priority], *priority) { s.rulesChanged(q) },
	})
}

func priorityProblem(classes *index[priority]) *gate.Problem {
	if problem := classes.problem(); problem != nil {
		return problem
	}
	fault := "does not exist"
	if found := classes.get(everything); len(found) > 0 && found[0].makesWay {
		return nil
	} else if len(found) > 0 {
		fault = "needs a value below -10 and preemptionPolicy Never"
	}
	return &gate.Problem{
		Reason: v1alpha1.ReasonCannotMakeWay,
		Cause:  "PriorityClass " + v1alpha1.RetestPriorityClass + " " + fault + ", so the test runs on no node in service",
		Fix:    "install it with the Kustomize component node-tests, or the chart value nodeTests.namespaces",
	}
}
