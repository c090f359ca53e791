package watchcache

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ErrNotSynced is a cache's health while it lists, at first or because its watch could not go on.
var ErrNotSynced = errors.New("the watch has not synced yet")

// ErrNoRoom is a cache's health when its objects do not fit in memory.
var ErrNoRoom = errors.New("the objects do not fit in memory")

// Cause is a kind of health. Each has its own fix.
type Cause int

// The causes. A cache keeps the first error of a kind, as later ones differ only in detail.
const (
	Healthy Cause = iota
	NotSynced
	Forbidden
	Unauthorized
	NotServed
	NoRoom
	// Refused is any other answer from the API server.
	Refused
	// Unreachable is no answer.
	Unreachable
)

// Classify returns the kind of a cache's health.
func Classify(health error) Cause {
	var status apierrors.APIStatus
	switch {
	case health == nil:
		return Healthy
	case errors.Is(health, ErrNotSynced):
		return NotSynced
	case errors.Is(health, ErrNoRoom):
		return NoRoom
	case apierrors.IsForbidden(health):
		return Forbidden
	case apierrors.IsUnauthorized(health):
		return Unauthorized
	case apierrors.IsNotFound(health):
		return NotServed
	case errors.As(health, &status):
		return Refused
	}
	return Unreachable
}

// Health is nil while the cache follows the API server, and else says why it does not.
func (c *Cache[O, T]) Health() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.health
}

// Synced is closed once the cache has been healthy.
func (c *Cache[O, T]) Synced() <-chan struct{} { return c.synced }

func (c *Cache[O, T]) setHealth(health error) {
	c.mu.Lock()
	changed := Classify(health) != Classify(c.health)
	if changed {
		c.health = health
	}
	c.mu.Unlock()
	if !changed {
		return
	}
	if c.config.OnHealth != nil {
		c.config.OnHealth(health)
	}
	select {
	case <-c.synced:
	default:
		if health == nil {
			close(c.synced)
		}
	}
}

// startUpGrace is how long an API server that has just started may take to read its roles, accounts and CRDs.
// Until then it answers 403, 401 or 404 to requests that are in order.
const startUpGrace = 15 * time.Second

var errStarting = apierrors.NewServiceUnavailable("the API server may be starting")

// denials keeps a restart of the API server from being taken for a missing right or CRD.
type denials struct {
	// suspect says that the API server may have restarted: a watch has ended, or a request has failed.
	suspect bool
	first   time.Time
}

func (d *denials) reset() { *d = denials{suspect: true} }

// filter returns the health to report for a failure.
func (d *denials) filter(err error) error {
	switch Classify(err) {
	case Forbidden, Unauthorized, NotServed:
		if d.first.IsZero() {
			d.first = time.Now()
		}
		if d.suspect && time.Since(d.first) < startUpGrace {
			return errStarting
		}
	default:
		d.reset()
	}
	return err
}
