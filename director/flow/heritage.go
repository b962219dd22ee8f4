package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// heritage is a sample of what a container held before a namespace was first copied to it. After a lost state the
// source has most of it. If it has next to none, the container is also another config's or another tool's.
type heritage struct {
	Sample []record.Address `json:"sample,omitempty"`
}

// glance returns some addresses in a container, and reports no documents only if it is known to be empty.
// It must not hold up a target's queue for long.
func (o *outlet) glance(ctx context.Context, container string) (sample []record.Address, mayHold bool) {
	const sampleSize = 40
	patience := 3 * checkInterval
	if o.target.Queued() {
		patience = checkInterval
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := o.supervisor.Scan(ctx, container, func(page []record.Record) error {
		page = slices.DeleteFunc(page, func(r record.Record) bool { return r.Version < leastSourceVersion })
		for part := range slices.Chunk(page, len(page)/sampleSize+1) {
			sample = append(sample, part[0].Address)
		}
		return errors.New("one page is enough")
	})
	return sample, err != nil
}

// isAnothers reports whether a container was found full of documents that the source does not know.
func (a *audit) isAnothers(ctx context.Context, container string, namespaces []string) (bool, error) {
	if len(namespaces) > 1 || a.link.Target.Options.Exclusive { // of several namespaces, each has found the others' documents
		return false, nil
	}
	if _, fed := a.feeds[feed{namespace: namespaces[0], container: container}]; !fed && a.stranger {
		return !a.forced, nil // no write has come to take a sample
	}
	key := state.Feeds.Key(a.input.Name, a.link.Target.Name, namespaces[0], container)
	var found heritage
	if _, err := state.GetJSON(ctx, a.store, key, &found); err != nil || found.Sample == nil {
		return false, err
	}
	sampled := len(found.Sample)
	unknown, err := unmarked(ctx, a.sheet, inSource, found.Sample, func(at *record.Address) fingerprint {
		return a.printOfListed(&record.Record{Address: *at})
	})
	a.settled = append(a.settled, state.JSON(key, heritage{}))
	return !a.forced && 10*len(unknown) > 9*sampled, err
}
