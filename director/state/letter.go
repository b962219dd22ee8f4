package state

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/plugins/record"
)

// Letter is a record that could not be delivered. A source document has at most one for each target
// that mirrors it.
type Letter struct {
	Time  time.Time `json:"time"`
	Input string    `json:"input"`
	// Shard is the index of the input's shard that made it.
	Shard int `json:"shard,omitempty"`
	// Target is empty if the record failed before any route.
	Target string `json:"target,omitempty"`
	// Queued says that the record was refused on its way out of a queue, and is kept as it was read.
	Queued bool `json:"queued,omitempty"`
	// Processed says that the record is kept as it was to be written, with its address.
	Processed bool `json:"processed,omitempty"`
	// Logged says that the target keeps every change, so that no later one makes up for this.
	Logged bool   `json:"logged,omitempty"`
	Reason string `json:"reason"`

	Op        record.Op     `json:"op"`
	Namespace string        `json:"namespace"`
	Key       record.Key    `json:"key"`
	Version   int64         `json:"version,omitempty"`
	Changed   int64         `json:"changed,omitempty"` // the record's Time
	Format    record.Format `json:"format"`
	Body      []byte        `json:"body,omitempty"`
	Meta      []byte        `json:"meta,omitempty"`
	Extra     *record.Extra `json:"extra,omitempty"`
	// Address is set if the record is processed.
	Address record.Address `json:"address,omitzero"`
}

// NewLetter returns the letter of a record.
func NewLetter(input, target, reason string, r *record.Record) Letter {
	return Letter{
		Time: time.Now().UTC(), Input: input, Target: target, Reason: reason,
		Op: r.Op, Namespace: r.Namespace, Key: r.Key, Version: r.Version, Changed: r.Time, Format: r.Format, Body: r.Body, Meta: r.Meta,
		Extra: r.Extra, Address: r.Address,
	}
}

// Record returns the record as it was read.
func (l *Letter) Record() record.Record {
	return record.Record{
		Op: l.Op, Namespace: l.Namespace, Key: l.Key, Version: l.Version, Time: l.Changed, Format: l.Format, Body: l.Body, Meta: l.Meta,
		Extra: l.Extra, Address: l.Address,
	}
}

// DocumentHash identifies a source document.
func DocumentHash(input, namespace string, key record.Key) uint64 {
	return xxh3.HashSeed(key, xxh3.HashStringSeed(namespace, xxh3.HashString(input)))
}

// ID names the letter, and is the same when its record fails again.
func (l *Letter) ID() string {
	var version int64
	if l.Logged {
		version = l.Version
	}
	return Number(xxh3.HashStringSeed(fmt.Sprintf("%q %t %d", l.Target, l.Processed || l.Queued, version), DocumentHash(l.Input, l.Namespace, l.Key)))
}

// IsLetter reports whether a key, or a prefix, is among those of the letters.
func IsLetter(key []byte) bool { return letterTable.Holds(key) }

// LetterKey returns the key of the letter with an id.
func LetterKey(id string) []byte { return letterTable.Key(id) }

// Letters visits the dead letters whose ids are not below from, in order and with their stored sizes, until visit
// returns false.
func Letters(ctx context.Context, s Store, from string, visit func(l *Letter, size int) bool) error {
	var damaged error
	err := s.Scan(ctx, letterTable.Key(), append(letterTable.Key(), from...), func(_, value []byte) bool {
		var l Letter
		damaged = json.Unmarshal(value, &l)
		return damaged == nil && visit(&l, len(value))
	})
	if damaged != nil {
		return fmt.Errorf("read a dead letter: %w", damaged)
	}
	return err
}

// ReviseLetters applies the changes that follow from each dead letter, some at a time.
func ReviseLetters(ctx context.Context, s Store, revise func(*Letter, *Changes)) error {
	return Derive(ctx, s, letterTable.Key(), func(changes *Changes, _, value []byte) error {
		var l Letter
		if err := json.Unmarshal(value, &l); err != nil {
			return fmt.Errorf("read a dead letter: %w", err)
		}
		revise(&l, changes)
		return nil
	})
}
