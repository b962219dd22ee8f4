package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// display writes the log and shows the progress of inputs: as bars on a terminal, and elsewhere as log lines.
type display struct {
	mu   sync.Mutex
	bars *mpb.Progress // nil unless bars are shown
}

func newDisplay(mayDraw bool) *display {
	if mayDraw && term.IsTerminal(int(os.Stderr.Fd())) {
		return &display{bars: mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(30), mpb.PopCompletedMode())}
	}
	return new(display)
}

func (d *display) Write(line []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		return d.bars.Write(line)
	}
	return os.Stderr.Write(line)
}

// close leaves the terminal to the log.
func (d *display) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		d.bars.Wait()
		d.bars = nil
	}
}

// follow shows progress until ctx ends.
func (d *display) follow(ctx context.Context, engine worker, log *slog.Logger) {
	const logInterval = 10 * time.Second
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	meters := map[string]*meter{}
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			last = true
		}
		all := engine.Progress()
		for input, p := range all {
			if meters[input] == nil && p.Done < p.Total {
				meters[input] = d.newMeter(input, p)
			}
		}
		for input, m := range meters {
			p := all[input]
			over := p == nil || p.Done >= p.Total
			if p != nil {
				m.update(p)
			}
			if m.bar == nil && p != nil && (time.Since(m.logged) >= logInterval || over && m.logged != m.began) {
				m.logged = time.Now()
				log.Info("progress", "input", input, "state", m.String())
			}
			if over || last {
				m.finish()
				delete(meters, input)
			}
		}
	}
}

// meter measures one input's finite work.
type meter struct {
	bar           *mpb.Bar
	began, logged time.Time
	first         int64

	mu     sync.Mutex
	latest *pb.Progress
}

func (d *display) newMeter(input string, p *pb.Progress) *meter {
	now := time.Now()
	m := &meter{began: now, logged: now, first: p.Done, latest: p}
	if d.bars != nil {
		m.bar = d.bars.AddBar(0, mpb.PrependDecorators(decor.Name(input)), mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return m.String() })))
	}
	return m
}

func (m *meter) update(p *pb.Progress) {
	m.mu.Lock()
	m.latest = p
	m.mu.Unlock()
	if m.bar != nil {
		m.bar.SetTotal(p.Total, false)
		m.bar.SetCurrent(p.Done)
	}
}

func (m *meter) finish() {
	if m.bar != nil {
		m.bar.Abort(false)
	}
}

func (m *meter) String() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, amount := m.latest, humanize.Comma
	if p.Bytes {
		amount = func(n int64) string { return humanize.Bytes(uint64(n)) }
	}
	text := fmt.Sprintf("%d%%, %s of %s", 100*p.Done/max(p.Total, 1), amount(p.Done), amount(p.Total))
	if rate := float64(p.Done-m.first) / time.Since(m.began).Seconds(); rate >= 1 {
		text += fmt.Sprintf(", %s/s, %s left", amount(int64(rate)), time.Duration(float64(p.Total-p.Done)/rate)*time.Second)
	}
	return text
}
