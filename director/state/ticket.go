package state

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// ticket marks a document of the roster, a lease or a call, as a member's. A request that was given up can arrive at
// any later time, and one that would undo it can be lost. So a mark counts only while its term's renewals vouch for it.
type ticket struct {
	Member string `bson:"member"`
	Serial int64  `bson:"serial"`
}

// tickets is what a renewal says of a term's tickets. An earlier one that arrives late voids none that is in use.
type tickets struct {
	Issued int64   `bson:"issued"`
	InUse  []int64 `bson:"in_use"`
}

func (t tickets) vouchFor(serial int64) bool {
	return serial > t.Issued || slices.Contains(t.InUse, serial)
}

// issue returns a ticket that counts until void is called.
func (t *Term) issue() (_ ticket, void func()) {
	t.issuing.Lock()
	defer t.issuing.Unlock()
	serial := t.tickets.Issued + 1
	t.tickets = tickets{serial, append(t.tickets.InUse, serial)}
	return ticket{t.ID, serial}, func() {
		t.issuing.Lock()
		defer t.issuing.Unlock()
		t.tickets.InUse = slices.DeleteFunc(t.tickets.InUse, func(other int64) bool { return other == serial })
	}
}

func (t *Term) issued() tickets {
	t.issuing.Lock()
	defer t.issuing.Unlock()
	return tickets{t.tickets.Issued, slices.Clone(t.tickets.InUse)}
}

// on returns the filter for a document that bears the ticket. The id may be a condition.
func (t ticket) on(id any) bson.M { return bson.M{"_id": id, "member": t.Member, "serial": t.Serial} }

// counts reports whether a ticket's term is still running by the store's clock, and has not voided it.
func (m *Mongo) counts(ctx context.Context, t ticket) (bool, error) {
	var term struct{ Tickets tickets }
	running := bson.M{"_id": t.Member, "$expr": bson.M{"$not": bson.A{isOver()}}}
	err := m.roster.FindOne(ctx, running, options.FindOne().SetProjection(bson.M{"tickets": 1})).Decode(&term)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return false, nil
	}
	return err == nil && term.Tickets.vouchFor(t.Serial), err
}
