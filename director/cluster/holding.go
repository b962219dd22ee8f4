package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	// dispelInterval spaces the looks for writes that an earlier holder has left in doubt.
	dispelInterval = time.Second
	// landingTime is what a write gets to take effect once its plugin is gone, before its document is sent again.
	landingTime = time.Second
)

var errStarting = errors.New("starting")

// holding is a unit that a member runs, or waits to run.
type holding struct {
	member *Member
	term   *state.Term
	name   string
	log    *slog.Logger
	// wanted ends when the unit is to be given up.
	wanted context.Context
	stop   context.CancelFunc

	unit    atomic.Pointer[Unit]
	changed chan struct{}
	// engine is set while one runs. Otherwise trouble says why not.
	engine  atomic.Pointer[flow.Engine]
	answer  atomic.Pointer[Answerer]
	trouble atomic.Pointer[error]
}

func newHolding(ctx context.Context, m *Member, term *state.Term, u *Unit) *holding {
	h := &holding{member: m, term: term, name: u.Name, log: m.Engine.Log.With("unit", u.Name), changed: make(chan struct{}, 1)}
	h.wanted, h.stop = context.WithCancel(ctx)
	h.unit.Store(u)
	h.trouble.Store(&errStarting)
	return h
}

// become has the holding take on its unit under another config, and reports false if it must be started anew.
func (h *holding) become(next *Unit) bool {
	if now := h.unit.Load(); now == next || !now.canBecome(next) {
		return now == next
	}
	h.unit.Store(next)
	select {
	case h.changed <- struct{}{}:
	default:
	}
	return true
}

// answerer returns nil unless the holding has an engine.
func (h *holding) answerer() Answerer {
	if h == nil || h.engine.Load() == nil || h.wanted.Err() != nil {
		return nil
	}
	return *h.answer.Load()
}

// open lets commands and status at an engine that has a unit's config.
func (h *holding) open(engine *flow.Engine, u *Unit) {
	h.answer.Store(new(h.member.AnswerFor(u, engine)))
	h.engine.Store(engine)
}

func (h *holding) run() {
	m := h.member
	for logged := ""; h.wanted.Err() == nil; _ = wait.For(h.wanted, retryInterval) {
		err := h.hold()
		if h.wanted.Err() != nil || !h.term.Live() {
			break
		}
		if m.alone() {
			m.finish(h.name, err)
			break
		}
		if h.trouble.Store(&err); err.Error() != logged {
			logged = err.Error()
			h.log.Warn("failed, and will keep trying", "error", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.holdings, h.name)
}

// hold takes the unit's lease, and runs an engine under it for as long as the unit is wanted.
func (h *holding) hold() error {
	m, u, o := h.member, h.unit.Load(), h.member.Engine
	lease, err := h.term.Lease(u.Name)
	if err != nil {
		return err
	}
	var doubts state.Changes // of every engine, also of those that deliver what an earlier config has left
	o.Doubted = func(more state.Changes) { doubts = append(doubts, more...) }
	defer func() { h.confess(doubts) }()
	defer lease.Close()
	if m.alone() {
		err = h.takeFromNobody(lease, u)
	}
	if err == nil {
		err = claim(h.wanted, o, lease, u)
	}
	if err != nil {
		return err
	}
	o.Store, o.Part = lease, u.part(lease)
	if o.Part.Status = func() monitor.Status { return m.clusterStatus(h.wanted) }; !u.Shard.Whole() {
		shard := slog.Int("shard", u.Shard.Index+1)
		if o.Log = o.Log.With(shard); o.DebugLog != nil {
			o.DebugLog = o.DebugLog.With(shard)
		}
	}
	engine, err := flow.Open(h.wanted, o)
	if err != nil {
		return err
	}
	err = h.drive(engine, u)

	patience, cancel := context.WithCancel(h.term.Life())
	defer cancel()
	defer context.AfterFunc(m.patience, cancel)()
	engine.Close(patience)
	m.retire(h, engine)
	h.log.Info("gave up work")
	return err
}

// takeFromNobody waits just long enough for the lease of a director that has died.
func (h *holding) takeFromNobody(lease *state.Lease, u *Unit) error {
	const margin = 3 * time.Second
	ctx, cancel := context.WithTimeoutCause(h.wanted, u.Config.Lease.Duration+margin, errHeld)
	defer cancel()
	err := take(ctx, lease, u.names()...)
	if errors.Is(err, errHeld) {
		return fmt.Errorf("%s: %w", u.Name, err)
	}
	return err
}

var errHeld = errors.New("another director is running it; stop that one, or give this one its own --state")

// drive keeps an engine on the unit's latest config. It returns nil only when the unit has run to its end.
func (h *holding) drive(engine *flow.Engine, u *Unit) error {
	ctx, cancel := context.WithCancel(h.wanted)
	var helper sync.WaitGroup
	defer helper.Wait()
	defer cancel()
	if h.member.Idle {
		h.open(engine, u)
		h.member.finish(h.name, nil)
		<-ctx.Done()
		return ctx.Err()
	}
	if _, err := engine.Apply(ctx, u.Config); err != nil {
		return err
	}
	h.open(engine, u)
	h.log.Info("took over work")
	if helper.Go(func() { h.dispel(ctx, engine) }); h.member.Engine.Once {
		return engine.Wait(ctx)
	}
	for {
		select {
		case <-h.changed:
			u = h.unit.Load()
			if _, err := engine.Apply(ctx, u.Config); err != nil {
				return err
			}
			h.open(engine, u)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (h *holding) dispel(ctx context.Context, engine *flow.Engine) {
	for ctx.Err() == nil {
		n, err := engine.MendLateWrites(ctx)
		if err != nil { // the doubts stay, and whatever is failing says so itself
			h.log.Debug("writes that are in doubt could not be made up for yet", "error", err)
		}
		if n == 0 || err != nil {
			_ = wait.For(ctx, dispelInterval)
		}
	}
}

// confess leaves in the store the writes that may have arrived after those of the unit's next holder.
func (h *holding) confess(doubts state.Changes) {
	if len(doubts) == 0 {
		return
	}
	const page = 1000 // all of them could be more than a transaction has time for
	m := h.member
	err := wait.For(m.patience, landingTime)
	for err == nil {
		next := doubts[:min(len(doubts), page)]
		if err = m.Store.Apply(m.patience, next); err == nil {
			if doubts = doubts[len(next):]; len(doubts) == 0 {
				return
			}
		} else if m.running.Err() == nil {
			err = wait.For(m.patience, retryInterval)
		}
	}
	h.log.Error("some writes may have arrived after another member's, and that could not be noted; run director verify --repair", "writes", len(doubts), "error", err)
}
