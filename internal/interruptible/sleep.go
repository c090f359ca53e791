// Package interruptible has the wait that the manager's loops share.
package interruptible

import (
	"context"
	"time"
)

// Sleep waits for a time, and returns false if the context ends first.
func Sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
