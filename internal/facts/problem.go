package facts

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// problem says why a fact cannot be had. Nodes get the cause, and the rule the mend too.
type problem struct{ reason, cause, mend string }

func (p *problem) unknown() gate.Observation {
	return gate.Observation{Outcome: gate.Unknown, Reason: "unknown, as " + p.cause}
}

// problem may be called on a feed that has not been started yet, which is nil.
func (f *feed[T]) problem() *problem {
	if f == nil {
		return &problem{v1alpha1.ReasonWatchNotSynced, "the watch has not started yet", "wait a moment"}
	}
	return watchProblem(f.query.resource, f.query.namespace, f.mirror.Health())
}

// WatchProblems says what is wrong, if anything, with a watch that every rule needs.
func WatchProblems(resource schema.GroupVersionResource, health error) []gate.Problem {
	if p := watchProblem(resource, "", health); p != nil {
		return []gate.Problem{{Reason: p.reason, Message: p.cause + ": " + p.mend}}
	}
	return nil
}

func watchProblem(resource schema.GroupVersionResource, namespace string, health error) *problem {
	if health == nil {
		return nil
	}
	what := resource.GroupResource().String()
	if namespace != "" {
		what += " in namespace " + namespace
	}
	switch watchcache.Classify(health) {
	case watchcache.NotSynced:
		return &problem{v1alpha1.ReasonWatchNotSynced, "the watch of " + what + " has not synced yet", "wait a moment"}
	case watchcache.Forbidden:
		return &problem{v1alpha1.ReasonWatchForbidden, "reading " + what + " is forbidden",
			fmt.Sprintf("add {apiGroups: [%q], resources: [%s], verbs: [list, watch]} to the role", resource.Group, resource.Resource)}
	case watchcache.NotServed:
		return &problem{v1alpha1.ReasonAPINotServed, fmt.Sprintf("the cluster does not serve %s in %s", resource.Resource, resource.GroupVersion()),
			"enable that API, or remove the check"}
	}
	return &problem{v1alpha1.ReasonWatchFailed, "reading " + what + " fails (" + text.Plain(health.Error(), 300) + ")", "check the API server"}
}
