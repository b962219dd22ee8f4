package flow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// each visits the claims on every container, or pattern of containers.
func (c *claims) each(ctx context.Context, visit func(container string, all []claim)) error {
	return state.EachJSON(ctx, c.store, state.Containers.Key(), func(key []byte, all []claim) {
		visit(string(key[len(state.Containers.Key()):len(key)-1]), all)
	})
}

// containersOf returns the containers that a target is known to have written under a config.
func (e *Engine) containersOf(ctx context.Context, cfg *config.Config, target string) ([]string, error) {
	t := cfg.Target(target) // an outlet's own may be of an earlier config, which no route refers to
	found, inputs := map[string]bool{}, cfg.Feeding(target)
	if !t.Address.Fixed() {
		var damaged error
		for _, in := range inputs {
			err := e.store.Scan(ctx, linkPrefix(in.Name, t.Name), nil, func(_, value []byte) bool {
				var places []place
				places, damaged = parsePlaces(value)
				for _, p := range places {
					found[p.Container] = true
				}
				return damaged == nil
			})
			if err = cmp.Or(err, damaged); err != nil {
				return nil, err
			}
		}
		return slices.Sorted(maps.Keys(found)), nil
	}
	err := e.claims.each(ctx, func(container string, all []claim) {
		for _, c := range all {
			found[container] = found[container] || c.Target == t.Name && slices.ContainsFunc(inputs, func(in *config.Input) bool {
				return in.Watches(c.Namespace) && t.Address.Clean(t.Address.Pattern(in.Name, c.Namespace)) == container &&
					slices.ContainsFunc(in.RoutesOf(c.Namespace), func(r config.Route) bool { return slices.Contains(r.Targets, t) })
			})
		}
	})
	maps.DeleteFunc(found, func(_ string, fed bool) bool { return !fed })
	return slices.Sorted(maps.Keys(found)), err
}

// bequeath gives a successor the target's claims, so that each namespace keeps the prefix of its ids.
func (c *claims) bequeath(ctx context.Context, r *Rebuild) error {
	var changes state.Changes
	err := c.each(ctx, func(container string, all []claim) {
		all = slices.DeleteFunc(all, func(c claim) bool { return c.Target != r.Target })
		for i := range all {
			all[i].Target = r.successor()
		}
		if len(all) > 0 {
			changes = append(changes, state.JSON(state.Containers.Key(container+r.Suffix), all))
		}
	})
	return cmp.Or(err, c.store.Apply(ctx, changes))
}

// inherit replaces what is stored of a target's documents by a copy of what is stored of its successor's.
func (e *Engine) inherit(ctx context.Context, r *Rebuild, inputs []string) error {
	var err error
	for _, input := range inputs {
		err = cmp.Or(err, forgetPlaces(ctx, e.store, input, r.Target))
	}
	carry := func(from, to []byte, rename func(rest, value []byte) ([]byte, []byte, error)) {
		if err != nil {
			return
		}
		err = state.Derive(ctx, e.store, from, func(changes *state.Changes, key, value []byte) error {
			rest, value, err := rename(key[len(from):], value)
			changes.Set(slices.Concat(to, rest), value)
			return err
		})
	}
	for _, input := range inputs {
		carry(linkPrefix(input, r.successor()), linkPrefix(input, r.Target), r.renamePlaces)
		carry(state.Removals.Key(input, r.successor()), state.Removals.Key(input, r.Target), r.renameRemovals)
		carry(state.Feeds.Key(input, r.successor()), state.Feeds.Key(input, r.Target), r.renameFeed)
	}
	if carry(state.Owners.Key(r.successor()), state.Owners.Key(r.Target), r.renameOwner); err != nil {
		return err
	}
	return cmp.Or(e.inheritDrift(ctx, r), e.letters.passOn(ctx, r.successor(), r.Target))
}

// inheritDrift replaces what the last verify found, which is of containers that serve no more.
func (e *Engine) inheritDrift(ctx context.Context, r *Rebuild) error {
	e.meters.of(pb.KindTarget, r.Target).drift.Store(e.meters.of(pb.KindTarget, r.successor()).drift.Load())
	drift, err := state.GetValue(ctx, e.store, state.Drifts.Key(e.part.ownName(r.successor())))
	if err != nil {
		return err
	}
	return e.store.Apply(ctx, state.Changes{{Key: state.Drifts.Key(e.part.ownName(r.Target)), Value: drift}})
}

func (r *Rebuild) renamePlaces(rest, value []byte) (_, renamed []byte, err error) {
	places, err := parsePlaces(value)
	for _, p := range places {
		p.Container = strings.TrimSuffix(p.Container, r.Suffix)
		renamed = p.appendTo(renamed)
	}
	return rest, renamed, err
}

func (r *Rebuild) renameRemovals(rest, value []byte) (_, renamed []byte, err error) {
	var batch pb.Batch
	if err := proto.Unmarshal(value, &batch); err != nil {
		return nil, nil, errDamagedPlaces
	}
	for i, name := range batch.GetContainers().GetNames() {
		batch.Containers.Names[i] = strings.TrimSuffix(name, r.Suffix)
	}
	renamed, err = proto.Marshal(&batch)
	return rest, renamed, err
}

func (r *Rebuild) renameFeed(rest, value []byte) (renamed, _ []byte, err error) {
	return bytes.Replace(rest, []byte(r.Suffix+"\x00"), []byte{0}, 1), bytes.Clone(value), nil
}

// renameOwner takes the namespace, container and id that ownerKey spells.
func (r *Rebuild) renameOwner(rest, value []byte) (renamed, _ []byte, err error) {
	for _, suffix := range []string{"", r.Suffix} {
		length, n := binary.Uvarint(rest)
		if n <= 0 || length > uint64(len(rest)-n) {
			return nil, nil, errDamagedPlaces
		}
		renamed, rest = appendCounted(renamed, bytes.TrimSuffix(rest[n:n+int(length)], []byte(suffix))), rest[n+int(length):]
	}
	return append(renamed, rest...), bytes.Clone(value), nil
}

// forgetSuccessor removes what is stored of a successor that no longer runs.
func (e *Engine) forgetSuccessor(ctx context.Context, r *Rebuild) error {
	changes := state.Changes{{Key: state.Drifts.Key(e.part.ownName(r.successor()))}}
	err := e.claims.each(ctx, func(container string, _ []claim) {
		if strings.HasSuffix(container, r.Suffix) {
			changes.Remove(state.Containers.Key(container))
		}
	})
	for _, in := range e.running.Load().config.Inputs {
		err = errors.Join(err, forgetPlaces(ctx, e.store, in.Name, r.successor()))
	}
	_, purging := e.letters.purge(ctx, func(l *state.Letter) bool { return l.Target == r.successor() })
	return errors.Join(err, purging, e.store.Apply(ctx, changes))
}
