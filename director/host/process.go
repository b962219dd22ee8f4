// Package host finds plugins, and keeps a live process for each component.
package host

import (
	"context"
	"log/slog"

	"github.com/datastream-director/datastream/plugins/process"
)

// The engine meets processes through this package alone. Package process describes these.
type (
	Process    = process.Process
	Executable = process.Executable
)

// The classes of a process's errors.
var (
	ErrFatal   = process.ErrFatal
	ErrCrashed = process.ErrCrashed
	ErrDone    = process.ErrDone
)

// Start runs a plugin and connects to it. What the plugin logs or prints goes to log.
func Start(ctx context.Context, exe Executable, log *slog.Logger) (*Process, error) {
	return process.Start(ctx, exe, log)
}

// Fatal is an error of the engine's own that, like ErrFatal, trying again cannot cure.
type Fatal string

func (f Fatal) Error() string { return string(f) }

// Is makes it match ErrFatal.
func (f Fatal) Is(other error) bool { return other == ErrFatal }
