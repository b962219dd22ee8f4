package verify

import (
	"cmp"
	"context"
	"fmt"

	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/read"
)

// Prune removes from a target what an input's source no longer holds, unless that is not to be believed.
func Prune(ctx context.Context, s *read.Input, target string, d copies.Pruning) error {
	return withAudit(ctx, s, target, Request{}, func(a *audit) error {
		if err := a.prune(ctx, d); err != nil {
			return err
		}
		return a.Store.Apply(ctx, a.settled)
	})
}

func (a *audit) prune(ctx context.Context, d copies.Pruning) error {
	a.prunes, a.namespaces, a.forced, a.stranger = true, d.Namespaces, d.Forced, d.Stranger
	if err := a.survey(ctx); err != nil {
		return err
	}
	if none, err := a.sheet.hasNoFindings(ctx, a.round); err != nil || none {
		return err
	}
	if err := a.catchUp(ctx, &a.since, a.round); err != nil {
		return err
	}
	left, err := a.remaining(ctx)
	// Deletes or a drop that are still on their way are no reason to stop the input.
	if err == nil && a.refusalAbout(left.Extra) != nil && a.link.Target.Traits.Compares {
		if err = a.recheck(ctx); err == nil {
			left, err = a.remaining(ctx)
		}
	}
	for _, note := range a.report.Notes {
		a.Log.Info(note, "target", a.link.Target.Name)
	}
	if err = cmp.Or(err, a.refusalAbout(left.Extra)); err != nil || left.Extra == 0 {
		return err
	}
	removed, err := a.removeLeftovers(ctx)
	if err == nil {
		a.Log.Info("documents that have gone from the source were removed", "target", a.link.Target.Name, "removed", removed)
	}
	return err
}

func (a *audit) refusalAbout(leftovers int64) error {
	// A few may well outnumber those of a small source.
	const few = 100
	switch {
	case leftovers == 0 || a.forced:
	case a.documents == 0:
		return copies.ErrEmptySource
	case a.stranger && leftovers > max(a.addresses, few):
		return copies.Refusal(fmt.Sprintf("the source has %d documents and the target %d others, as if it were another source's", a.addresses, leftovers))
	case a.foreignContainers != nil:
		return copies.Refusal(a.foreignContainers[0] + " was full of documents that the source does not have, as if another config or tool wrote there too " +
			`(if so, give every config its own index, or ids with a start of its own, as in id: "eu:{$key}")`)
	}
	return nil
}
