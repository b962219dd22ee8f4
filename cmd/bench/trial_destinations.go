package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

func toSink(_ context.Context, l *lab, t trial, f feed) (endpoint, counter, error) {
	arrivals := newTally(f.distinct, func(int) bool { return true })
	url, err := distant(l, serveSink(l, &sink{tally: arrivals, number: inOrderOfArrival(f.distinct), countsDeletes: f.deletes}), t.away)
	return endpoint{"elasticsearch", fmt.Sprintf("urls: [%q]", url)}, func(context.Context) (int, error) {
		distinct, _, fault := arrivals.status()
		return distinct, fault
	}, err
}

func toFile(_ context.Context, l *lab, _ trial, _ feed) (endpoint, counter, error) {
	dir, err := l.tempDir()
	path := filepath.Join(dir, "copy.jsonl")
	return endpoint{"file", fmt.Sprintf("path: %q", path)}, func(context.Context) (int, error) {
		n, err := countLines(path, "")
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		}
		return n, err
	}, err
}

// toMongo leaves the collection to the trial's options.
func toMongo(ctx context.Context, l *lab, t trial, _ feed) (endpoint, counter, error) {
	db := l.mongo.Client.Database(loadDatabase)
	uri, err := distantMongo(l, l.mongo.URI, t.away)
	return endpoint{"mongodb", fmt.Sprintf("uri: %q, database: %s", uri, loadDatabase)}, func(ctx context.Context) (total int, err error) {
		names, err := db.ListCollectionNames(ctx, bson.D{})
		for _, name := range names {
			n, failure := db.Collection(name).EstimatedDocumentCount(ctx)
			total, err = total+int(n), errors.Join(err, failure)
		}
		return total, err
	}, errors.Join(err, db.Drop(ctx))
}

// toSearch writes to an index of a real server, which is removed with all that a rebuild makes of it.
func toSearch(server *testbed.Search) destination {
	const index = database + "_survey"
	return func(ctx context.Context, l *lab, _ trial, _ feed) (endpoint, counter, error) {
		l.onClose(func() {
			_ = server.Do(context.WithoutCancel(ctx), http.MethodDelete, "/"+index+"*?expand_wildcards=all", "", nil) // what is left fails the next run
		})
		properties := fmt.Sprintf("urls: [%q], index: %s, template: {settings: {number_of_replicas: 0}}", server.URL, index)
		return endpoint{"elasticsearch", properties}, func(ctx context.Context) (int, error) {
			var found struct{ Count int }
			err := errors.Join(
				server.Do(ctx, http.MethodPost, "/"+index+"/_refresh", "", nil),
				server.Do(ctx, http.MethodGet, "/"+index+"/_count", "", &found),
			)
			return found.Count, err
		}, nil
	}
}
