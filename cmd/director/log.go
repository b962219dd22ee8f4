package main

import (
	"context"
	"sync"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/logging"
)

// openLog lays the flags over the settings.
func (r *runner) openLog(s config.LogSettings) (closeLog func(), err error) {
	s.Level, s.Format = r.logLevel.or(s.Level), r.logFormat.or(s.Format)
	r.display = newDisplay(s.Format == "text" || s.File != "")
	output, err := logging.Open(s, r.display, r.reloader.Secrets)
	if err != nil {
		r.display.close()
		return nil, err
	}
	r.log, r.debugLog, r.statsInterval = output.Logger(s.Level), output.Logger("debug"), s.StatsInterval.Duration
	r.reloader.Reloading = systemd{r.log}.reloading
	return func() {
		output.Close()
		r.display.close()
	}, nil
}

// announce tells the log and the service manager how director is doing, until ctx ends.
func (r *runner) announce(ctx context.Context, status func() monitor.Status) {
	var stats sync.WaitGroup
	defer stats.Wait()
	stats.Go(func() { logging.Stats(ctx, r.debugLog, r.statsInterval, status) }) // which were asked for, whatever the level
	systemd{r.log}.attend(ctx, status)
}
