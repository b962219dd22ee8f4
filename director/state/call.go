package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	// pickUpLimit is how long a call waits to be taken. It outlasts a takeover.
	pickUpLimit = 30 * time.Second
	// answerInterval spaces a caller's looks for its answer.
	answerInterval = 100 * time.Millisecond
)

// Call is a command on its way through the store, so that it needs no route to the member that carries it out.
type Call struct {
	ID bson.ObjectID `bson:"id"`
	// To is a member's id, or the name of a unit.
	To      string `bson:"to"`
	Request []byte `bson:"request"`
}

type callDocument struct {
	// Taker is empty until a member has taken the call.
	Taker ticket `bson:",inline"`
	Call  Call   `bson:"call"`
	Reply []byte `bson:"reply"`
}

// Ask sends a request, and waits for its reply for as long as the member that has taken it works on it.
func (m *Mongo) Ask(ctx context.Context, to string, request []byte) ([]byte, error) {
	call := Call{bson.NewObjectID(), to, request}
	filter := bson.M{"_id": call.ID}
	// A call whose caller has gone is cleared away when its time is over.
	prolong := bson.A{bson.M{"$set": bson.M{"kind": callKind, "call": bson.M{"$literal": call}, "until": bson.M{"$add": bson.A{"$$NOW", outageLimit.Milliseconds()}}}}}
	defer m.roster.DeleteOne(ctx, filter) //nolint:errcheck // see above
	// A reply is stored before its ticket is voided, so the call is read once more after that has been seen.
	for began, first, abandoned := time.Now(), true, false; ; first = false {
		var now callDocument
		lost := abandoned
		err := insist(ctx, func(ctx context.Context) error {
			err := m.roster.FindOneAndUpdate(ctx, filter, prolong, options.FindOneAndUpdate().SetUpsert(first).SetReturnDocument(options.After)).Decode(&now)
			if errors.Is(err, mongo.ErrNoDocuments) {
				lost, err = true, nil
			} else if err == nil && now.Reply == nil && now.Taker.Member != "" {
				var working bool
				working, err = m.counts(ctx, now.Taker)
				abandoned = !working
			}
			return err
		})
		switch {
		case err != nil || now.Reply != nil:
			return now.Reply, err
		case lost:
			return nil, fmt.Errorf("the director that was asked about %s has left before it answered; try again", to)
		case now.Taker.Member == "" && time.Since(began) > pickUpLimit:
			return nil, fmt.Errorf("no director answers for %s; see director status, and try again", to)
		}
		if err := wait.For(ctx, max(answerInterval, min(time.Since(began)/10, time.Second))); err != nil {
			return nil, err
		}
	}
}

// Answer takes a call, unless another member has, and stores what serve makes of its request.
func (t *Term) Answer(ctx context.Context, call Call, serve func(request []byte) []byte) error {
	ours, void := t.issue()
	defer void()
	var taken callDocument
	roster, free := t.store.roster, bson.M{"$or": bson.A{bson.M{"_id": call.ID, "member": nil}, ours.on(call.ID)}}
	err := insist(ctx, func(ctx context.Context) error {
		if err := roster.FindOneAndUpdate(ctx, free, bson.M{"$set": ours}).Decode(&taken); !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		return nil
	})
	if err != nil || taken.Call.ID.IsZero() {
		return err
	}
	reply := serve(taken.Call.Request)
	return insist(ctx, func(ctx context.Context) error {
		_, err := roster.UpdateOne(ctx, ours.on(call.ID), bson.M{"$set": bson.M{"reply": reply}})
		return err
	})
}
