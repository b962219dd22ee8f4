package logging

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/flow/monitor"
)

// Stats logs a line for each input and target at an interval, until ctx ends. An interval of 0 is never.
func Stats(ctx context.Context, log *slog.Logger, interval time.Duration, status func() monitor.Status) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		now := status()
		for _, c := range slices.Concat(now.Inputs, now.Targets) {
			r := c.Records
			log.Info("stats", c.Kind, c.Name, "condition", string(c.Condition), "in", r.In, "written", r.Written, "queued", r.Queued,
				"filtered", r.Filtered, "dead_lettered", r.DeadLettered, "errors", c.Errors,
				"rate", math.Round(c.Rate*10)/10, "lag_seconds", math.Round(c.Lag*10)/10)
		}
	}
}
