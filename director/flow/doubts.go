package flow

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// slowestWrite is how long a busy target may take over a write whose sender has gone. A document in doubt is sent at
// once, and again after that.
const slowestWrite = 30 * time.Second

// doubt is a write that was under way when its engine lost the lease, so that it may have arrived after later ones.
// The member that made it leaves it in the store, and the one that has the work now sends its document again.
type doubt struct {
	origin
	Target string
	// Place is where it has put a document, and is empty for a delete.
	Place []byte
	// Processed says that the key is that of a pipeline's result.
	Processed bool
	// Due is when to send the document, if not at once.
	Due time.Time `json:",omitzero"`
	// Entry is its own key in the store.
	Entry []byte `json:"-"`
}

type doubts struct {
	mu      sync.Mutex
	changes state.Changes
}

// doubt notes the records of a write whose outcome is not known, or has come too late.
func (l *lane) doubt(slots []slot) {
	t := l.target
	if l.part == nil || !t.Mirrors() {
		return
	}
	for _, s := range slots {
		r, b, source := s.record(), s.shipment.batch, s.shipment.source(int(s.index))
		// A late delete is refused by its version. One that follows from a scan may lack the source's key, too.
		if r.Op == record.Append || len(source.Key) == 0 || !r.Op.HasBody() && t.Traits.Versioned {
			continue
		}
		d := doubt{origin: origin{Input: b.input, Namespace: source.Namespace, Key: source.Key}, Target: t.Name, Processed: b.lacksOriginals()}
		if r.Op.HasBody() {
			d.Place = (&place{Address: r.Address, key: r.Key}).appendTo(nil)
		}
		l.part.noteLateWrite(d)
	}
}

// Dispel reads and sends again some of the documents that earlier holders of the engine's work have left in doubt.
// It returns how many doubts it has dealt with.
func (e *Engine) Dispel(ctx context.Context) (int, error) {
	const page = 1000
	for name, s := range e.running.Load().sources {
		if !s.input.Traits.Changes || s.currentPlan().input.DryRun() {
			continue
		}
		var found []doubt
		err := e.store.Scan(ctx, state.Doubts.Key(name), nil, func(key, value []byte) bool {
			d := doubt{Entry: bytes.Clone(key)}
			if _ = json.Unmarshal(value, &d); time.Now().After(d.Due) && (len(found) == 0 || d.Target == found[0].Target) { // a damaged one has no target
				found = append(found, d)
			}
			return len(found) < page
		})
		if err != nil {
			return 0, err
		}
		if found != nil {
			return len(found), e.dispel(ctx, s, found)
		}
	}
	return 0, nil
}

// dispel takes doubts of one target.
func (e *Engine) dispel(ctx context.Context, s *source, found []doubt) error {
	name, p := s.input.Name, s.currentPlan()
	r := resend{only: []string{found[0].Target}}
	for _, d := range found {
		r.changes.Remove(d.Entry)
	}
	l := p.linkTo(found[0].Target)
	if l == nil {
		return e.store.Apply(ctx, r.changes)
	}
	found = slices.DeleteFunc(found, func(d doubt) bool {
		return !s.input.Traits.LooksUp || !s.input.Watches(d.Namespace) || d.Processed && l.Splits()
	})
	if unknown := len(r.changes) - len(found); unknown > 0 {
		s.log.Warn("writes of a member that had lost its lease may have arrived late, and their documents cannot be read again; run director verify --repair",
			"target", l.Target.Name, "writes", unknown)
	}
	if len(found) == 0 {
		return e.store.Apply(ctx, r.changes)
	}
	if l.Remembers && !l.Presumes {
		if err := e.rememberStrays(ctx, name, found); err != nil {
			return err
		}
		if s = e.running.Load().sources[name]; s == nil {
			return errInterrupted
		}
	}
	for _, d := range found {
		r.documents = append(r.documents, record.Record{Namespace: d.Namespace, Key: d.Key})
	}
	s.log.Info("writes of a member that had lost its lease may have arrived late, so their documents are sent again", "target", l.Target.Name, "writes", len(found))
	return s.resend(ctx, r)
}

// rememberStrays adds the places of late writes to their documents' addresses, which may have moved on, so that
// sending the documents again removes them.
func (e *Engine) rememberStrays(ctx context.Context, input string, found []doubt) error {
	e.changing.Lock()
	defer e.changing.Unlock()
	defer e.pause(ctx, input)()
	strays := map[string][]byte{}
	for _, d := range found {
		key := string(placesKey(input, d.Target, d.Namespace, d.Key))
		strays[key] = append(strays[key], d.Place...)
	}
	var keys [][]byte
	var changes state.Changes
	for key, places := range strays {
		keys = append(keys, []byte(key))
		changes.Set([]byte(key), places)
	}
	if err := e.store.Get(ctx, keys, func(i int, value []byte) { changes[i].Value = slices.Concat(value, changes[i].Value) }); err != nil {
		return err
	}
	return e.store.Apply(ctx, changes)
}

// noteLateWrite keeps one until the scope is closed.
func (p *part) noteLateWrite(d doubt) {
	p.doubts.mu.Lock()
	defer p.doubts.mu.Unlock()
	for _, d.Due = range []time.Time{{}, time.Now().Add(slowestWrite)} {
		p.doubts.changes = append(p.doubts.changes, state.JSON(state.Doubts.Key(d.Input, rand.Text()), d))
	}
}
