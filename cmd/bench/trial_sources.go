package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// copyOf reads a data set by a first copy.
func copyOf(d dataset, joined ...dataset) source {
	return func(ctx context.Context, l *lab, t trial) (feed, error) {
		for _, other := range joined {
			if _, err := other.load(ctx, l, false); err != nil {
				return feed{}, err
			}
		}
		return d.scaled(l).feed(ctx, l, t, false)
	}
}

// backlogOf reads a data set's history from the change stream.
func backlogOf(d dataset) source {
	return func(ctx context.Context, l *lab, t trial) (feed, error) { return d.scaled(l).feed(ctx, l, t, true) }
}

func (d dataset) feed(ctx context.Context, l *lab, t trial, backlog bool) (feed, error) {
	since, err := d.load(ctx, l, backlog)
	if err != nil {
		return feed{}, err
	}
	uri, err := distantMongo(l, l.mongo.URI, t.away)
	f := feed{endpoint: endpoint{"mongodb", fmt.Sprintf("uri: %q, namespaces: [%s]", uri, d.namespace())}, documents: d.count}
	if backlog { // a run that ended by itself would first search the rest of the oplog
		f.Properties += fmt.Sprint(", copy: false, start_at: ", since)
		f.follows, f.deletes = true, d.history == deleted
	}
	if d.history == hammered {
		f.distinct = hammeredCount
	}
	return f, err
}

// A text is files that repeat a few records, between a head and a tail.
type text struct {
	records    int
	files      int    // if more than one
	record     string // with its separator; unset, medium documents as JSON lines
	head, tail string
	extra      int // records in the tail
	pack       func([]byte) ([]byte, error)
	properties string
	follow     bool
}

func (x text) open(_ context.Context, l *lab, _ trial) (feed, error) {
	dir, err := l.tempDir()
	if err != nil {
		return feed{}, err
	}
	files, records := l.scaled(max(x.files, 1)), [][]byte{[]byte(x.record)}
	each := max(l.scaled(x.records)/files, 1)
	if x.record == "" {
		if records, err = distinctLines(min(each, 2000)); err != nil {
			return feed{}, err
		}
	}
	content := []byte(x.head)
	for n := range each {
		content = append(content, records[n%len(records)]...)
	}
	if content = append(content, x.tail...); x.pack != nil {
		content, err = x.pack(content)
	}
	for n := 0; n < files && err == nil; n++ {
		err = os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".log")), content, 0o600)
	}
	properties := fmt.Sprintf("path: %q, follow: %t, %s", filepath.Join(dir, "*.log"), x.follow, x.properties)
	return feed{endpoint: endpoint{"file", properties}, documents: files * (each + x.extra), follows: x.follow}, err
}

func gzipped(content []byte) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(content)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// zstandard has a window too small to hold the repeats, which would make unpacking a mere copy.
func zstandard(content []byte) ([]byte, error) {
	w, err := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
	if err != nil {
		return nil, err
	}
	return w.EncodeAll(content, nil), nil
}

func (b bucket) open(_ context.Context, l *lab, _ trial) (feed, error) {
	if err := b.fill(l); err != nil {
		return feed{}, err
	}
	return feed{endpoint: endpoint{"oss", b.start(l).Properties()}, documents: b.objects * b.lines * b.repeat}, nil
}

func (b backfill) open(_ context.Context, l *lab, _ trial) (feed, error) {
	if err := b.load(l); err != nil {
		return feed{}, err
	}
	return feed{endpoint: endpoint{"couchbase", b.access.Properties()}, documents: b.count}, nil
}
