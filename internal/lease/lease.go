// Package lease owns the controller's Lease: who may write, until when, and whether
// another installation holds one too.
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// ErrNotHeld says that the lease has not been renewed in time, so that another replica may lead.
var ErrNotHeld = errors.New("the lease has not been renewed in time, so nothing is written")

// workTimeout bounds one piece of work, so that a request that hangs frees its worker.
// An admission webhook may take 30 seconds.
const workTimeout = 35 * time.Second

// Lease is the lock of the leader election. It also notes each renewal: a leader that
// was frozen learns only some seconds after waking that it has been replaced, and
// must not write from its old caches meanwhile.
type Lease struct {
	// Interface is nil without leader election.
	resourcelock.Interface
	// Namespace is where the lease is, and empty without leader election.
	Namespace string

	renewDeadline time.Duration
	expiry        atomic.Pointer[time.Time]
}

// Unelected returns the lease of a controller that runs without leader election. It is always held.
func Unelected() *Lease { return &Lease{} }

// New returns a lease that counts as held for renewDeadline after each renewal.
func New(config *rest.Config, namespace, identity string, renewDeadline time.Duration) (*Lease, error) {
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, v1alpha1.LeaseName,
		resourcelock.ResourceLockConfig{Identity: identity}, config, renewDeadline)
	if err != nil {
		return nil, fmt.Errorf("create the client for the lease: %w", err)
	}
	l := &Lease{Interface: lock, Namespace: namespace, renewDeadline: renewDeadline}
	l.expiry.Store(&time.Time{})
	return l, nil
}

// Elects says whether there is a leader election.
func (l *Lease) Elects() bool { return l.Interface != nil }

// Held says whether this replica may write now.
func (l *Lease) Held() bool { return !l.Elects() || time.Now().Before(*l.expiry.Load()) }

// Fence returns the context for one piece of work, which ends no later than the lease.
// Shutdown does not end it: a write in flight must land before the next leader counts.
func (l *Lease) Fence(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTimeout)
	if !l.Held() {
		cancel()
	} else if l.Elects() {
		go l.cancelOnExpiry(ctx, cancel)
	}
	return ctx, cancel
}

func (l *Lease) cancelOnExpiry(ctx context.Context, cancel context.CancelFunc) {
	defer cancel()
	for l.Held() && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(*l.expiry.Load())):
		}
	}
}

// Create takes a lease that does not exist yet.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update takes, renews or gives up the lease.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *Lease) write(
	ctx context.Context, record resourcelock.LeaderElectionRecord,
	send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	if record.HolderIdentity != l.Identity() {
		l.expiry.Store(&time.Time{})
		return send(ctx, record)
	}
	// The others count from when they see the renewal, which is later.
	expiry := time.Now().Add(l.renewDeadline)
	err := send(ctx, record)
	if err == nil {
		l.expiry.Store(&expiry)
	}
	return err
}
