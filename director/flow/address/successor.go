package address

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// each visits the claims on every container, or pattern of containers.
func (c *Claims) each(ctx context.Context, visit func(container string, all []Claim)) error {
	return state.EachJSON(ctx, c.store, state.Containers.Key(), func(key []byte, all []Claim) {
		visit(string(key[len(state.Containers.Key()):len(key)-1]), all)
	})
}

// ContainersOf returns the containers that a target is known to have written under a config.
func (c *Claims) ContainersOf(ctx context.Context, cfg *config.Config, target string) ([]string, error) {
	t := cfg.Target(target) // a running target's own may be of an earlier config, which no route refers to
	found, inputs := map[string]bool{}, cfg.Feeding(target)
	if !t.Address.Fixed() {
		var damaged error
		for _, in := range inputs {
			err := c.store.Scan(ctx, linkPrefix(in.Name, t.Name), nil, func(_, value []byte) bool {
				var places []Place
				places, damaged = ParsePlaces(value)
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
	err := c.each(ctx, func(container string, all []Claim) {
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

// Bequeath gives a successor the target's claims, so that each namespace keeps the prefix of its ids.
func (c *Claims) Bequeath(ctx context.Context, target, suffix string) error {
	var changes state.Changes
	err := c.each(ctx, func(container string, all []Claim) {
		all = slices.DeleteFunc(all, func(c Claim) bool { return c.Target != target })
		for i := range all {
			all[i].Target = config.SuccessorName(target)
		}
		if len(all) > 0 {
			changes = append(changes, state.JSON(state.Containers.Key(container+suffix), all))
		}
	})
	return cmp.Or(err, c.store.Apply(ctx, changes))
}

// Inherit replaces what is stored of a target's documents by a copy of what is stored of its successor's.
func Inherit(ctx context.Context, store state.Store, inputs []string, target, ending string) error {
	successor, s := config.SuccessorName(target), suffix(ending)
	var err error
	for _, input := range inputs {
		err = cmp.Or(err, Forget(ctx, store, input, target))
	}
	carry := func(from, to []byte, rename func(rest, value []byte) ([]byte, []byte, error)) {
		if err != nil {
			return
		}
		err = state.Derive(ctx, store, from, func(changes *state.Changes, key, value []byte) error {
			rest, value, err := rename(key[len(from):], value)
			changes.Set(slices.Concat(to, rest), value)
			return err
		})
	}
	for _, input := range inputs {
		carry(linkPrefix(input, successor), linkPrefix(input, target), s.renamePlaces)
		carry(state.Removals.Key(input, successor), state.Removals.Key(input, target), s.renameRemovals)
		carry(state.Feeds.Key(input, successor), state.Feeds.Key(input, target), s.renameFeed)
	}
	carry(state.Owners.Key(successor), state.Owners.Key(target), s.renameOwner)
	return err
}

// suffix ends the names of a successor's containers. Its methods take it off in one kind of entry each.
type suffix string

func (s suffix) renamePlaces(rest, value []byte) (_, renamed []byte, err error) {
	places, err := ParsePlaces(value)
	for _, p := range places {
		p.Container = strings.TrimSuffix(p.Container, string(s))
		renamed = p.AppendTo(renamed)
	}
	return rest, renamed, err
}

func (s suffix) renameRemovals(rest, value []byte) (_, renamed []byte, err error) {
	var batch pb.Batch
	if err := proto.Unmarshal(value, &batch); err != nil {
		return nil, nil, errDamagedPlaces
	}
	for i, name := range batch.GetContainers().GetNames() {
		batch.Containers.Names[i] = strings.TrimSuffix(name, string(s))
	}
	renamed, err = proto.Marshal(&batch)
	return rest, renamed, err
}

func (s suffix) renameFeed(rest, value []byte) (renamed, _ []byte, err error) {
	return bytes.Replace(rest, []byte(s+"\x00"), []byte{0}, 1), bytes.Clone(value), nil
}

// renameOwner takes the namespace, container and id that ownerKey spells.
func (s suffix) renameOwner(rest, value []byte) (renamed, _ []byte, err error) {
	for _, ending := range []suffix{"", s} {
		part, n := protowire.ConsumeBytes(rest)
		if n < 0 {
			return nil, nil, errDamagedPlaces
		}
		renamed, rest = protowire.AppendBytes(renamed, bytes.TrimSuffix(part, []byte(ending))), rest[n:]
	}
	return append(renamed, rest...), bytes.Clone(value), nil
}

// ForgetSuffix removes the claims on a successor's containers.
func (c *Claims) ForgetSuffix(ctx context.Context, suffix string) error {
	var changes state.Changes
	err := c.each(ctx, func(container string, _ []Claim) {
		if strings.HasSuffix(container, suffix) {
			changes.Remove(state.Containers.Key(container))
		}
	})
	return cmp.Or(err, c.store.Apply(ctx, changes))
}
