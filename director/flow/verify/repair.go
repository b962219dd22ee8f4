package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/plugins/record"
)

// repair removes the leftovers, and then has each document with a finding sent again. The other order could remove
// a document that a target finds under both its old routing and its new one.
func (a *audit) repair(ctx context.Context) error {
	if a.documents == 0 && a.report.Extra > 0 {
		a.report.Note("%v", copies.ErrEmptySource)
	} else if _, err := a.removeLeftovers(ctx); err != nil {
		return err
	}
	return a.standing(ctx, min(lookupPage, a.pace.Burst()), func(standing, pending []finding) error {
		// A change to such a document would leave its old address as unknown as it is.
		documents := documentsOf(append(standing, slices.DeleteFunc(pending, func(f finding) bool { return f.Kind != unremembered })...))
		if documents == nil {
			return nil
		}
		return errors.Join(a.pace.WaitN(ctx, len(documents)), a.resendPatiently(ctx, read.Resend{Documents: documents, Only: []string{a.link.Target.Name}, Overrides: true}))
	})
}

// resendPatiently gets a resend over the start of a new read.
func (a *audit) resendPatiently(ctx context.Context, r read.Resend) error {
	return persist(ctx, func() error { return a.Resend(ctx, r) })
}

func isLeftover(f finding) bool { return f.Kind == extra && f.Source == nil }

// removeLeftovers holds up the input while it makes sure that no change has brought their documents back. A change
// after that is written after the removal.
func (a *audit) removeLeftovers(ctx context.Context) (removed int64, err error) {
	const page = 10 * lookupPage // each costs a read of the source's changes
	err = a.standing(ctx, page, func(standing, _ []finding) error {
		if standing = slices.DeleteFunc(standing, func(f finding) bool { return !isLeftover(f) }); len(standing) == 0 {
			return nil
		}
		if err := a.catchUp(ctx, &a.since, a.round); err != nil { // so that little is left to read while the input waits
			return err
		}
		var due []finding
		var producing sync.Mutex // a resend outlives a caller that gives up, and the worksheet does not
		err := a.resendPatiently(ctx, read.Resend{Produce: func(life context.Context) (batches []*batch.Batch, err error) {
			producing.Lock()
			defer producing.Unlock()
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if now := a.Plan().LinkTo(a.link.Target.Name); now.Logic != a.link.Logic {
				return nil, host.Fatal(fmt.Sprintf("the pipelines of target %s were edited meanwhile", now.Target.Name))
			}
			if err = a.catchUp(ctx, &a.since, a.round); err == nil {
				due, _, err = a.sift(ctx, standing)
			}
			return a.removals(life, due), err
		}})
		producing.Lock()
		defer producing.Unlock()
		removed += int64(len(due))
		return err
	})
	return removed, err
}

// removals returns a batch of deletes for the leftovers that were listed, and one of decisions for the remembered.
func (a *audit) removals(life context.Context, leftovers []finding) []*batch.Batch {
	listed, forgotten := batch.NewProcessed(life, a.Config.Name, a.link, nil), batch.NewProcessed(life, a.Config.Name, a.link, nil)
	for _, f := range leftovers {
		if s := listed.Shipments[0]; f.Places == nil {
			s.Records = append(s.Records, f.removal())
			continue
		}
		s := forgotten.Shipments[0]
		s.Keys, s.Decisions = append(s.Keys, f.Places), append(s.Decisions, batch.Decision{Origin: int32(len(forgotten.Records))})
		forgotten.Records = append(forgotten.Records, record.Record{Op: record.Delete, Namespace: f.Namespace, Extra: &record.Extra{Overrides: true}})
	}
	return []*batch.Batch{listed, forgotten}
}
