package testbed

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const pollInterval = 50 * time.Millisecond

// permanentError ends a wait that can no longer succeed.
type permanentError struct{ error }

// Until calls check until it returns nil. If ctx ends first, the error gives
// both ctx's cause and what check last complained of.
func Until(ctx context.Context, check func(context.Context) error) error {
	var complaint error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		// A check that was cut short says less than the one before it.
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", complaint, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}
