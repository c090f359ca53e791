package check

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// WatchProblems says what is wrong, if anything, with a watch that every rule needs.
func WatchProblems(resource schema.GroupVersionResource, health error) []gate.Problem {
	if problem := watchProblem(resource, "", health); problem != nil {
		return []gate.Problem{*problem}
	}
	return nil
}

func watchProblem(resource schema.GroupVersionResource, namespace string, health error) *gate.Problem {
	if health == nil {
		return nil
	}
	what := resource.GroupResource().String()
	if namespace != "" {
		what += " in namespace " + namespace
	}
	switch watchcache.Classify(health) {
	case watchcache.NotSynced:
		return notSynced("the watch of " + what + " has not synced yet")
	case watchcache.Forbidden:
		return &gate.Problem{
			Reason: v1alpha1.ReasonWatchForbidden,
			Cause:  "reading " + what + " is forbidden",
			Fix: fmt.Sprintf("add {apiGroups: [%q], resources: [%s], verbs: [list, watch]} to the role",
				resource.Group, resource.Resource),
		}
	case watchcache.NoRoom:
		return &gate.Problem{
			Reason: v1alpha1.ReasonMemoryLimitReached,
			Cause:  "the controller has no memory left for " + what,
			Fix:    "raise its container's memory limit",
		}
	case watchcache.NotServed:
		return &gate.Problem{
			Reason: v1alpha1.ReasonAPINotServed,
			Cause:  fmt.Sprintf("the cluster does not serve %s in %s", resource.Resource, resource.GroupVersion()),
			Fix:    "enable that API" + versionNeeded(resource) + ", or remove the check",
		}
	}
	return &gate.Problem{
		Reason: v1alpha1.ReasonWatchFailed,
		Cause:  "reading " + what + " fails (" + text.Plain(health.Error(), 300) + ")",
		Fix:    "check the API server",
	}
}

// versionNeeded is empty for an API that every supported Kubernetes has.
func versionNeeded(resource schema.GroupVersionResource) string {
	if resource.GroupVersion() == resourcev1.SchemeGroupVersion {
		return ", which needs Kubernetes 1.34 or later"
	}
	return ""
}

func notSynced(cause string) *gate.Problem {
	return &gate.Problem{Reason: v1alpha1.ReasonWatchNotSynced, Cause: cause, Fix: "wait a moment"}
}

// badSelector answers a check whose selector a laxer schema has let in.
type badSelector struct{ err error }

func (e badSelector) observe(*gate.Subject) gate.Observation { return unknown(e.problem().Cause) }

func (e badSelector) problem() *gate.Problem {
	return &gate.Problem{
		Reason: v1alpha1.ReasonInvalidRule,
		Cause:  "the selector is invalid (" + e.err.Error() + ")",
		Fix:    "correct it",
	}
}
