package watchcache

import "time"

// Progress is the span in which the callbacks have had every change. A list has only what is left of those before it,
// and a watch that is late or silent looks healthy. It is zero while the cache follows no watch.
type Progress struct {
	Since   time.Time
	version string
}

// Covers says that the span includes the write that gave a watched object a version.
func (p Progress) Covers(version string) bool {
	return p.version != "" && !revisionOf(p.version).before(revisionOf(version))
}

// Progress says how far the watch has come.
func (c *Cache[O, T]) Progress() Progress {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.progress
}

func (c *Cache[O, T]) setProgress(progress Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress = progress
}
