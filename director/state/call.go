package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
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
	// Member has taken the call.
	Member string `bson:"member"`
	Call   Call   `bson:"call"`
	Reply  []byte `bson:"reply"`
}

// Ask sends a request, and waits for its reply for as long as the member that has taken it lives.
func (m *Mongo) Ask(ctx context.Context, to string, request []byte) ([]byte, error) {
	call := Call{bson.NewObjectID(), to, request}
	filter := bson.M{"_id": call.ID}
	// A call whose caller has gone is cleared away when its time is over.
	prolong := bson.A{bson.M{"$set": bson.M{"kind": callKind, "call": bson.M{"$literal": call}, "until": bson.M{"$add": bson.A{"$$NOW", outageLimit.Milliseconds()}}}}}
	defer m.roster.DeleteOne(ctx, filter) //nolint:errcheck // see above
	for began, first := time.Now(), true; ; first = false {
		var now callDocument
		live, lost := false, false
		err := insist(ctx, func() error {
			err := m.roster.FindOneAndUpdate(ctx, filter, prolong, options.FindOneAndUpdate().SetUpsert(first).SetReturnDocument(options.After)).Decode(&now)
			if lost = errors.Is(err, mongo.ErrNoDocuments); lost {
				return nil
			}
			if err == nil && now.Reply == nil && now.Member != "" {
				if _, err = m.Look(ctx); err == nil {
					live, err = m.isMember(ctx, now.Member)
				}
			}
			return err
		})
		switch {
		case err != nil || now.Reply != nil:
			return now.Reply, err
		case lost || now.Member != "" && !live:
			return nil, fmt.Errorf("the director that was asked about %s has left before it answered; try again", to)
		case now.Member == "" && time.Since(began) > pickUpLimit:
			return nil, fmt.Errorf("no director answers for %s; see director status, and try again", to)
		}
		select {
		case <-time.After(max(answerInterval, min(time.Since(began)/10, time.Second))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Answer takes a call, unless another member has, and stores what serve makes of its request.
func (t *Term) Answer(ctx context.Context, call Call, serve func(request []byte) []byte) error {
	var taken callDocument
	roster := t.store.roster
	err := roster.FindOneAndUpdate(ctx, bson.M{"_id": call.ID, "member": nil}, bson.M{"$set": bson.M{"member": t.ID}}).Decode(&taken)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil
	} else if err != nil {
		return err
	}
	reply := serve(taken.Call.Request)
	return insist(ctx, func() error {
		_, err := roster.UpdateOne(ctx, bson.M{"_id": call.ID}, bson.M{"$set": bson.M{"reply": reply}})
		return err
	})
}
