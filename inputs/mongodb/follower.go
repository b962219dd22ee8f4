package mongodb

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"
)

// follower reads the change stream, one batch ahead of the sender.
type follower struct {
	*reader
	stream *mongo.ChangeStream
	// polled says that an empty batch is now an answer to a poll, rather than the stream's opening.
	polled bool
	parser parser
	spare  sync.Pool // of *events
	// safe is the last place from which the stream can be resumed with the same versions: not within a transaction.
	safe bookmark
	// last is the place after the latest event.
	last bookmark
}

// events is one batch from the stream.
type events struct {
	list   []event
	arena  arena
	joined joinedChanges
	// bookmark is set if the position moves once these are delivered.
	bookmark *bookmark
}

func (r *reader) openFollower(ctx context.Context, from bookmark) (*follower, error) {
	f := &follower{reader: r, parser: newParser(r.deployment), safe: from}
	return f, f.open(ctx)
}

func (f *follower) open(ctx context.Context) error {
	poll := idlePoll
	if f.start.Once {
		poll = 20 * time.Millisecond
	}
	f.polled = false
	return f.unlessSilent(ctx, func(ctx context.Context) (err error) {
		f.stream, err = f.watch(ctx, f.safe, f.start.WantsChanged, poll)
		return f.explainOpening(err, f.safe)
	})
}

func (f *follower) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if f.stream != nil {
		_ = f.stream.Close(ctx) // the server ends a forgotten cursor by itself
	}
}

// follow returns only when it fails or, for a read that is to end, when the stream and the copy have both caught up.
func (f *follower) follow(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	s, batches := &sender{reader: f.reader, chunk: firstPage}, make(chan *events)
	caughtUp := false
	var unsent sync.WaitGroup
	group.Go(func() error {
		for batch := range batches {
			err := s.sendWithJoined(ctx, batch)
			if unsent.Done(); err != nil {
				return err
			}
			f.spare.Put(batch)
		}
		return nil
	})
	group.Go(func() error {
		defer close(batches)
		for {
			batch, reached, err := f.next(ctx)
			if err != nil {
				return err
			}
			if len(batch.list) > 0 || batch.joined.list != nil || batch.bookmark != nil {
				unsent.Add(1)
				select {
				case batches <- batch:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			if f.reached != nil {
				f.reached.Store(int64(reached))
			}
			if caughtUp = caughtUp || reached > f.now; f.start.Once && caughtUp {
				if unsent.Wait(); f.copier.idle() { // a rename in the last batch would add to the copy
					return nil
				}
			}
		}
	})
	return group.Wait()
}

// next reads one batch. Every event before the time that it returns has been read.
func (f *follower) next(ctx context.Context) (batch *events, reached clusterTime, err error) {
	if batch, _ = f.spare.Get().(*events); batch == nil {
		batch = new(events)
	}
	*batch = events{list: batch.list[:0], arena: batch.arena.emptied()}
	var last event
	err = f.unlessSilent(ctx, func(ctx context.Context) error {
		for f.stream.TryNext(ctx) {
			whole, err := f.whole(ctx)
			if err != nil {
				return err
			}
			f.joins.note(whole, batch)
			if last = f.parser.parse(batch.arena.keep(whole), batch); last.inTransaction && last.time != f.last.Time && f.last.Time > f.safe.Time {
				batch.bookmark = new(f.last)
			}
			f.last = bookmark{last.token, last.time}
			if f.stream.RemainingBatchLength() == 0 {
				break
			}
		}
		return f.stream.Err()
	})
	if err != nil {
		return nil, 0, err
	}
	f.last.Token = bytes.Clone(f.last.Token)
	empty, token := last.token == nil, f.stream.ResumeToken()
	reached = max(timeOfToken(token), last.time)
	if !last.inTransaction || reached > last.time {
		batch.bookmark = &bookmark{token, max(reached, f.safe.Time)}
	}
	if empty && f.polled {
		switch f.silences = 0; {
		case f.basic && reached == 0: // its tokens hold no time
			reached = f.now + 1
		case !f.sharded: // mongos may hold back an event until every shard has passed it
			reached++
		}
	}
	if f.polled = true; batch.bookmark != nil {
		if batch.bookmark.Token = bytes.Clone(batch.bookmark.Token); token == nil || bytes.Equal(batch.bookmark.Token, f.safe.Token) {
			batch.bookmark = nil
		} else {
			f.safe = *batch.bookmark
		}
	}
	if f.stream.ID() == 0 { // a drop or a rename has ended the stream
		if f.close(); f.basic && f.last.Time > 0 { // only startAfter takes the token of its end
			f.safe = bookmark{Time: f.last.Time + 1}
			batch.bookmark = new(f.safe)
		}
		err = f.open(ctx)
	}
	return batch, reached, err
}

// whole returns the current event, joined from its fragments if it was too large for one message.
func (f *follower) whole(ctx context.Context) ([]byte, error) {
	if f.Images != "both" || !hasMoreFragments(f.stream.Current) {
		return f.stream.Current, nil
	}
	joined := bytes.Clone(f.stream.Current)
	for more := true; more; more = hasMoreFragments(f.stream.Current) {
		if !f.stream.Next(ctx) {
			return nil, errors.Join(errors.New("the change stream ended within an event"), f.stream.Err())
		}
		joined = joinDocuments(joined, f.stream.Current)
	}
	return joined, nil
}
