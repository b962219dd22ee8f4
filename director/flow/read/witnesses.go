package read

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/plugins/record"
)

// witnesses are told of an input's resends, which can bring a document into a target with no change to it in the source.
type witnesses struct {
	mu  sync.Mutex
	all []*witness
}

type witness struct {
	target string
	tell   func(context.Context, []record.Record) error
}

// WatchResends shows tell what resends are about to write to a target. No call of it outlasts stop.
func (s *Input) WatchResends(target string, tell func(context.Context, []record.Record) error) (stop func()) {
	w, added := &s.witnesses, &witness{target, tell}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.all = append(w.all, added)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.all = slices.DeleteFunc(w.all, func(other *witness) bool { return other == added })
	}
}

// tell must come before the shipment is sent.
func (w *witnesses) tell(ctx context.Context, s *batch.Shipment) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range w.all {
		if one.target == s.Link.Target.Name {
			err = errors.Join(err, one.tell(ctx, s.Records))
		}
	}
	return err
}
