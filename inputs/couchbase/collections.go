package couchbase

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/couchbase/gocbcore/v10"

	"github.com/datastream-director/datastream/plugins/record"
)

// manifest names the bucket's collections, as scope.collection, by their ids. An id is never used twice.
type manifest struct {
	UID         uint64            `json:"uid"`
	Collections map[uint32]string `json:"collections"`
}

// manifest waits for one that is at least as new as uid, since the nodes learn of a change one by one.
func (b *bucket) manifest(ctx context.Context, uid uint64) (manifest, error) {
	m, err := backoff.Retry(ctx, func() (manifest, error) {
		m, err := b.anyManifest(ctx)
		if err == nil && m.UID < uid {
			err = errors.New("the node has an older list than one that was seen before")
		}
		return m, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return m, explain("list the collections", err)
	}
	return m, nil
}

func (b *bucket) anyManifest(ctx context.Context) (manifest, error) {
	reply, err := await(ctx, func(done func(*gocbcore.GetCollectionManifestResult, error)) (gocbcore.PendingOp, error) {
		return b.requests.GetCollectionManifest(gocbcore.GetCollectionManifestOptions{}, done)
	})
	var parsed gocbcore.Manifest
	if err == nil {
		err = json.Unmarshal(reply.Manifest, &parsed)
	}
	m := manifest{UID: parsed.UID, Collections: map[uint32]string{}}
	for _, scope := range parsed.Scopes {
		for _, collection := range scope.Collections {
			m.Collections[collection.UID] = scope.Name + "." + collection.Name
		}
	}
	return m, err
}

func (in *input) namespaceOf(collection string) string { return in.Bucket + "." + collection }

func (in *input) reads(namespace string) bool {
	collection, within := strings.CutPrefix(namespace, in.Bucket+".")
	return within && in.selection.matches(collection)
}

// learnOf brings the manifest up to a collection's creation or drop, unless it is past that already.
func (r *reader) learnOf(ctx context.Context, e *event) error {
	_, known := r.watch.Manifest.Collections[e.CollectionID]
	if e.id < r.watch.Manifest.UID || known == (e.kind == collectionCreated) {
		return nil
	}
	// Of several events that lead to one manifest, all but the last carry the uid of the one before.
	current, err := r.bucket.manifest(ctx, max(e.id, r.watch.Manifest.UID+1))
	if err != nil {
		return err
	}
	return r.adopt(current)
}

// adopt takes on a newer manifest, and sends a drop for each collection that has gone. The first vbucket to tell of
// a drop thus speaks for all: what the others still send of that collection has an unknown id, and is passed over.
func (r *reader) adopt(current manifest) error {
	var dropped []string
	for id, name := range r.watch.Manifest.Collections {
		if _, exists := current.Collections[id]; !exists && r.selection.matches(name) {
			dropped = append(dropped, r.namespaceOf(name))
		}
	}
	r.watch.Manifest, r.namespaces = current, map[uint32]string{}
	for id, name := range current.Collections {
		if r.selection.matches(name) {
			r.namespaces[id] = r.namespaceOf(name)
		}
	}
	if dropped != nil {
		var share *record.Share
		if len(r.vbuckets) < r.bucket.vbuckets { // the other members or shards may already be filling a collection of the same name
			share = r.shareOf(r.vbuckets)
		}
		version := r.rebase(r.vbuckets...)
		for _, namespace := range dropped {
			r.addDrop(namespace, version, share)
		}
	}
	r.out.positions[watchKey] = r.watch.encode()
	return r.flush()
}

func (r *reader) collectionIDs() []uint32 { return slices.Sorted(maps.Keys(r.namespaces)) }
