package state

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
)

// An import is staged beside the state until all of it is known to be sound. From then on its phase is stored, so
// that after a crash the state is the old one or becomes the new one, and is never a mixture.
const (
	clearing = "clearing" // the old state is being removed
	moving   = "moving"   // the staged one is taking its place
)

// Stage stores an export for Commit, and counts its entries. It leaves the state as it is. Nil is an empty export.
func Stage(ctx context.Context, s Store, export io.Reader) (entries int, err error) {
	if err := FinishImport(ctx, s); err != nil {
		return 0, err
	}
	if err := RemoveAll(ctx, s, stagedTable.Key()); err != nil || export == nil {
		return 0, err
	}
	var p page
	entries, err = ReadExport(export, func(key, value []byte) error {
		if p.Set(slices.Concat(stagedTable.Key(), key), bytes.Clone(value)); p.full() {
			return p.apply(ctx, s)
		}
		return nil
	})
	if err != nil {
		return 0, cmp.Or(err, RemoveAll(ctx, s, stagedTable.Key()))
	}
	return entries, p.apply(ctx, s)
}

// Commit replaces the state by what is staged. Nothing else may use the store meanwhile.
func Commit(ctx context.Context, s Store) error {
	if err := s.Apply(ctx, Changes{{importTable.Key(), []byte(clearing)}}); err != nil {
		return err
	}
	return FinishImport(ctx, s)
}

// FinishImport completes a Commit that was cut short, if there is one.
func FinishImport(ctx context.Context, s Store) error {
	phase, err := GetValue(ctx, s, importTable.Key())
	if phase == nil || err != nil {
		return err
	}
	if string(phase) == clearing {
		err = Derive(ctx, s, nil, func(changes *Changes, key, _ []byte) error {
			if isPortable(key) {
				changes.Remove(bytes.Clone(key))
			}
			return nil
		})
		if err == nil {
			err = s.Apply(ctx, Changes{{importTable.Key(), []byte(moving)}})
		}
		if err != nil {
			return err
		}
	}
	staged := stagedTable.Key()
	err = Derive(ctx, s, staged, func(changes *Changes, key, value []byte) error {
		key = bytes.Clone(key)
		changes.Set(key[len(staged):], bytes.Clone(value))
		changes.Remove(key)
		return nil
	})
	if err != nil {
		return err
	}
	return s.Apply(ctx, Changes{{Key: importTable.Key()}})
}
