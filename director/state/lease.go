package state

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Lease is the sole right to some names, and the store as their holder may use it. Each write is a transaction that
// also changes the names' documents, so none gets through once another has taken one of them.
type Lease struct {
	*Term
	unit   string
	ticket ticket
	void   func()

	// mu lets one write at a time use the session.
	mu      sync.Mutex
	session *mongo.Session
	held    []string
}

type leaseDocument struct {
	ID     string `bson:"_id"`
	Kind   string `bson:"kind"`
	Unit   string `bson:"unit"`
	Ticket ticket `bson:",inline"`
	// Session is the one in which the holder writes.
	Session bson.Raw `bson:"session"`
}

// Lease returns a lease for a unit of work, which holds no name yet.
func (t *Term) Lease(unit string) (*Lease, error) {
	session, err := t.store.client.StartSession()
	if err != nil {
		return nil, err
	}
	l := &Lease{Term: t, unit: unit, session: session}
	l.ticket, l.void = t.issue()
	return l, nil
}

// Take adds names to the lease, and reports whether it has them all. Those that it got stay its own.
func (l *Lease) Take(ctx context.Context, names ...string) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := l.within(ctx)
	defer cancel()
	for _, name := range names {
		id := leaseKind + " " + name
		if slices.Contains(l.held, id) {
			continue
		}
		var taken bool
		if err := insist(ctx, func(ctx context.Context) (err error) {
			taken, err = l.take(ctx, id)
			return err
		}); err != nil || !taken {
			return false, err
		}
		l.held = append(l.held, id)
	}
	return true, nil
}

func (l *Lease) take(ctx context.Context, id string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, l.length/2)
	defer cancel()
	roster, ours := l.store.roster, leaseDocument{id, leaseKind, l.unit, l.ticket, l.session.ID()}
	var theirs leaseDocument
	switch err := roster.FindOne(ctx, bson.M{"_id": id}).Decode(&theirs); {
	case errors.Is(err, mongo.ErrNoDocuments):
		if _, err = roster.InsertOne(ctx, ours); mongo.IsDuplicateKeyError(err) {
			return false, nil
		}
		return err == nil, err
	case err != nil:
		return false, err
	case theirs.Ticket != l.ticket: // otherwise an earlier attempt has got through
		if held, err := l.store.counts(ctx, theirs.Ticket); held || err != nil {
			return false, err
		}
		// A holder that died within a transaction has the document locked, until the server gives up after a minute.
		_ = l.store.client.Database("admin").RunCommand(ctx, bson.D{{Key: "killSessions", Value: bson.A{theirs.Session}}}).Err()
	}
	result, err := roster.ReplaceOne(ctx, theirs.Ticket.on(id), ours)
	return err == nil && result.MatchedCount == 1, err
}

// Get implements Store.
func (l *Lease) Get(ctx context.Context, keys [][]byte, found func(int, []byte)) error {
	ctx, cancel := l.within(ctx)
	defer cancel()
	return l.store.Get(ctx, keys, found)
}

// Scan implements Store.
func (l *Lease) Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error {
	ctx, cancel := l.within(ctx)
	defer cancel()
	return l.store.Scan(ctx, prefix, from, visit)
}

// Apply implements Store.
func (l *Lease) Apply(ctx context.Context, changes Changes) error {
	return l.write(ctx, changes, l.fence)
}

// Swap implements Store.
func (l *Lease) Swap(ctx context.Context, old []byte, change Change) (bool, error) {
	return swapped(l.write(ctx, Changes{change}, func(ctx context.Context) error {
		if err := l.fence(ctx); err != nil {
			return err
		}
		return l.store.expect(change.Key, old)(ctx)
	}))
}

// write, once begun, ends only with its outcome or with the term. Otherwise it could take effect after its caller
// had been told that it failed, and had read the store again.
func (l *Lease) write(ctx context.Context, changes Changes, guard func(context.Context) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil || !l.Live() {
		return ErrFenced
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := l.store.transact(l.life, l.session, changes, guard)
	if errors.Is(err, errUndecided) {
		l.lapse(ErrFenced)
	}
	return err
}

func (l *Lease) fence(ctx context.Context) error {
	result, err := l.store.roster.UpdateMany(ctx, l.ticket.on(bson.M{"$in": l.held}), bson.M{"$inc": bson.M{"writes": int64(1)}})
	if err == nil && result.MatchedCount != int64(len(l.held)) {
		l.lapse(ErrFenced)
		return ErrFenced
	}
	return err
}

// Close frees the names. If it fails, the term's next renewal does.
func (l *Lease) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(l.life, l.Interval())
	defer cancel()
	l.session.EndSession(ctx)
	l.held = nil
	l.void()
	_, err := l.store.roster.DeleteMany(ctx, l.ticket)
	return err
}
