// Package state keeps all that must outlast a crash: positions, dead letters, queues and remembered addresses.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Store is an ordered map of bytes. It is safe for concurrent use. Bytes that it passes to a function are valid
// only during that call.
type Store interface {
	// Get calls found for each of the keys that is there, with its index.
	Get(ctx context.Context, keys [][]byte, found func(i int, value []byte)) error
	// Scan visits the keys that start with prefix and are not below from, in order, until visit returns false.
	Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error
	// Apply makes the changes, in order. They are all durable when it returns nil, and a crash keeps all or none.
	Apply(ctx context.Context, changes Changes) error
	// Swap makes a change if its key still has the value old, which is empty for a key that is not there. It serves
	// the keys that several directors write, and is atomic only among calls of Swap. After false, read the key again:
	// an attempt that seemed to fail may have made the change.
	Swap(ctx context.Context, old []byte, change Change) (bool, error)
	Close() error
}

// Change sets a key, or removes it if Value is empty.
type Change struct{ Key, Value []byte }

// Changes are applied together.
type Changes []Change

// Set adds a change.
func (c *Changes) Set(key, value []byte) { *c = append(*c, Change{key, value}) }

// Remove adds the removal of a key.
func (c *Changes) Remove(key []byte) { c.Set(key, nil) }

// Latest returns the changes without those that a later one undoes.
func (c Changes) Latest() Changes {
	at := make(map[string]int)
	var latest Changes
	for _, change := range c {
		if i, ok := at[string(change.Key)]; ok {
			latest[i] = change
		} else {
			at[string(change.Key)], latest = len(latest), append(latest, change)
		}
	}
	return latest
}

// Table is the first part of a key, which says what the key holds.
type Table string

// The tables, with the rest of their keys and their values. Changing any of this needs a new FormatVersion.
const (
	formatTable Table = "format"    // the format version, in decimal
	Inputs      Table = "input"     // input: JSON of the targets that it has served
	Positions   Table = "position"  // input, the input's own key: the input's own bytes
	Ticks       Table = "tick"      // kind, name: the last run of a schedule, as a JSON time
	Containers  Table = "container" // container: JSON of the namespaces that have come to it
	Addresses   Table = "a"         // hash of input and target, hash of namespace, key: addresses
	Owners      Table = "o"         // target, container and id: hash of the source document that wrote there last, and its routing
	Versions    Table = "version"   // input: the last version given to a record with remembered addresses, as JSON
	Removals    Table = "removal"   // input, target, number: a batch of deletes that may not have been sent
	Joins       Table = "joins"     // input: JSON of the namespaces that steps have joined undeclared, and of the relations whose members are known
	Dependents  Table = "d"         // input, subject (a value of a joined field), namespace, typed key: 1
	Subjects    Table = "s"         // input, namespace, typed key: the subjects on which that document depends
	Members     Table = "m"         // input, joined field, typed key: the values that that joined document has had
	Changed     Table = "changed"   // input, round, joined field, typed value: 1, until its dependents are stale
	Stale       Table = "stale"     // input, namespace, typed key: 1, until that document is sent again
	Chains      Table = "chain"     // input, and a subject or else depth, joined field, typed value: 1, while a change is followed through relations
	Rebuilds    Table = "rebuild"   // target: JSON of its latest rebuild
	importTable Table = "import"    // the phase of an import that has been committed
	stagedTable Table = "staged"    // any other key: its value in an import
	Doubts      Table = "doubt"     // input, id: JSON of a write that may have arrived after its lease was lost
	Layouts     Table = "layout"    // input: the number of shards among which its state is split, as JSON
	shardTable  Table = "shard"     // input, number of shards, index, and a key of another table: as in that table
	Feeds       Table = "feed"      // input, target, namespace, container or nothing: true, once it has been written to
	Debts       Table = "debt"      // input: JSON of the targets that get a copy, or are to lose what has gone from the source
	Drifts      Table = "drift"     // target: JSON of what its last verify found
	letterTable Table = "letter"    // id: a dead letter, as JSON
	queueTable  Table = "queue"     // target, number: a batch
	queueIndex  Table = "queued"    // target, number: JSON of the batch's input and size
)

// JoinTables returns those that keep joins fresh. Joins, which says that the others are in use, comes last.
func JoinTables() []Table {
	return []Table{Dependents, Subjects, Members, Changed, Stale, Chains, Joins}
}

// Key returns the key of parts in the table. It is also the prefix of every key that has more parts.
func (t Table) Key(parts ...string) []byte {
	return []byte(strings.Join(append([]string{string(t)}, parts...), "\x00") + "\x00")
}

// Number spells a counter as a part of a key, so that keys sort as their numbers do.
func Number(n uint64) string { return fmt.Sprintf("%016x", n) }

// FormatVersion is the layout that this release reads and writes.
const FormatVersion = 1

func checkFormat(ctx context.Context, s Store) error {
	version := 0
	if found, err := GetJSON(ctx, s, formatTable.Key(), &version); err != nil {
		return err
	} else if !found {
		return s.Apply(ctx, Changes{{formatTable.Key(), []byte(strconv.Itoa(FormatVersion))}})
	}
	if version != FormatVersion {
		return fmt.Errorf("%w: it has format version %d and this director reads version %d; use the release that wrote it, or a later one", ErrUnusable, version, FormatVersion)
	}
	return nil
}

// GetValue returns a copy of one value, or nil.
func GetValue(ctx context.Context, s Store, key []byte) ([]byte, error) {
	var value []byte
	err := s.Get(ctx, [][]byte{key}, func(_ int, v []byte) { value = append(value, v...) })
	return value, err
}

// GetJSON decodes one value, and reports whether it was there.
func GetJSON[T any](ctx context.Context, s Store, key []byte, into *T) (bool, error) {
	value, err := GetValue(ctx, s, key)
	if value == nil || err != nil {
		return false, err
	}
	return true, json.Unmarshal(value, into)
}

// JSON returns the change that sets a key to a value's JSON. It panics on a type that has none.
func JSON[T any](key []byte, value T) Change {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return Change{key, data}
}

// HasAny reports whether some key starts with prefix.
func HasAny(ctx context.Context, s Store, prefix []byte) (found bool, err error) {
	err = s.Scan(ctx, prefix, nil, func(_, _ []byte) bool {
		found = true
		return false
	})
	return found, err
}
