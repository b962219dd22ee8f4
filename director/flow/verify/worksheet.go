package verify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// worksheet is what an audit must keep of each document. It is on disk, so that memory stays flat.
type worksheet struct{ state.Store }

// fingerprint stands for an address or a source document.
type fingerprint [16]byte

// tag says what is known of a fingerprint.
type tag byte

const (
	inSource   tag = iota // a document that the source has, or an address that it accounts for
	remembered            // an address in the state
	touched               // by a change, in the round that is its value
	resent                // an address that a resend has written to
	expected              // a finding, as it was in some round
	found                 // a finding, after its round
)

func (w worksheet) keysOf(t tag, prints []fingerprint) [][]byte {
	const size = 1 + len(fingerprint{})
	keys, arena := make([][]byte, len(prints)), make([]byte, 0, size*len(prints))
	for i := range prints {
		arena = append(append(arena, byte(t)), prints[i][:]...)
		keys[i] = arena[i*size:]
	}
	return keys
}

func (w worksheet) mark(ctx context.Context, t tag, round byte, prints []fingerprint) error {
	changes, value := make(state.Changes, 0, len(prints)), []byte{round}
	for _, key := range w.keysOf(t, prints) {
		changes.Set(key, value)
	}
	return w.Apply(ctx, changes)
}

// marks returns the round of each item's mark, or -1.
func marks[T any](ctx context.Context, w worksheet, t tag, items []T, printOf func(*T) fingerprint) ([]int, error) {
	prints, rounds := make([]fingerprint, len(items)), slices.Repeat([]int{-1}, len(items))
	for i := range items {
		prints[i] = printOf(&items[i])
	}
	return rounds, w.Get(ctx, w.keysOf(t, prints), func(i int, value []byte) { rounds[i] = int(value[0]) })
}

// unmarked returns the items that lack a mark, in the memory of items.
func unmarked[T any](ctx context.Context, w worksheet, t tag, items []T, printOf func(*T) fingerprint) ([]T, error) {
	rounds, err := marks(ctx, w, t, items, printOf)
	kept := items[:0]
	for i, item := range items {
		if rounds[i] < 0 {
			kept = append(kept, item)
		}
	}
	return kept, err
}

func (a *audit) placesKey(namespace string, key record.Key) []byte {
	return address.PlacesKey(a.Config.Name, a.link.Target.Name, namespace, key)
}

func printOfPlaces(key []byte) fingerprint { return xxh3.Hash128(key).Bytes() }

func (a *audit) printOfDocument(r *record.Record) fingerprint {
	return printOfPlaces(a.placesKey(r.Namespace, r.Key))
}

// printOfAddress tells namespaces apart where each has fields of its own in one document.
func (a *audit) printOfAddress(namespace string, at *record.Address) fingerprint {
	if !a.link.Shared() || a.link.Target.Traits.Keeps != pb.TargetTraits_KEEPS_LATEST_SEES_ALL {
		namespace = ""
	}
	var buffer [256]byte
	return xxh3.Hash128(address.Append(address.AppendCounted(buffer[:0], namespace), at)).Bytes()
}

func (a *audit) printOfFinding(f *finding) fingerprint {
	return a.printOfAddress(f.Namespace, &f.Address)
}

// finding is an address at which the target seems to be wrong.
type finding struct {
	Kind      findingKind
	Namespace string
	record.Address
	Fields []string `json:",omitempty"`
	// Expected is as suspect.expectation says.
	Expected uint64 `json:",omitempty"`
	// Source is the key of the source document. It is nil for a leftover, whose document has gone.
	Source record.Key `json:",omitempty"`
	// Places is the state's key for the source document, if it is known.
	Places []byte `json:",omitempty"`
	// Key and Version are what the target knows a leftover by.
	Key     record.Key `json:",omitempty"`
	Version int64      `json:",omitempty"`
}

type findingKind string

const (
	missing findingKind = "missing"
	stale   findingKind = "stale"
	extra   findingKind = "extra"
	foreign findingKind = "foreign"
	// unremembered is a document that is right, and whose address the state should have and lacks.
	unremembered findingKind = "unremembered"
)

func (k findingKind) counted() (d Differences) {
	if count := map[findingKind]*int64{missing: &d.Missing, stale: &d.Stale, extra: &d.Extra}[k]; count != nil {
		*count = 1
	}
	return d
}

// removal has the version that was found, so that a target with versions keeps whatever has been written since.
func (f *finding) removal() record.Record {
	return record.Record{Op: record.Delete, Namespace: f.Namespace, Key: f.Key, Version: f.Version, Address: f.Address}
}

// documentsOf returns the source documents that findings name.
func documentsOf(findings []finding) (documents []record.Record) {
	for _, f := range findings {
		if f.Source != nil {
			documents = append(documents, record.Record{Namespace: f.Namespace, Key: f.Source})
		}
	}
	return slices.CompactFunc(documents, func(a, b record.Record) bool { return a.Namespace == b.Namespace && bytes.Equal(a.Key, b.Key) })
}

// file adds findings to this round's. Those of one document stay together.
func (a *audit) file(ctx context.Context, findings []finding) error {
	var changes state.Changes
	for i := range findings {
		document, address := printOfPlaces(findings[i].Places), a.printOfFinding(&findings[i])
		changes = append(changes, state.JSON(slices.Concat([]byte{byte(found), a.round}, document[:], address[:]), findings[i]))
	}
	return a.sheet.Apply(ctx, changes)
}

// findings visits those of a round, in pages.
func (w worksheet) findings(ctx context.Context, round byte, size int, visit func([]finding) error) error {
	var page []finding
	err := state.EachPage(ctx, w.Store, []byte{byte(found), round}, func(entries state.Changes) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			page = append(page, finding{})
			if err = json.Unmarshal(entries[i].Value, &page[len(page)-1]); err == nil && len(page) == size {
				err, page = visit(page), nil
			}
		}
		return err
	})
	if err != nil || page == nil {
		return err
	}
	return visit(page)
}

// errEnough ends a visit early.
var errEnough = errors.New("no more is needed")

func (w worksheet) hasNoFindings(ctx context.Context, round byte) (bool, error) {
	err := w.findings(ctx, round, 1, func([]finding) error { return errEnough })
	if errors.Is(err, errEnough) {
		return false, nil
	}
	return true, err
}
