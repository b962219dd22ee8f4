package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Part says what is an engine's own in a store that it shares with others.
type Part struct {
	// Inputs are those that it runs. With more than one shard there is just one.
	Inputs []*config.Input
	Shard  state.Shard
	// Queues names the targets whose queues it delivers. A shard has queues of its own.
	Queues []string
	// Sole names the targets that no other engine feeds.
	Sole []string
	// Status, if set, returns that of the whole cluster, for an input that observes it.
	Status func() Status
	// Live reports whether its lease still holds. Unset, it does.
	Live func() bool
}

// part is a Part at work. A nil one is all of a lone director.
type part struct {
	Part
	// judge tells which documents are the shard's. Its process starts when it is first asked.
	judge   *host.Supervisor
	doubts  doubts
	doubted func(state.Changes)
}

// newPart returns nil if there is no Part. Doubted, if set, is told of the late writes by Close.
func newPart(own *Part, log *slog.Logger, doubted func(state.Changes)) *part {
	if own == nil {
		return nil
	}
	p := &part{Part: *own, doubted: doubted}
	if !p.Shard.Whole() && p.Inputs[0].Traits.Changes {
		p.judge = host.Supervise(p.Inputs[0].Spec, log.With(pb.KindInput, p.Shard.Input))
	}
	return p
}

func (p *part) close() {
	if p != nil && p.judge != nil {
		p.judge.Close()
	}
	if p != nil && p.doubted != nil {
		p.doubted(p.doubts.changes)
	}
}

func (p *part) lapsed() bool { return p != nil && p.Live != nil && !p.Live() }

// shard returns nil for a whole input.
func (p *part) shard() *pb.Shard {
	if p == nil || p.Shard.Whole() {
		return nil
	}
	return &pb.Shard{Index: uint32(p.Shard.Index), Count: uint32(p.Shard.Count)}
}

func (p *part) delivers(target string) bool {
	return p == nil || !p.Shard.Whole() || slices.ContainsFunc(p.Queues, func(own string) bool { return target == own || target == config.SuccessorName(own) })
}

func (p *part) feedsAlone(target string) bool { return p == nil || slices.Contains(p.Sole, target) }

// storeInterval is longer for a shard of changes, so that a transaction's fixed cost stays small beside its share of
// the records. An input of events may be waiting to acknowledge them.
func (p *part) storeInterval() time.Duration {
	if p != nil && p.judge != nil {
		return 3 * storeInterval
	}
	return storeInterval
}

// ownName returns the name under which the engine keeps what it knows of its own share of a target.
func (p *part) ownName(target string) string {
	if p.feedsAlone(target) || len(p.Inputs) == 0 {
		return target
	}
	return target + " " + p.Inputs[0].Name
}

// holds reports for each document, of which it needs only the key, whether it is this engine's to write.
func (p *part) holds(ctx context.Context, documents []record.Record) ([]bool, error) {
	if p == nil || p.judge == nil || len(documents) == 0 {
		return slices.Repeat([]bool{true}, len(documents)), nil
	}
	process, err := p.judge.Process(ctx)
	if err != nil {
		return nil, err
	}
	var packer pb.Packer
	for i := range documents {
		packer.Add(&record.Record{Op: record.Delete, Key: documents[i].Key})
	}
	response, err := process.Holds(ctx, &pb.HoldsRequest{Batch: packer.Batch(), Shard: p.shard()})
	if err == nil && len(response.Held) != len(documents) {
		return nil, errors.New("the plugin did not say of each document whether the shard holds it; ask its author")
	}
	return response.GetHeld(), process.Explain(err)
}

// ownOf leaves out the documents of other shards.
func (p *part) ownOf(ctx context.Context, documents []record.Record) ([]record.Record, error) {
	if p.shard() == nil {
		return documents, nil
	}
	held, err := p.holds(ctx, documents)
	var own []record.Record
	for i := range held {
		if held[i] {
			own = append(own, documents[i])
		}
	}
	return own, err
}

// view returns the store as the engine sees it.
func (p *part) view(store state.Store) state.Store {
	if p == nil {
		return store
	}
	return ownView{p.Shard.Scope(store), p}
}

// ownView leaves the addresses, letters and doubts of other engines out of scans, so that whatever walks them to
// remove or send something keeps to its own.
type ownView struct {
	state.Store
	own *part
}

// origin is the source document that an entry is about.
type origin struct {
	Input, Namespace string
	Key              record.Key
	Shard            int
}

func (v ownView) Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error {
	if !state.IsLetter(prefix) && !state.Doubts.Holds(prefix) && (v.own.judge == nil || !state.Addresses.Holds(prefix)) {
		return v.Store.Scan(ctx, prefix, from, visit)
	}
	const pageEntries, pageBytes = 1000, 8 << 20
	for more := true; more; {
		var page state.Changes
		var documents []record.Record
		room := pageBytes
		more = false
		err := v.Store.Scan(ctx, prefix, from, func(key, value []byte) bool {
			if about, ours := v.originOf(key, value); ours {
				page.Set(bytes.Clone(key), bytes.Clone(value))
				documents, room = append(documents, record.Record{Key: about.Key}), room-len(value)
			}
			more = len(page) == pageEntries || room < 0
			return !more
		})
		if err != nil {
			return err
		}
		held, err := v.own.holds(ctx, documents)
		if err != nil {
			return err
		}
		for i, entry := range page {
			if from = append(slices.Clip(entry.Key), 0); held[i] && !visit(entry.Key, entry.Value) {
				return nil
			}
		}
	}
	return nil
}

// originOf reports false for an entry that is another engine's, whatever the input may say of its key.
func (v ownView) originOf(key, value []byte) (about origin, ours bool) {
	if state.Addresses.Holds(key) {
		return origin{Key: bytes.Clone(identityIn(key))}, true
	}
	if json.Unmarshal(value, &about) != nil {
		return about, true // for the caller to report
	}
	if !slices.ContainsFunc(v.own.Inputs, func(in *config.Input) bool { return in.Name == about.Input }) {
		return about, false
	}
	return about, v.own.judge != nil || about.Shard%max(v.own.Shard.Count, 1) == v.own.Shard.Index // any shard can send an event
}

// storeInterval spaces the writes to the store, each of which waits for the disk.
const storeInterval = 100 * time.Millisecond
