package flow

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/plugins/wait"
)

// A change to a joined document does not name the documents that it makes stale. So where there are joins, a finding
// stands only if the same is expected of it before and after the flow has had the time to carry such a change.

// awaitJoins gives the flow that time, and reports whether it was enough: first for the change to reach the backlog,
// and then for the round under way and the next.
func (a *audit) awaitJoins(ctx context.Context) (settled bool, err error) {
	const least, most = time.Second, time.Minute
	rounds, arrived := uint64(0), false
	for began := time.Now(); time.Since(began) < most && err == nil; err = wait.For(ctx, storeInterval) {
		if !arrived {
			rounds, arrived = a.joinRounds.Load(), (time.Since(began)-least).Seconds() > a.flight.lag(time.Now())
		}
		if arrived && (a.health.meter.backlog.Load() == 0 || a.joinRounds.Load() >= rounds+2) {
			return true, nil
		}
	}
	return false, err
}

// expectation is a hash of what a suspect should have in the fields that differ.
func (s *suspect) expectation() (hash uint64) {
	if len(s.fields) > 0 {
		body := jsonOf(s.wanted)
		for _, field := range s.fields {
			hash += xxh3.HashStringSeed(body.Get(field).Raw, xxh3.HashString(field))
		}
	}
	return hash
}

// printOfExpectation stands for a finding as it was in a round.
func (a *audit) printOfExpectation(f *finding, round byte) fingerprint {
	address := a.printOfFinding(f)
	return xxh3.Hash128(binary.BigEndian.AppendUint64(append(append(address[:], round), f.Kind...), f.Expected)).Bytes()
}

// moving returns the test of whether a finding, by its index, may be explained by a join.
func (a *audit) moving(ctx context.Context, page []finding) (func(i int) bool, error) {
	sent, err1 := marks(ctx, a.sheet, resent, page, a.printOfFinding)
	before, err2 := marks(ctx, a.sheet, expected, page, func(f *finding) fingerprint { return a.printOfExpectation(f, a.round-1) })
	return func(i int) bool {
		if page[i].Source == nil {
			return sent[i] >= 0
		}
		return a.joins && before[i] < 0
	}, errors.Join(err1, err2)
}

// settleJoins must come before the findings of the last round are looked at again.
func (a *audit) settleJoins(ctx context.Context) error {
	d, err := openDependencies(ctx, a.source)
	if a.joins = d != nil && len(d.topics) > 0 && a.isFollowing(); err != nil || !a.joins {
		return err
	}
	if settled, err := a.awaitJoins(ctx); !settled {
		a.report.note("input %s is behind with its joins, so what differs counts as pending; verify again later", a.input.Name)
		return err
	}
	return a.sheet.findings(ctx, a.round-1, lookupPage, func(page []finding) error {
		prints := make([]fingerprint, len(page))
		for i := range page {
			prints[i] = a.printOfExpectation(&page[i], a.round-1)
		}
		return a.sheet.mark(ctx, expected, 0, prints)
	})
}

// witnesses are the audits of an input that are under way. They must hear of its resends, which can bring a document
// into a target with no change to it in the source.
type witnesses struct {
	mu     sync.Mutex
	audits []*audit
}

func (w *witnesses) add(a *audit) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.audits = append(w.audits, a)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.audits = slices.DeleteFunc(w.audits, func(other *audit) bool { return other == a })
	}
}

// tell must come before the shipment is sent.
func (w *witnesses) tell(ctx context.Context, s *shipment) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.audits {
		if a.link.Target.Name == s.link.Target.Name {
			err = errors.Join(err, a.sheet.mark(ctx, resent, 0, a.appendPrints(nil, s.records)))
		}
	}
	return err
}
