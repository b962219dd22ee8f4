package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// place is an address that a route has written for a source document. In the store it is the route's four bytes,
// and then container, id, routing and key, each after its length.
type place struct {
	route routeID
	record.Address
	key record.Key
}

func (p *place) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(p.route))
	return appendCounted(appendAddress(dst, &p.Address), p.key)
}

func appendAddress(dst []byte, a *record.Address) []byte {
	return appendCounted(appendCounted(appendCounted(dst, a.Container), a.ID), a.Routing)
}

func appendCounted[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

var errDamagedPlaces = errors.New("the remembered addresses in the state are damaged; restore the state folder, or start with an empty one")

// parsePlaces returns places that share the bytes of data.
func parsePlaces(data []byte) ([]place, error) {
	var places []place
	for len(data) > 0 {
		if len(data) < 4 {
			return nil, errDamagedPlaces
		}
		route := routeID(binary.LittleEndian.Uint32(data))
		data = data[4:]
		var parts [4][]byte
		for i := range parts {
			length, n := binary.Uvarint(data)
			if n <= 0 || length > uint64(len(data)-n) {
				return nil, errDamagedPlaces
			}
			parts[i], data = data[n:n+int(length)], data[n+int(length):]
		}
		places = append(places, place{route, record.Address{Container: string(parts[0]), ID: parts[1], Routing: parts[2]}, parts[3]})
	}
	return places, nil
}

func sameDocument(a, b *record.Address) bool {
	return a.Container == b.Container && bytes.Equal(a.ID, b.ID)
}

// linkPrefix starts the keys of all that an input has in a target.
func linkPrefix(input, target string) []byte {
	return binary.BigEndian.AppendUint64(state.Addresses.Key(), xxh3.HashStringSeed(target, xxh3.HashString(input)))
}

// placesPrefix narrows that to one namespace.
func placesPrefix(input, target, namespace string) []byte {
	return binary.BigEndian.AppendUint64(linkPrefix(input, target), xxh3.HashString(namespace))
}

// hasPlaces reports whether any address is remembered. In doubt it says so, which is never wrong.
func hasPlaces(store state.Store, input, target string) (found bool) {
	err := store.Scan(context.Background(), linkPrefix(input, target), nil, func(_, _ []byte) bool {
		found = true
		return false
	})
	return found || err != nil
}

// forgetPlaces drops all that is remembered of an input's documents in a target.
func forgetPlaces(ctx context.Context, store state.Store, input, target string) error {
	return errors.Join(
		state.RemoveAll(ctx, store, linkPrefix(input, target)),
		state.RemoveAll(ctx, store, state.Removals.Key(input, target)),
		state.RemoveAll(ctx, store, state.Feeds.Key(input, target)),
		state.RemoveAll(ctx, store, state.Owners.Key(target)),
	)
}

// compare sorts a document's earlier places into those that held routes keep, encoded, and those to be removed.
func compare(earlier []byte, records []record.Record, held []routeID) (kept []byte, gone []place, err error) {
	places, err := parsePlaces(bytes.Clone(earlier))
	settled := make(map[string]bool, len(records))
	for i := range records {
		settled[string(appendAddress(nil, &records[i].Address))] = true
	}
	for _, p := range places {
		if slices.Contains(held, p.route) {
			kept, settled[string(appendAddress(nil, &p.Address))] = p.appendTo(kept), true
		}
	}
	for _, p := range places {
		if address := string(appendAddress(nil, &p.Address)); !settled[address] {
			gone, settled[address] = append(gone, p), true
		}
	}
	return kept, gone, err
}

// placesKey is that of one source document's places.
func placesKey(input, target, namespace string, key record.Key) []byte {
	return appendIdentity(placesPrefix(input, target, namespace), key)
}

// identityIn returns the source document's key from that of its places.
func identityIn(placesKey []byte) record.Key { return placesKey[len(placesPrefix("", "", "")):] }
