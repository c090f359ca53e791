package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
)

// lookInterval is a poll, not a watch: a live lease changes every second.
const lookInterval = 30 * time.Second

// Live says whether someone holds a lease and has renewed it in time.
func Live(lease *coordinationv1.Lease, now time.Time) bool {
	spec := lease.Spec
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil &&
		now.Before(spec.RenewTime.Add(time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second))
}

// Guard reports other installations. It never stops this one: two controllers do
// less harm than none.
type Guard struct {
	Client kubernetes.Interface
	// Namespace is that of our own lease.
	Namespace string
	Events    *events.Recorder
	Log       logr.Logger
	// Found gets the number of other live leases.
	Found func(float64)

	reported sets.Set[string]
}

// Start looks until the context ends.
func (g *Guard) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, g.look, lookInterval)
	return nil
}

// NeedLeaderElection is false, as a standby should tell too.
func (*Guard) NeedLeaderElection() bool { return false }

func (g *Guard) look(ctx context.Context) {
	leases, err := g.Client.CoordinationV1().Leases("").List(ctx,
		metav1.ListOptions{FieldSelector: "metadata.name=" + v1alpha1.LeaseName})
	if err != nil {
		// The older role lacks this right, and all else works without it.
		g.Log.V(1).Info("Cannot look for other installations", "cause", err.Error())
		return
	}
	others, now := sets.New[string](), time.Now()
	for _, lease := range leases.Items {
		if lease.Namespace == g.Namespace || !Live(&lease, now) {
			continue
		}
		others.Insert(lease.Namespace)
		message := fmt.Sprintf("Another node-readiness-controller is running: %s holds the lease %s/%s. "+
			"Both installations change the same nodes: uninstall one.",
			*lease.Spec.HolderIdentity, lease.Namespace, lease.Name)
		g.Log.Error(nil, message)
		if !g.reported.Has(lease.Namespace) {
			// The CRD is what both installations share.
			g.Events.Record(events.Event{
				About: corev1.ObjectReference{
					APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: v1alpha1.CRDName,
				},
				Warning: true, Reason: v1alpha1.ReasonDuplicateInstall, Action: "Report", Message: message, Time: now,
			})
		}
	}
	g.reported = others
	g.Found(float64(len(others)))
}
