package address

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"
)

// Place is an address that a route has written for a source document. In the store it is the route's four bytes,
// and then container, id, routing and key, each after its length.
type Place struct {
	route batch.RouteID
	record.Address
	Key record.Key
}

// AppendTo appends the place as it is stored.
func (p *Place) AppendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(p.route))
	return AppendCounted(Append(dst, &p.Address), p.Key)
}

// Append appends an address in a form that no other address has.
func Append(dst []byte, a *record.Address) []byte {
	return AppendCounted(AppendCounted(AppendCounted(dst, a.Container), a.ID), a.Routing)
}

// AppendCounted appends a text after its length.
func AppendCounted[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

var errDamagedPlaces = errors.New("the remembered addresses in the state are damaged; restore the state folder, or start with an empty one")

// ParsePlaces returns places that share the bytes of data.
func ParsePlaces(data []byte) ([]Place, error) {
	var places []Place
	for len(data) > 0 {
		if len(data) < 4 {
			return nil, errDamagedPlaces
		}
		route := batch.RouteID(binary.LittleEndian.Uint32(data))
		data = data[4:]
		var parts [4][]byte
		for i := range parts {
			part, n := protowire.ConsumeBytes(data)
			if n < 0 {
				return nil, errDamagedPlaces
			}
			parts[i], data = part, data[n:]
		}
		places = append(places, Place{route, record.Address{Container: string(parts[0]), ID: parts[1], Routing: parts[2]}, parts[3]})
	}
	return places, nil
}

// SameDocument compares two addresses but for their routing.
func SameDocument(a, b *record.Address) bool {
	return a.Container == b.Container && bytes.Equal(a.ID, b.ID)
}

// linkPrefix starts the keys of all that an input has in a target.
func linkPrefix(input, target string) []byte {
	return binary.BigEndian.AppendUint64(state.Addresses.Key(), xxh3.HashStringSeed(target, xxh3.HashString(input)))
}

// PlacesPrefix narrows that to one namespace.
func PlacesPrefix(input, target, namespace string) []byte {
	return binary.BigEndian.AppendUint64(linkPrefix(input, target), xxh3.HashString(namespace))
}

// HasPlaces reports whether any address is remembered. In doubt it says so, which is never wrong.
func HasPlaces(store state.Store, input, target string) bool {
	found, err := state.HasAny(context.Background(), store, linkPrefix(input, target))
	return found || err != nil
}

// Forget drops all that is remembered of an input's documents in a target.
func Forget(ctx context.Context, store state.Store, input, target string) error {
	return errors.Join(
		state.RemoveAll(ctx, store, linkPrefix(input, target)),
		state.RemoveAll(ctx, store, state.Removals.Key(input, target)),
		state.RemoveAll(ctx, store, state.Feeds.Key(input, target)),
		state.RemoveAll(ctx, store, state.Owners.Key(target)),
	)
}

// Reconcile sorts a document's earlier places into those that held routes keep, encoded, and those to be removed.
func Reconcile(earlier []byte, records []record.Record, held []batch.RouteID) (kept []byte, gone []Place, err error) {
	places, err := ParsePlaces(bytes.Clone(earlier))
	settled := make(map[string]bool, len(records))
	for i := range records {
		settled[string(Append(nil, &records[i].Address))] = true
	}
	for _, p := range places {
		if slices.Contains(held, p.route) {
			kept, settled[string(Append(nil, &p.Address))] = p.AppendTo(kept), true
		}
	}
	for _, p := range places {
		if address := string(Append(nil, &p.Address)); !settled[address] {
			gone, settled[address] = append(gone, p), true
		}
	}
	return kept, gone, err
}

// PlacesKey is that of one source document's places.
func PlacesKey(input, target, namespace string, key record.Key) []byte {
	return AppendIdentity(PlacesPrefix(input, target, namespace), key)
}

// IdentityIn returns the source document's key from that of its places.
func IdentityIn(placesKey []byte) record.Key { return placesKey[len(PlacesPrefix("", "", "")):] }

// LeastSourceVersion is above any count of writes, and below any version made from a clock.
const LeastSourceVersion = 1 << 48
