package oss

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
)

func TestAnAppendedObjectYieldsEachWholeLineOnce(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines, delete: true")
	first := s.Append("a.log", "a\nb\nc")
	s.Notify(first, first)
	s.run()
	s.expect("message", "a", "b")
	second := s.Append("a.log", "d\ne\n")
	s.Notify(second, first, second)
	s.run()
	s.expect("message", "a", "b", "cd", "e")
	same(t, s.Keys(osstest.Bucket), "a.log")
}

func TestAnAppendIsReadByRangeUnlessTheObjectIsNew(t *testing.T) {
	s := newScene(t, osstest.Options{}, "")
	text, want := numbered("old", 5000)
	s.Notify(s.Append("a.log", text))
	s.run()
	s.Notify(s.Append("a.log", `{"id":"more"}`+"\n"))
	s.run()
	if extra := s.Served() - int64(len(text)); extra > 1000 {
		t.Errorf("%d bytes were sent for one more line", extra)
	}
	for _, count := range []int{9000, 3} {
		text, ids := numbered(fmt.Sprint("new", count), count)
		s.Remove("a.log")
		s.Notify(s.Append("a.log", text))
		s.run()
		want = append(want, ids...)
	}
	s.expect("id", append(want, "more")...)
	s.expectLetters()
}

func TestARepeatedNotificationIsNotReadAgain(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines")
	event := s.Store("a", osstest.Object{Data: []byte("a\nb\n")})
	s.Notify(event, event, event)
	s.run()
	s.expect("message", "a", "b")
}

func TestTextEdges(t *testing.T) {
	s := newScene(t, osstest.Options{}, "delete: true")
	s.Put("a.json", "\uFEFF{\"a\":0}\r\n\r\n{bad\r\n{\"a\":1}{\"a\":2}\n{\"a\":\""+strings.Repeat("x", 20<<20)+"\"}\n{\"a\":3}")
	s.Put("b.json", `[{"a":4},{"a":5}]`)
	s.run()
	s.expect("a", "0", "1", "2", "3", "4", "5")
	s.expectLetters("oss://logs/a.json:3: the line is not JSON", "oss://logs/a.json:5: the line is longer than")
	same(t, s.Keys(osstest.Bucket), "a.json") // it has the only copy of the long line
}

func TestWhatCannotBeReadIsSetAsideAndTheQueueMoves(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines, delete: true")
	cut := gzipped("before the cut\nhalf")
	s.Put("two.gz", gzipped("a\n")+gzipped("b\n"))
	s.Put("empty.gz", "")
	s.Put("cut.gz", cut[:len(cut)-6])
	s.Put("no-suffix", gzipped("c\n"))
	s.Put("app.jar", "PK\x03\x04\x14\x00\x08\x00\x08\x00\nwords\n")
	s.Put("wrong-crc", "never\n")
	s.Notify(s.Store("encoded", osstest.Object{Data: []byte(gzipped("d\n")), Header: map[string]string{"Content-Encoding": "gzip"}}))
	s.Notify(s.Store("cold", osstest.Object{Data: []byte("never\n"), Archived: true}))
	s.Notify(osstest.Event{Name: "ObjectCreated:PutObject", Bucket: "other", Key: "x"})
	s.Send("hello")
	s.SetHooks(osstest.Hooks{Download: func(key string, _ int64) osstest.Fault { return osstest.Fault{WrongCRC: key == "wrong-crc"} }})
	s.Once(3)
	s.expect("message", "a", "b", "c", "d", "before the cut")
	s.expectLetters("cut.gz is gzip data that is cut short", "app.jar is binary", "wrong-crc does not match its CRC-64", "cold is archived",
		`is about "x" in bucket other`, "is not an OSS notification")
	if same(t, s.Keys(osstest.Bucket), "cut.gz", "app.jar", "wrong-crc", "cold"); s.Queue().Left > 0 {
		t.Errorf("the queue: %+v", s.Queue())
	}
}

func TestABrokenDownloadGoesOnByRange(t *testing.T) {
	s := newScene(t, osstest.Options{}, "")
	plain, plainIDs := numbered("plain", 6000)
	packed, packedIDs := numbered("packed", 6000)
	packed = gzipped(packed)
	s.Put("plain", plain)
	s.Put("packed", packed)
	s.SetHooks(osstest.Hooks{Download: func(string, int64) osstest.Fault { return osstest.Fault{CutAfter: 10_000} }})
	s.run()
	if s.expect("id", slices.Concat(plainIDs, packedIDs)...); s.Served() != int64(len(plain)+len(packed)) {
		t.Errorf("%d bytes were sent for objects of %d", s.Served(), len(plain)+len(packed))
	}
}

func TestAFailingObjectIsKeptAndDelaysNoOther(t *testing.T) {
	s := newScene(t, osstest.Options{}, "delete: true")
	text, ids := numbered("a", 6000)
	s.SetHooks(osstest.Hooks{Download: func(key string, offset int64) osstest.Fault {
		if key == "a" && offset > 0 {
			return osstest.Fault{Status: http.StatusForbidden, Code: "AccessDenied"}
		}
		return osstest.Fault{CutAfter: 700_000}
	}})
	s.Put("a", text)
	d := s.Start()
	d.AwaitTrouble("allow oss:GetObject")
	s.Put("b", `{"id":"b"}`)
	d.Until(func() error {
		if keys, left := s.Keys(osstest.Bucket), s.Queue().Left; !slices.Equal(keys, []string{"a"}) || left != 1 {
			return fmt.Errorf("%q and %d messages are left", keys, left)
		}
		return nil
	})
	s.SetHooks(osstest.Hooks{})
	awaitEmpty(d, s.Server)
	s.expect("id", append(ids, "b")...)
	same(t, s.Keys(osstest.Bucket))
}

func TestAnOverwriteIsNeverMixedWithTheOldContent(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines")
	s.Put("early", "old\n")
	s.Store("early", osstest.Object{Data: []byte("new\n")})
	s.Put("midway", "aaaa\nbbbb\n")
	var overwritten atomic.Bool
	s.SetHooks(osstest.Hooks{Download: func(key string, offset int64) osstest.Fault {
		if key == "midway" && offset > 0 && !overwritten.Swap(true) {
			s.Store(key, osstest.Object{Data: []byte("cccc\ndddd\n")})
		}
		return osstest.Fault{CutAfter: 7}
	}})
	s.run()
	s.expect("message", "new", "cccc", "dddd")
}

func TestOddKeysAndBackups(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines, delete: true, backup_to_dir: saved/here, backup_to_bucket: archive, backup_add_prefix: old/")
	keys := []string{"日志 a+b.log", "../../up.log", "a//b?c=%20#d"}
	for _, key := range keys {
		s.Put(key, key)
	}
	s.Put("gone", "never")
	s.Remove("gone")
	e2e.Contains(t, s.run(), "oss://logs/gone", "missing=1")
	s.expect("from.key", keys...)
	s.expect("from.bucket", "logs", "logs", "logs")
	for i, name := range []string{"日志 a+b.log", "%2E%2E/%2E%2E/up.log", "a/%/b?c=%2520#d"} {
		same(t, []string{s.Read("saved/here/" + name), string(s.Content(osstest.BackupBucket, "old/"+keys[i]))}, keys[i], keys[i])
	}
	same(t, append(s.Keys(osstest.Bucket), s.Read("up.log")), "")
}

func TestALargeObjectIsBackedUpInParts(t *testing.T) {
	s := newScene(t, osstest.Options{}, "delete: true, backup_to_bucket: archive")
	event := s.Store("large", osstest.Object{Data: []byte(`{"id":"x"}` + strings.Repeat(" ", 1<<20) + "\n"), Repeat: 201})
	s.Notify(event)
	s.run()
	if size := len(s.Content(osstest.BackupBucket, "large")); int64(size) != event.Size || s.Keys(osstest.Bucket) != nil {
		t.Errorf("%d of %d bytes are backed up, and %q are left", size, event.Size, s.Keys(osstest.Bucket))
	}
}

func TestOnlyTheChosenObjectsAreRead(t *testing.T) {
	s := newScene(t, osstest.Options{}, `codec: csv, prefix: in/, exclude_pattern: '\.tmp$', include_object_properties: true,
  backup_to_bucket: logs, backup_add_prefix: in/done/`)
	for _, key := range []string{"out/a", "in/a.tmp", "in/folder/", "in/done/b"} {
		s.Put(key, "id\nnever\n")
	}
	s.Store("in/part", osstest.Object{Data: []byte("id\nnever\n")})
	for _, name := range []string{"ObjectCreated:UploadPart", "ObjectDownloaded:GetObject"} {
		s.Notify(osstest.Event{Name: name, Bucket: osstest.Bucket, Key: "in/part"})
	}
	s.Notify(s.Store("in/a", osstest.Object{Data: []byte("id\n7\n"), Header: map[string]string{"X-Oss-Meta-Site": "east"}}))
	s.run()
	s.expect("[id,from.size,from.content_type,from.metadata.site]", `["7",5,"text/plain","east"]`)
	same(t, []string{string(s.Content(osstest.Bucket, "in/done/in/a"))}, "id\n7\n")
}

func TestBackfillReadsOldObjectsOnce(t *testing.T) {
	s := newScene(t, osstest.Options{}, "codec: lines, backfill: true, prefix: 'in +/'")
	want := []string{"announced"}
	for n := range 250 {
		want = append(want, fmt.Sprint("in +/日 ", n))
		s.Store(want[n+1], osstest.Object{Data: []byte(want[n+1])})
	}
	s.Store("out", osstest.Object{Data: []byte("never")})
	s.Once(0)
	s.Put("in +/new", "announced")
	s.Once(0)
	s.expect("message", want...)
}
