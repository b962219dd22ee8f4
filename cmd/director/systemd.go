package main

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/datastream-director/datastream/director/flow/monitor"
)

// systemd tells the service manager what director is doing. Without one it does nothing.
type systemd struct{ log *slog.Logger }

func (s systemd) notify(lines ...string) {
	if _, err := daemon.SdNotify(false, strings.Join(lines, "\n")); err != nil {
		s.log.Debug("systemd cannot be notified", "error", err)
	}
}

func (s systemd) reloading() (done func()) {
	s.notify(daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec())
	return func() { s.notify(daemon.SdNotifyReady) }
}

// attend reports readiness, and then the status, until ctx ends. A server that is away is no reason to be restarted,
// so the watchdog is fed for as long as the engine answers.
func (s systemd) attend(ctx context.Context, status func() monitor.Status) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	interval := 5 * time.Second
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 { // one that is set wrongly is off
		interval = min(interval, limit/3)
	}
	s.notify(daemon.SdNotifyReady)
	for ticks := time.Tick(interval); ; {
		summary := "running"
		if now := status(); len(now.Troubles) > 0 {
			summary = printable(now.Verdict()) // which every user of the machine can read
		}
		s.notify(daemon.SdNotifyWatchdog, "STATUS="+summary)
		select {
		case <-ticks:
		case <-ctx.Done():
			s.notify(daemon.SdNotifyStopping, "STATUS=stopping")
			return
		}
	}
}
