package oss

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// checksumTries is how often an object may fail its checksum before it is set aside.
const checksumTries = 3

// readObject emits what is new in an object. It returns the version to back up or delete, if there is one.
func (r *run) readObject(ctx context.Context, key string, size int64) (read *version, err error) {
	address := r.address(key)
	unlock, err := r.bookmarks.lock(ctx, address)
	if err != nil {
		return nil, err
	}
	defer unlock()
	mismatches := 0
	attempt := func() (err error) {
		for {
			read, err = r.decode(ctx, key)
			if errors.Is(err, errChecksum) {
				mismatches++
			}
			restart := errors.Is(err, codec.ErrChanged) && r.bookmarks.has(address) || errors.Is(err, errChecksum) && mismatches < checksumTries
			if !restart {
				return r.settle(key, err)
			}
			r.env.Log.Warn("the object is read again from its start", "object", address, "cause", err)
			if err := r.emit(sdk.Batch{Positions: r.bookmarks.remove(address)}); err != nil {
				return err
			}
		}
	}
	err = r.retry(ctx, func() error { return r.onReader(ctx, size, attempt) })
	return read, err
}

// onReader waits for its turn, and then reads on a lasting goroutine, since growing a new stack for the SDK's deep calls
// is a large part of a small object's cost.
func (r *run) onReader(ctx context.Context, size int64, read func() error) error {
	// A large object needs full buffers, so fewer of them are read at once.
	weight := min(1+max(size, 0)>>16, 16, int64(r.settings.Client.MaxConnections))
	if err := r.readers.Acquire(ctx, weight); err != nil {
		return err
	}
	defer r.readers.Release(weight)
	result := make(chan error, 1)
	r.reads <- func() { result <- read() }
	return <-result
}

// settle deals with the failures that no retry can mend, and returns any other.
func (r *run) settle(key string, err error) error {
	address, reason := r.address(key), ""
	refusal, refused := errors.AsType[*codec.Refusal](err)
	switch code := codeOf(err); {
	case code == noSuchKey:
		r.env.Log.Warn("the object is gone: it was removed before it could be read, or its notification is a repeat", "object", address, "missing", r.missing.Add(1))
		return r.emit(sdk.Batch{Positions: r.bookmarks.remove(address)})
	case refused:
		reason = refusal.Reason
	case errors.Is(err, errChecksum):
		reason = address + " does not match its CRC-64, however often it is read; upload it again"
	case code == "InvalidObjectState":
		reason = address + " is archived; restore it, and copy it onto itself to have it read"
	case code == "SymlinkTargetNotExist", code == "InvalidTargetType":
		reason = address + " is a link that leads to no object; mend it, or add it to exclude_pattern"
	default:
		return err
	}
	meta := r.meta(key, nil)
	return r.emit(sdk.Batch{Records: r.deadLetter(address, meta, meta, reason), Positions: r.bookmarks.remove(address)})
}

// decode goes on from the object's bookmark.
func (r *run) decode(ctx context.Context, key string) (*version, error) {
	address := r.address(key)
	from := r.bookmarks.get(address)
	if from.Restart() == 0 {
		from.checksum = checksum{}
	}
	d, err := r.download(ctx, key, from.ETag, from.Restart(), from.checksum)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if known, ok := r.bookmarks.recall(d.version); ok {
		return &known, nil
	}
	source := codec.Source{
		Name: address, Identity: address, Namespace: r.env.Name, Meta: r.meta(key, d),
		Reader: d, Start: from.Restart(), Growing: d.appendable,
	}
	err = r.codec.Decode(ctx, source, from.Mark, func(records []record.Record, at codec.Mark, last bool) error {
		if d.keep = at.Clipped; last && !d.appendable {
			return r.emit(sdk.Batch{Records: records, Positions: r.bookmarks.remove(address)})
		}
		return r.emit(sdk.Batch{Records: records, Positions: r.bookmarks.set(address, bookmark{at, d.etag, d.checksum})})
	})
	if refusal, ok := errors.AsType[*codec.Refusal](err); ok && refusal.Damaged {
		// The checksum tells whether the damage is in the object, or was done on the way.
		if _, err := io.Copy(io.Discard, d); err != nil {
			return nil, err
		}
	}
	if err != nil || d.appendable {
		return nil, err
	}
	r.bookmarks.finish(d.version)
	return new(d.version), nil
}

// meta returns the $meta of an object's records. The download is nil if there is none.
func (r *run) meta(key string, d *download) []byte {
	type properties struct {
		LastModified time.Time         `json:"last_modified"`
		ContentType  string            `json:"content_type"`
		ETag         string            `json:"etag"`
		Size         int64             `json:"size"`
		Metadata     map[string]string `json:"metadata"`
	}
	meta := struct {
		Bucket string `json:"bucket"`
		Key    string `json:"key"`
		*properties
	}{Bucket: r.settings.Bucket, Key: key}
	if d != nil && r.settings.Properties {
		modified, _ := http.ParseTime(d.header.Get("Last-Modified")) // OSS always sends it
		meta.properties = &properties{modified, d.header.Get("Content-Type"), strings.Trim(d.header.Get("ETag"), `"`), d.size, map[string]string{}}
		for header, values := range d.header {
			if name, ok := strings.CutPrefix(strings.ToLower(header), "x-oss-meta-"); ok {
				meta.Metadata[name] = values[0]
			}
		}
	}
	data, _ := json.Marshal(meta) // cannot fail for these types
	return data
}
