package cluster

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/state"
)

// importName is held to replace the state. Every member takes it once before it works, so none starts meanwhile.
const importName = "import"

var errRunning = errors.New("directors are running with this state, or were until a few seconds ago; stop them all, and try again")

// Restore replaces the whole state of a stopped cluster by an export, or by nothing if that is nil. It counts the entries.
func Restore(ctx context.Context, store *state.Mongo, export io.Reader) (entries int, err error) {
	const lease = 20 * time.Second
	var card state.Card
	card.Host, _ = os.Hostname()
	term, err := store.Join(ctx, card, lease)
	if err != nil {
		return 0, err
	}
	defer term.Leave()
	go renew(term, func() state.Card { return card }, nil) // ends with the term
	err = borrow(ctx, flow.Options{}, term, []string{importName}, func(o flow.Options) error {
		if view, err := store.Look(ctx); err != nil {
			return err
		} else if len(view.Cards) > 1 {
			return errRunning
		}
		if entries, err = state.Stage(ctx, o.Store, export); err != nil {
			return err
		}
		return state.Commit(ctx, o.Store)
	})
	return entries, err
}

// awaitImport waits for an import that is under way, and completes one that was cut short.
func awaitImport(ctx context.Context, term *state.Term) error {
	return borrow(ctx, flow.Options{}, term, []string{importName}, func(o flow.Options) error { return state.FinishImport(ctx, o.Store) })
}
