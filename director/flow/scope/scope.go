// Package scope limits an engine in a cluster to its own part of the work and of the store. The methods of a nil
// [Scope] answer for a lone director.
package scope

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/monitor"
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
	Status func() monitor.Status
	// Live reports whether its lease still holds. Unset, it does.
	Live func() bool
}

// Scope is a Part at work. A nil one is all of a lone director.
type Scope struct {
	Part
	// judge tells which documents are the shard's. Its process starts when it is first asked.
	judge   *host.Supervisor
	late    lateWrites
	doubted func(state.Changes)
}

// New returns nil if there is no Part. Doubted, if set, is told of the late writes by Close.
func New(own *Part, log *slog.Logger, doubted func(state.Changes)) *Scope {
	if own == nil {
		return nil
	}
	p := &Scope{Part: *own, doubted: doubted}
	if !p.Shard.Whole() && p.Inputs[0].Traits.Changes {
		p.judge = host.Supervise(p.Inputs[0].Spec, log.With(pb.KindInput, p.Shard.Input))
	}
	return p
}

// Close must come after the engine's last write.
func (s *Scope) Close() {
	if s != nil && s.judge != nil {
		s.judge.Close()
	}
	if s != nil && s.doubted != nil {
		s.doubted(s.late.changes)
	}
}

// Lapsed reports whether the lease is lost, so that nothing more may be written.
func (s *Scope) Lapsed() bool { return s != nil && s.Live != nil && !s.Live() }

// InputShard returns nil for a whole input.
func (s *Scope) InputShard() *pb.Shard {
	if s == nil || s.Shard.Whole() {
		return nil
	}
	return &pb.Shard{Index: uint32(s.Shard.Index), Count: uint32(s.Shard.Count)}
}

// Delivers reports whether a target's queue is this engine's to deliver.
func (s *Scope) Delivers(target string) bool {
	return s == nil || !s.Shard.Whole() || slices.ContainsFunc(s.Queues, func(own string) bool { return target == own || target == config.SuccessorName(own) })
}

// FeedsAlone reports whether no other engine writes to a target.
func (s *Scope) FeedsAlone(target string) bool { return s == nil || slices.Contains(s.Sole, target) }

// StoreInterval is longer for a shard of changes, so that a transaction's fixed cost stays small beside its share of
// the records. An input of events may be waiting to acknowledge them.
func (s *Scope) StoreInterval() time.Duration {
	if s != nil && s.judge != nil {
		return 3 * storeInterval
	}
	return storeInterval
}

// OwnName returns the name under which the engine keeps what it knows of its own share of a target.
func (s *Scope) OwnName(target string) string {
	if s.FeedsAlone(target) || len(s.Inputs) == 0 {
		return target
	}
	return target + " " + s.Inputs[0].Name
}

// Holds reports for each document, of which it needs only the key, whether it is this engine's to write.
func (s *Scope) Holds(ctx context.Context, documents []record.Record) ([]bool, error) {
	if s == nil || s.judge == nil || len(documents) == 0 {
		return slices.Repeat([]bool{true}, len(documents)), nil
	}
	process, err := s.judge.Process(ctx)
	if err != nil {
		return nil, err
	}
	var packer pb.Packer
	for i := range documents {
		packer.Add(&record.Record{Op: record.Delete, Key: documents[i].Key})
	}
	response, err := process.Holds(ctx, &pb.HoldsRequest{Batch: packer.Batch(), Shard: s.InputShard()})
	if err == nil && len(response.Held) != len(documents) {
		return nil, errors.New("the plugin did not say of each document whether the shard holds it; ask its author")
	}
	return response.GetHeld(), process.Explain(err)
}

// OwnOf leaves out the documents of other shards.
func (s *Scope) OwnOf(ctx context.Context, documents []record.Record) ([]record.Record, error) {
	if s.InputShard() == nil {
		return documents, nil
	}
	held, err := s.Holds(ctx, documents)
	var own []record.Record
	for i := range held {
		if held[i] {
			own = append(own, documents[i])
		}
	}
	return own, err
}

// storeInterval spaces the writes to the store, each of which waits for the disk.
const storeInterval = 100 * time.Millisecond
