package copies

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// Prunings notes which of an input's targets held documents before a copy, so that they are pruned after it. Each note
// is in the store before the copy's first write, and stays until the pruning is done.
type Prunings struct {
	store state.Store
	input string

	editing sync.Mutex
	// Due says that no copy is under way, and that the prunings have not been looked at since.
	Due     atomic.Bool
	Changed task.Signal
}

// Pruning is the note on one target.
type Pruning struct {
	Copying bool `json:"copying,omitempty"`
	// Owed counts the reasons to prune, so that one that comes during a pruning is not lost.
	Owed int `json:"owed,omitempty"`
	// Forced says that the user has asked for the copy, and Namespaces, if set, for that of only those.
	Forced     bool     `json:"forced,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
	// Stranger says that nothing shows the target's documents to be from this source.
	Stranger bool `json:"stranger,omitempty"`
	// Refusal is why the input has stopped. It holds until a copy is forced.
	Refusal string `json:"refusal,omitempty"`
}

// NewPrunings returns those of an input.
func NewPrunings(store state.Store, input string) *Prunings {
	return &Prunings{store: store, input: input}
}

// Load returns them by target.
func (p *Prunings) Load(ctx context.Context) (map[string]Pruning, error) {
	byTarget := map[string]Pruning{}
	_, err := state.GetJSON(ctx, p.store, state.Debts.Key(p.input), &byTarget)
	return byTarget, err
}

// Edit stores what change makes of the prunings, together with more.
func (p *Prunings) Edit(ctx context.Context, change func(byTarget map[string]Pruning), more ...state.Change) error {
	p.editing.Lock()
	defer p.editing.Unlock()
	before, err := p.Load(ctx)
	if err != nil {
		return err
	}
	after := maps.Clone(before)
	change(after)
	if maps.DeleteFunc(after, func(_ string, one Pruning) bool { return !one.Copying && one.Owed == 0 }); !reflect.DeepEqual(before, after) {
		more = append(more, state.JSON(state.Debts.Key(p.input), after))
	}
	return p.store.Apply(ctx, more)
}

// NamespacesOf returns those that have fed a target.
func (p *Prunings) NamespacesOf(ctx context.Context, target string) (namespaces []string, err error) {
	prefix := state.Feeds.Key(p.input, target)
	err = p.store.Scan(ctx, prefix, nil, func(key, _ []byte) bool {
		namespace, _, _ := bytes.Cut(key[len(prefix):], []byte{0})
		namespaces = append(namespaces, string(namespace))
		return true
	})
	return slices.Compact(namespaces), err
}

// Merge returns the pruning for a new copy, with what is left of an earlier one.
func (p Pruning) Merge(next Pruning) Pruning {
	if p.Owed > 0 && (p.Namespaces == nil || !next.Forced) || next.Namespaces == nil {
		next.Namespaces = nil
	} else {
		next.Namespaces = sorted.Union(p.Namespaces, next.Namespaces)
	}
	if next.Owed, next.Stranger = next.Owed+p.Owed, next.Stranger || p.Stranger; !next.Forced {
		next.Refusal = p.Refusal
	}
	return next
}

// FinishCopy is called when a round is done and all of it is stored.
func (p *Prunings) FinishCopy(ctx context.Context) error {
	defer p.Changed.Notify()
	defer p.Due.Store(true)
	return p.Edit(ctx, func(byTarget map[string]Pruning) {
		for name, one := range byTarget {
			one.Copying = false
			byTarget[name] = one
		}
	})
}

// Feed is a container that a namespace writes to.
type Feed struct{ Namespace, Container string }

// PriorSample is a sample of what a container held before a namespace was first copied to it. After a lost state the
// source has most of it. If it has next to none, the container is also another config's or another tool's.
type PriorSample struct {
	Sample []record.Address `json:"sample,omitempty"`
}

// Refusal is a reason not to believe that documents have gone from their source.
type Refusal string

func (r Refusal) Error() string {
	return string(r) + ", so nothing was removed; check the input's settings, or run director resync if they are to go"
}

// Is makes it a fatal error.
func (r Refusal) Is(other error) bool { return other == host.ErrFatal }

// ErrEmptySource refuses to empty a target, which is more often a wrong setting than a wish.
const ErrEmptySource Refusal = "the source is empty and the target is not"
