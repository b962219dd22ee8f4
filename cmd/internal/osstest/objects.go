package osstest

import (
	"bytes"
	"fmt"
	"hash/crc64"
	"io"
	"slices"
	"time"
)

type address struct{ bucket, key string }

// Object is what can be stored.
type Object struct {
	Data []byte
	// Repeat, if above 1, is how often Data is repeated, so that a huge object takes little memory.
	Repeat int
	// Header holds more response headers, such as Content-Encoding or X-Oss-Meta-Site.
	Header map[string]string
	// Archived refuses reads.
	Archived bool
}

// An object never changes: a write puts another in its place.
type object struct {
	Object
	size       int64
	crc        uint64
	modified   time.Time
	appendable bool
}

func newObject(o Object) *object {
	stored := &object{Object: o, modified: time.Now()}
	for range max(o.Repeat, 1) {
		stored.size += int64(len(o.Data))
		stored.crc = crc64.Update(stored.crc, crc64.MakeTable(crc64.ECMA), o.Data)
	}
	return stored
}

func (o *object) etag() string { return fmt.Sprintf(`"%016X%016X"`, o.crc, o.size) }

// writeRange stops at the first error, when the client has gone.
func (o *object) writeRange(w io.Writer, start, end int64) {
	for start < end {
		rest := o.Data[start%int64(len(o.Data)):]
		n, err := w.Write(rest[:min(int64(len(rest)), end-start)])
		if start += int64(n); err != nil {
			return
		}
	}
}

func (o *object) bytes(start, end int64) []byte {
	var content bytes.Buffer
	o.writeRange(&content, start, end)
	return content.Bytes()
}

func (s *Server) lookUp(a address) *object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[a]
}

func (s *Server) store(a address, o *object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[a] = o; o == nil {
		delete(s.objects, a)
	}
}

// Store writes an object, and returns the event of that without sending it.
func (s *Server) Store(key string, o Object) Event {
	stored := newObject(o)
	s.store(address{Bucket, key}, stored)
	return Event{Name: "ObjectCreated:PutObject", Bucket: Bucket, Key: key, Size: stored.size}
}

// Put writes an object and announces it.
func (s *Server) Put(key, content string) { s.Notify(s.Store(key, Object{Data: []byte(content)})) }

// Append adds to an appendable object, and returns the event of that without sending it. Calls for one key come one at a time.
func (s *Server) Append(key, content string) Event {
	var before []byte
	if old := s.lookUp(address{Bucket, key}); old != nil {
		before = old.Data
	}
	stored := newObject(Object{Data: slices.Concat(before, []byte(content))})
	stored.appendable = true
	s.store(address{Bucket, key}, stored)
	return Event{Name: "ObjectCreated:AppendObject", Bucket: Bucket, Key: key, Size: stored.size}
}

// Remove deletes an object, and returns the event of that without sending it.
func (s *Server) Remove(key string) Event {
	s.store(address{Bucket, key}, nil)
	return Event{Name: "ObjectRemoved:DeleteObject", Bucket: Bucket, Key: key}
}

// Keys returns the keys in a bucket, in order.
func (s *Server) Keys(bucket string) (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for a := range s.objects {
		if a.bucket == bucket {
			keys = append(keys, a.key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Content returns what an object holds, or nothing if it is not there.
func (s *Server) Content(bucket, key string) []byte {
	if o := s.lookUp(address{bucket, key}); o != nil {
		return o.bytes(0, o.size)
	}
	return nil
}

// Served counts the bytes of objects that were sent.
func (s *Server) Served() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.served
}
