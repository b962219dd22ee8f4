package state

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// The kinds of documents in the roster.
const (
	memberKind = "member"
	leaseKind  = "lease"
	callKind   = "call"
)

// renewals is how often a term is renewed within its length, at least. Its holder gives it up one renewal early.
const renewals = 7

// ErrFenced is the error of a member whose term has lapsed, and whose work may be another's by now.
var ErrFenced = errors.New("this director's lease has lapsed")

// Card is what a member tells the others.
type Card struct {
	Member `bson:",inline"`
	// Routing is a digest of all in its config that decides where records go. Units are the work under that config,
	// and are none for a member that takes no share of it.
	Routing string `bson:"routing"`
	Units   []Work `bson:"units"`
	// Report is its status. Look leaves it out.
	Report []byte `bson:"report,omitempty"`
}

// Work describes a unit of work.
type Work struct {
	Name            string
	Inputs, Targets []string
}

// Term is one unbroken membership of a cluster, under which leases are held. Others end it by the store's clock, and
// its holder a little earlier by its own, so no two clocks need agree.
type Term struct {
	ID     string
	store  *Mongo
	length time.Duration

	life     context.Context
	lapse    context.CancelCauseFunc
	deadline atomic.Pointer[time.Time]
	timer    *time.Timer

	issuing sync.Mutex
	tickets tickets
}

// Join begins a term, which lasts for as long as it is renewed.
func (m *Mongo) Join(ctx context.Context, card Card, length time.Duration) (*Term, error) {
	t := &Term{ID: card.Host + "-" + strings.ToLower(rand.Text()[:6]), store: m, length: length}
	t.life, t.lapse = context.WithCancelCause(context.WithoutCancel(ctx))
	t.deadline.Store(new(time.Now().Add(length)))
	t.timer = time.AfterFunc(length, func() { t.lapse(ErrFenced) })
	if err := t.renew(ctx, card, true); err != nil {
		t.timer.Stop()
		return nil, err
	}
	return t, nil
}

// Interval is how often the term should be renewed.
func (t *Term) Interval() time.Duration { return min(t.length/renewals, time.Second) }

// Renew prolongs the term, and replaces its card. Calls come one at a time.
func (t *Term) Renew(ctx context.Context, card Card) error { return t.renew(ctx, card, false) }

func (t *Term) renew(ctx context.Context, card Card, first bool) error {
	ctx, cancel := t.within(ctx)
	defer cancel()
	card.ID = t.ID
	update := bson.A{bson.M{"$set": bson.M{
		"kind":    memberKind,
		"card":    bson.M{"$literal": card},
		"tickets": bson.M{"$literal": t.issued()},
		"until":   bson.M{"$add": bson.A{"$$NOW", t.length.Milliseconds()}},
		"since":   bson.M{"$cond": bson.A{bson.M{"$eq": bson.A{"$card.config", bson.M{"$literal": card.Config}}}, "$since", "$$NOW"}},
	}}}
	return insist(ctx, func(ctx context.Context) error {
		deadline := time.Now().Add(t.length - t.Interval())
		result, err := t.store.roster.UpdateOne(ctx, bson.M{"_id": t.ID}, update, options.UpdateOne().SetUpsert(first))
		if err != nil {
			return err
		}
		if result.MatchedCount+result.UpsertedCount == 0 || !t.Live() {
			t.lapse(ErrFenced)
			return ErrFenced
		}
		t.deadline.Store(&deadline)
		t.timer.Reset(time.Until(deadline))
		return nil
	})
}

// Live reports whether the term still holds. It is right at once after a freeze, before any timer has fired.
func (t *Term) Live() bool {
	// The monotonic clock may stand still while a machine is suspended, so the wall clock is asked too.
	if now, deadline := time.Now(), *t.deadline.Load(); now.After(deadline) || now.Round(0).After(deadline) {
		t.lapse(ErrFenced)
	}
	return t.life.Err() == nil
}

// Life ends when the term does.
func (t *Term) Life() context.Context { return t.life }

// within returns a context that ends with the term too.
func (t *Term) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.life, func() { cancel(ErrFenced) })
	return ctx, func() { stop(); cancel(nil) }
}

// Leave ends the term, and so frees its leases. If the store is away, the term runs out by itself.
func (t *Term) Leave() {
	t.lapse(ErrFenced)
	t.timer.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), t.Interval())
	defer cancel()
	_, _ = t.store.roster.DeleteOne(ctx, bson.M{"_id": t.ID})
}

// View is a cluster at one moment.
type View struct {
	// Cards are those of the live members, in the order of their ids.
	Cards []Card
	// Holders has, by the name of a unit, the live member that runs it or is about to.
	Holders map[string]string
	// Calls are those that nobody has taken.
	Calls []Call
}

// Look returns the cluster as it is now, and clears away the terms and calls that have run out.
func (m *Mongo) Look(ctx context.Context) (View, error) {
	return m.look(ctx, bson.A{"card.report", "call.request", "reply"})
}

// Look is the store's, and is given up in time for a member that waits on a silent connection to ask again.
func (t *Term) Look(ctx context.Context) (View, error) {
	ctx, cancel := context.WithTimeout(ctx, t.length/2)
	defer cancel()
	return t.store.Look(ctx)
}

// Survey is Look with the members' reports.
func (m *Mongo) Survey(ctx context.Context) (View, error) {
	return m.look(ctx, bson.A{"call.request", "reply"})
}

func (m *Mongo) look(ctx context.Context, without bson.A) (View, error) {
	var all []struct {
		Kind, Member, Unit string
		Serial             int64
		Tickets            tickets
		Card               Card
		Call               Call
		Since              time.Time
		Over               bool
	}
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	cursor, err := m.roster.Aggregate(ctx, bson.A{bson.M{"$sort": bson.M{"_id": 1}}, bson.M{"$unset": without}, bson.M{"$set": bson.M{"over": isOver()}}})
	if err == nil {
		err = cursor.All(ctx, &all)
	}
	view, live, stale := View{Holders: map[string]string{}}, map[string]tickets{}, false
	for _, d := range all {
		switch {
		case d.Over:
			stale = true
		case d.Kind == memberKind:
			d.Card.Since, live[d.Card.ID] = d.Since, d.Tickets
			view.Cards = append(view.Cards, d.Card)
		case d.Kind == callKind && d.Member == "":
			view.Calls = append(view.Calls, d.Call)
		}
	}
	for _, d := range all {
		if issued, ok := live[d.Member]; d.Kind == leaseKind && ok && issued.vouchFor(d.Serial) {
			view.Holders[d.Unit] = d.Member
		}
	}
	if stale && err == nil {
		_, err = m.roster.DeleteMany(ctx, bson.M{"$expr": isOver()})
	}
	return view, classify(err)
}

// isOver returns the expression for a document whose time has run out.
func isOver() bson.M {
	return bson.M{"$lt": bson.A{bson.M{"$ifNull": bson.A{"$until", "$$NOW"}}, "$$NOW"}}
}
