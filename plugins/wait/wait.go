// Package wait pauses without outliving a context.
package wait

import (
	"context"
	"time"
)

// For returns nil after d, or else the context's error when it ends.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
