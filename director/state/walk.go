package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
)

// page gathers changes until they are as many as one Apply should take.
type page struct {
	Changes
	weighed, bytes int
}

func (p *page) full() bool {
	for ; p.weighed < len(p.Changes); p.weighed++ {
		p.bytes += len(p.Changes[p.weighed].Key) + len(p.Changes[p.weighed].Value)
	}
	return len(p.Changes) >= 10_000 || p.bytes >= 4<<20
}

func (p *page) apply(ctx context.Context, s Store) error {
	changes := p.Changes
	*p = page{}
	return s.Apply(ctx, changes)
}

// Derive applies the changes that follow from each key that starts with prefix, some at a time. Those of one key
// are applied together.
func Derive(ctx context.Context, s Store, prefix []byte, derive func(changes *Changes, key, value []byte) error) error {
	for from, more := prefix, true; more; {
		var p page
		var failed error
		more = false
		err := s.Scan(ctx, prefix, from, func(key, value []byte) bool {
			if more = p.full(); more {
				from = bytes.Clone(key)
				return false
			}
			failed = derive(&p.Changes, key, value)
			return failed == nil
		})
		if err = cmp.Or(err, failed); err == nil {
			err = p.apply(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RemoveAll removes the keys that start with prefix, some at a time.
func RemoveAll(ctx context.Context, s Store, prefix []byte) error {
	return Derive(ctx, s, prefix, func(changes *Changes, key, _ []byte) error {
		changes.Remove(bytes.Clone(key))
		return nil
	})
}

// EachJSON decodes the values of the keys that start with prefix.
func EachJSON[T any](ctx context.Context, s Store, prefix []byte, visit func(key []byte, value T)) error {
	var damaged error
	err := s.Scan(ctx, prefix, nil, func(key, data []byte) bool {
		var value T
		if damaged = json.Unmarshal(data, &value); damaged == nil {
			visit(key, value)
		}
		return damaged == nil
	})
	return cmp.Or(err, damaged)
}

// EachPage visits the entries under a prefix, some at a time. The visitor may keep them, and change the store.
func EachPage(ctx context.Context, store Store, prefix []byte, visit func(page Changes) error) error {
	const pageSize = 1000
	for from := prefix; ; {
		var page Changes
		err := store.Scan(ctx, prefix, from, func(key, value []byte) bool {
			page.Set(bytes.Clone(key), bytes.Clone(value))
			return len(page) < pageSize
		})
		if err != nil || len(page) == 0 {
			return err
		}
		from = append(bytes.Clone(page[len(page)-1].Key), 0)
		if err := visit(page); err != nil || len(page) < pageSize {
			return err
		}
	}
}
