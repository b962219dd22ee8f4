// Package cluster shares the work of one config among the directors that have their state in one MongoDB database.
// Each unit of work runs in an engine of its own, under a lease that fences all its writes to the store.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	// lookInterval bounds how long work that has been given up goes unnoticed.
	lookInterval  = 200 * time.Millisecond
	retryInterval = time.Second
)

// Answerer carries out a command that has come through the store.
type Answerer func(request []byte) (reply []byte)

// Options say how a member runs.
type Options struct {
	Store *state.Mongo
	// Engine serves each unit. With Once the member takes every unit for itself, and runs it to its end.
	Engine flow.Options
	// Idle takes every unit too, but only so that commands can work on it while no director runs.
	Idle bool
	// Complete, if set, adds to the member's status what only its director knows.
	Complete func(monitor.Status) monitor.Status
	// Answer serves the commands for the member itself, and AnswerFor those for a unit.
	Answer    Answerer
	AnswerFor func(*Unit, *flow.Engine) Answerer
}

// Member is one director's place in a cluster. Its methods are those of an engine, and are safe for concurrent use.
type Member struct {
	Options
	started time.Time
	offer   atomic.Pointer[offer]
	// reported is the part of the card that comes from the status.
	reported atomic.Pointer[state.Card]
	// news tells the renewals that the card has changed.
	news chan struct{}

	// running ends when the member is closed, and patience when it waits no longer for work under way.
	running, patience context.Context
	stop, abandon     context.CancelFunc
	loop              sync.WaitGroup
	// over is closed once outcome is set.
	over    chan struct{}
	end     sync.Once
	outcome error

	mu       sync.Mutex
	holdings map[string]*holding
	// trouble is why the member has no term, or cannot see the others.
	trouble error
	// finished has the outcomes of the units that have run to their end, and counts those of the closed engines.
	finished map[string]error
	counts   flow.Counts
}

// offer is a config, and what the other members are told of it.
type offer struct {
	config          *config.Config
	units           []*Unit
	digest, routing string
}

// NewMember returns a member that joins when it is given a config.
func NewMember(o Options) *Member {
	m := &Member{
		Options: o, started: time.Now(), news: make(chan struct{}, 1), over: make(chan struct{}),
		holdings: map[string]*holding{}, finished: map[string]error{}, trouble: errStarting,
	}
	m.patience, m.abandon = context.WithCancel(context.Background())
	m.running, m.stop = context.WithCancel(m.patience)
	return m
}

// alone reports whether the member wants all the work for a while, rather than a share of it.
func (m *Member) alone() bool { return m.Engine.Once || m.Idle }

// Apply offers the cluster a config. Any after the first must pass the checks of its new plugins. Calls come one at a time.
func (m *Member) Apply(ctx context.Context, cfg *config.Config) (changes flow.Changes, err error) {
	old := m.offer.Load()
	if old != nil {
		if changes, err = flow.Vet(ctx, m.Engine.Log, old.config, cfg); err != nil {
			return changes, err
		}
	}
	// Members that divide the work differently would wait for each other to take units that they do not have.
	units, routing := unitsOf(cfg), flow.Routing(cfg)
	for _, u := range units {
		routing += " " + u.Name
	}
	m.offer.Store(&offer{cfg, units, cfg.Digest(), routing})
	if m.announce(); old == nil {
		m.loop.Go(func() { m.run(cfg.Lease.Duration) })
	}
	return changes, nil
}

func (m *Member) announce() {
	select {
	case m.news <- struct{}{}:
	default:
	}
}

// Wait returns when the store cannot be used, or when a member that is alone has done what it came for.
func (m *Member) Wait(ctx context.Context) error {
	select {
	case <-m.over:
		return m.outcome
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Member) conclude(outcome error) {
	m.end.Do(func() {
		m.outcome = outcome
		close(m.over)
	})
}

// Close delivers what is under way, within a limit or until ctx ends, and hands each unit over as soon as it can.
func (m *Member) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, m.abandon)()
	m.stop()
	m.announce()
	m.loop.Wait()
	m.abandon()
}

// run serves one term after another.
func (m *Member) run(lease time.Duration) {
	log, failing := m.Engine.Log, false
	for m.running.Err() == nil {
		var term *state.Term
		err := m.Store.Prepare(m.running)
		if m.prepareReport(); err == nil {
			term, err = m.Store.Join(m.running, m.card(), lease)
		}
		if err != nil {
			if err = fmt.Errorf("open the state: %w", err); errors.Is(err, state.ErrUnusable) || m.alone() {
				m.conclude(err)
				return
			}
			if m.setTrouble(err); !failing && m.running.Err() == nil {
				log.Warn("failed to join the cluster, and will keep trying", "error", err)
			}
			failing, _ = true, wait.For(m.running, retryInterval)
			continue
		}
		failing = false
		log.Info("joined the cluster", "member", term.ID)
		m.serve(term)
	}
}

func (m *Member) setTrouble(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble = err
}

// serve does the member's share of the work until its term lapses or it is closed.
func (m *Member) serve(term *state.Term) {
	var renewals, work sync.WaitGroup
	renewals.Go(func() { renew(term, m.card, m.news) })
	renewals.Go(func() { m.keepReport(term) })
	ctx, cancel := context.WithCancel(m.running)
	defer cancel()
	defer context.AfterFunc(term.Life(), cancel)()
	for m.setTrouble(errStarting); ctx.Err() == nil; _ = wait.For(ctx, retryInterval) {
		err := awaitImport(ctx, term)
		if m.setTrouble(err); err == nil {
			break
		}
	}
	for ; ctx.Err() == nil; _ = wait.For(ctx, lookInterval) {
		view, err := term.Look(ctx)
		if m.setTrouble(err); err == nil {
			m.reconcile(ctx, term, view, &work)
		}
	}
	if m.running.Err() == nil {
		m.setTrouble(state.ErrFenced)
		m.Engine.Log.Warn("this director could not renew its lease in time, so it gives up its work and joins again", "member", term.ID)
	}
	work.Wait()
	term.Leave()
	renewals.Wait()
}

// renew keeps a term alive until it is left.
func renew(term *state.Term, card func() state.Card, news <-chan struct{}) {
	for life := term.Life(); ; {
		select {
		case <-time.After(term.Interval()):
		case <-news:
		case <-life.Done():
			return
		}
		_ = term.Renew(life, card()) // the term lapses if this keeps failing
	}
}

func (m *Member) card() state.Card {
	o, card := m.offer.Load(), *m.reported.Load()
	card.Config, card.Routing = o.digest, o.routing
	for _, u := range o.units {
		if !m.alone() && m.running.Err() == nil {
			card.Units = append(card.Units, u.describe())
		}
	}
	return card
}

// reconcile starts and stops units to match the member's share, and takes the calls that are meant for it.
func (m *Member) reconcile(ctx context.Context, term *state.Term, view state.View, work *sync.WaitGroup) {
	o, holders := m.offer.Load(), spread(view)
	if !slices.ContainsFunc(view.Cards, func(c state.Card) bool { return c.ID == term.ID && c.Routing == o.routing }) {
		return // the view is from before the member's latest config
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	unwanted := maps.Clone(m.holdings)
	for _, u := range o.units {
		_, finished := m.finished[u.Name]
		if wanted := m.alone() && (m.Idle || !finished) || holders[u.Name] == term.ID; !wanted {
			continue
		}
		if h := m.holdings[u.Name]; h == nil {
			h = newHolding(ctx, m, term, u)
			m.holdings[u.Name] = h
			work.Go(h.run)
		} else if h.become(u) {
			delete(unwanted, u.Name)
		}
	}
	for _, h := range unwanted {
		h.stop()
	}
	for _, call := range view.Calls {
		answer := m.Answer
		if call.To != term.ID {
			answer = m.holdings[call.To].answerer()
		}
		if answer != nil {
			go term.Answer(term.Life(), call, answer) //nolint:errcheck // the caller finds out by itself
		}
	}
}

// finish notes the outcome of a unit for a member that is alone.
func (m *Member) finish(unit string, outcome error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.finished[unit] = outcome; len(m.finished) == len(m.offer.Load().units) {
		var all error
		for _, name := range slices.Sorted(maps.Keys(m.finished)) {
			all = errors.Join(all, m.finished[name])
		}
		m.conclude(all)
	}
}
