package cluster

import (
	"context"
	"errors"
	"testing"
)

func TestAWaitThatEndsSaysWhy(t *testing.T) {
	ctx, cancel := context.WithTimeoutCause(t.Context(), 0, errHeld)
	defer cancel()
	if err := await(ctx, func() (bool, error) { return false, nil }); !errors.Is(err, errHeld) {
		t.Errorf("got %v", err)
	}
}
