package state

import (
	"bytes"
	"context"
	"slices"
	"strconv"
)

// Shard is one of the parts into which an input is split. With a Count below 2 it is the whole input.
type Shard struct {
	Input        string
	Index, Count int
}

// Whole reports whether the input is not split.
func (s Shard) Whole() bool { return s.Count < 2 }

// String counts from 1, as in "shop 2/4".
func (s Shard) String() string {
	if s.Whole() {
		return s.Input
	}
	return s.Input + " " + strconv.Itoa(s.Index+1) + "/" + strconv.Itoa(s.Count)
}

// Shards returns all shards of an input that is split into count.
func Shards(input string, count int) []Shard {
	all := make([]Shard, max(count, 1))
	for i := range all {
		all[i] = Shard{input, i, len(all)}
	}
	return all
}

// ShardCount returns among how many shards the stored state of an input is split.
func ShardCount(ctx context.Context, s Store, input string) (int, error) {
	count := 1
	_, err := GetJSON(ctx, s, Layouts.Key(input), &count)
	return count, err
}

// Scope returns the store as the shard sees it. The tables that go by document or container are common to all
// shards, so that nothing in them has to move when their number changes. Of every other table it has its own.
func (s Shard) Scope(store Store) Store {
	if s.Whole() {
		return store
	}
	return scoped{store, s.prefix()}
}

// Clear removes what is the shard's own.
func (s Shard) Clear(ctx context.Context, store Store) error {
	if !s.Whole() {
		return RemoveAll(ctx, store, s.prefix())
	}
	for _, table := range tablesByInput() {
		if err := RemoveAll(ctx, store, table.Key(s.Input)); err != nil {
			return err
		}
	}
	return nil
}

func (s Shard) prefix() []byte {
	return slices.Clip(shardTable.Key(s.Input, strconv.Itoa(s.Count), strconv.Itoa(s.Index)))
}

func tablesByInput() []Table {
	return append(JoinTables(), Inputs, Positions, Versions, Removals, Feeds, Debts)
}

// Holds reports whether a key, or a prefix, is in the table.
func (t Table) Holds(key []byte) bool {
	return len(key) > len(t) && key[len(t)] == 0 && string(key[:len(t)]) == string(t)
}

type scoped struct {
	Store
	prefix []byte
}

// prefixOf returns what goes before a key.
func (s scoped) prefixOf(key []byte) []byte {
	for _, common := range [...]Table{Addresses, Owners, Containers, letterTable, Doubts, Layouts} {
		if common.Holds(key) {
			return nil
		}
	}
	return s.prefix
}

func (s scoped) key(key []byte) []byte {
	if prefix := s.prefixOf(key); prefix != nil {
		return append(prefix, key...)
	}
	return key
}

func (s scoped) Get(ctx context.Context, keys [][]byte, found func(int, []byte)) error {
	keys = slices.Clone(keys)
	for i, key := range keys {
		keys[i] = s.key(key)
	}
	return s.Store.Get(ctx, keys, found)
}

func (s scoped) Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error {
	scope := s.prefixOf(prefix)
	return s.Store.Scan(ctx, append(scope, prefix...), append(scope, from...), func(key, value []byte) bool {
		return visit(bytes.TrimPrefix(key, scope), value)
	})
}

func (s scoped) Apply(ctx context.Context, changes Changes) error {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Key = s.key(changes[i].Key)
	}
	return s.Store.Apply(ctx, changes)
}

func (s scoped) Swap(ctx context.Context, old []byte, change Change) (bool, error) {
	return s.Store.Swap(ctx, old, Change{s.key(change.Key), change.Value})
}
