package verify

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"
)

// A change to a joined document does not name the documents that it makes stale. So where there are joins, a finding
// stands only if the same is expected of it before and after the flow has had the time to carry such a change.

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
	var err error
	if a.joins, err = a.FollowsJoins(ctx); err != nil || !a.joins {
		return err
	}
	if settled, err := a.AwaitJoins(ctx); !settled {
		a.report.Note("input %s is behind with its joins, so what differs counts as pending; verify again later", a.Config.Name)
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
