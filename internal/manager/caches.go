package manager

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// caches runs the caches of nodes and rules on every replica. It poses as a cache,
// because the manager serves probes but starts nothing else, the election included,
// until its caches have synced. So a replica that cannot work never takes the lease.
type caches struct {
	cache.Cache // The manager calls only Start and WaitForCacheSync.
	*parts
	// stopping is closed when the process is asked to stop. The context of WaitForCacheSync does not tell.
	stopping <-chan struct{}
}

func (c *caches) GetCache() cache.Cache { return c }

func (c *caches) Start(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { c.rules.Run(ctx) })
	running.Go(func() { c.nodes.Watch(ctx) })
	running.Wait()
	return nil
}

func (c *caches) WaitForCacheSync(ctx context.Context) bool {
	for _, synced := range []<-chan struct{}{c.rules.Synced(), c.nodes.Synced()} {
		select {
		case <-synced:
		case <-c.stopping:
			return true // On false the manager would never stop. The controllers wait for the caches themselves.
		}
	}
	c.synced.Store(true)
	go c.checkPermissions(ctx)
	return true
}

func (p *parts) checkSynced(*http.Request) error {
	if !p.synced.Load() {
		return errors.New("nodes and rules have not synced: the log says why")
	}
	return nil
}
