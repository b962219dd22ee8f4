package verify

import (
	"context"

	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// isForeign reports whether a container was found full of documents that the source does not know.
func (a *audit) isForeign(ctx context.Context, container string, namespaces []string) (bool, error) {
	if len(namespaces) > 1 || a.link.Target.Options.Exclusive { // of several namespaces, each has found the others' documents
		return false, nil
	}
	if _, fed := a.feeds[copies.Feed{Namespace: namespaces[0], Container: container}]; !fed && a.stranger {
		return !a.forced, nil // no write has come to take a sample
	}
	key := state.Feeds.Key(a.Config.Name, a.link.Target.Name, namespaces[0], container)
	var found copies.PriorSample
	if _, err := state.GetJSON(ctx, a.Store, key, &found); err != nil || found.Sample == nil {
		return false, err
	}
	sampled := len(found.Sample)
	unknown, err := unmarked(ctx, a.sheet, inSource, found.Sample, func(at *record.Address) fingerprint {
		return a.printOfListed(&record.Record{Address: *at})
	})
	a.settled = append(a.settled, state.JSON(key, copies.PriorSample{}))
	return !a.forced && 10*len(unknown) > 9*sampled, err
}
