package osstest

import (
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const crcHeader = "X-Oss-Hash-Crc64ecma"

func (s *Server) serveOSS(w http.ResponseWriter, r *http.Request, _ []byte) {
	var a address
	a.bucket, a.key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch code, query := s.judgeOSS(r), r.URL.Query(); {
	case code != "":
		refuse(w, http.StatusForbidden, code)
	case a.bucket != Bucket && a.bucket != BackupBucket:
		refuse(w, http.StatusNotFound, "NoSuchBucket")
	case a.key == "":
		s.list(w, a.bucket, query)
	case r.Method == http.MethodGet, r.Method == http.MethodHead:
		s.get(w, r, a)
	case r.Method == http.MethodPut:
		s.copy(w, r, a)
	case r.Method == http.MethodPost:
		s.multipart(w, a, query.Get("uploadId"))
	case r.Method == http.MethodDelete && !query.Has("uploadId"):
		if hook := s.currentHooks().Delete; hook != nil {
			hook(a.key)
		}
		s.store(a, nil)
		w.WriteHeader(http.StatusNoContent)
	default:
		refuse(w, http.StatusMethodNotAllowed, "MethodNotAllowed")
	}
}

// parseRange returns the whole object, and false, for what is no range.
func parseRange(text string, size int64) (start, end int64, ok bool) {
	n, _ := fmt.Sscanf(text, "bytes=%d-%d", &start, &end)
	if end++; n < 2 {
		end = size
	}
	return start, end, n > 0
}

func (s *Server) get(w http.ResponseWriter, r *http.Request, a address) {
	var fault Fault
	if hook := s.currentHooks().Download; hook != nil && r.Method == http.MethodGet {
		start, _, _ := parseRange(r.Header.Get("Range"), 0)
		fault = hook(a.key, start)
	}
	o := s.lookUp(a)
	switch match := r.Header.Get("If-Match"); {
	case fault.Status != 0:
		refuse(w, fault.Status, fault.Code)
	case o == nil:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	case o.Archived && r.Method == http.MethodGet:
		refuse(w, http.StatusForbidden, "InvalidObjectState")
	case match != "" && match != o.etag():
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	default:
		s.send(w, r, o, fault)
	}
}

func (s *Server) send(w http.ResponseWriter, r *http.Request, o *object, fault Fault) {
	start, end, ranged := parseRange(r.Header.Get("Range"), o.size)
	switch standard := r.Header.Get("X-Oss-Range-Behavior") == "standard"; {
	case ranged && standard && start >= o.size:
		refuse(w, http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
		return
	case standard:
		end = min(end, o.size)
	case start >= o.size || end > o.size:
		start, end, ranged = 0, o.size, false
	}
	h, status := w.Header(), http.StatusOK
	o.describe(h)
	if fault.WrongCRC {
		h.Set(crcHeader, strconv.FormatUint(o.crc+1, 10))
	}
	if !ranged && o.size >= 1024 && h.Get("Content-Encoding") == "" && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		h.Del("ETag")
		h.Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		o.writeRange(packer, 0, o.size)
		return
	}
	if h.Set("Content-Length", strconv.FormatInt(end-start, 10)); ranged {
		h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, o.size))
		status = http.StatusPartialContent
	}
	if w.WriteHeader(status); r.Method == http.MethodHead {
		return
	}
	if fault.CutAfter > 0 {
		end = min(end, start+fault.CutAfter) // the server closes a connection whose body falls short
	}
	s.mu.Lock()
	s.served += end - start
	s.mu.Unlock()
	o.writeRange(w, start, end)
}

func (o *object) describe(h http.Header) {
	h.Set("Content-Type", "text/plain")
	h.Set("ETag", o.etag())
	h.Set("Last-Modified", o.modified.UTC().Format(http.TimeFormat))
	h.Set(crcHeader, strconv.FormatUint(o.crc, 10))
	if h.Set("X-Oss-Object-Type", "Normal"); o.appendable {
		h.Set("X-Oss-Object-Type", "Appendable")
		h.Set("X-Oss-Next-Append-Position", strconv.FormatInt(o.size, 10))
	}
	for name, value := range o.Header {
		h.Set(name, value)
	}
}

type written struct{ ETag string }

func (s *Server) copy(w http.ResponseWriter, r *http.Request, to address) {
	bucket, escaped, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("X-Oss-Copy-Source"), "/"), "/")
	key, _ := url.PathUnescape(escaped)
	o, query := s.lookUp(address{bucket, key}), r.URL.Query()
	switch match := r.Header.Get("X-Oss-Copy-Source-If-Match"); {
	case o == nil:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	case match != "" && match != o.etag():
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case query.Has("uploadId"):
		start, end, _ := parseRange(r.Header.Get("X-Oss-Copy-Source-Range"), o.size)
		number, _ := strconv.Atoi(query.Get("partNumber"))
		part := o.bytes(start, end)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.uploads[query.Get("uploadId")][number] = part
		answer(w, http.StatusOK, "CopyPartResult", written{o.etag()})
	default:
		s.store(to, o)
		w.Header().Set(crcHeader, strconv.FormatUint(o.crc, 10))
		answer(w, http.StatusOK, "CopyObjectResult", written{o.etag()})
	}
}

// multipart starts an upload, or completes the one with an id.
func (s *Server) multipart(w http.ResponseWriter, a address, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id == "" {
		id = rand.Text()
		s.uploads[id] = map[int][]byte{}
		answer(w, http.StatusOK, "InitiateMultipartUploadResult", struct {
			ID string `xml:"UploadId"`
		}{id})
		return
	}
	var data []byte
	for _, number := range slices.Sorted(maps.Keys(s.uploads[id])) {
		data = append(data, s.uploads[id][number]...)
	}
	delete(s.uploads, id)
	s.objects[a] = newObject(Object{Data: data})
	w.Header().Set(crcHeader, strconv.FormatUint(s.objects[a].crc, 10))
	answer(w, http.StatusOK, "CompleteMultipartUploadResult", written{s.objects[a].etag()})
}

// list gives short pages, as OSS may.
func (s *Server) list(w http.ResponseWriter, bucket string, query url.Values) {
	const pageSize = 100
	type entry struct {
		Key  string
		Size int64
	}
	page := struct {
		EncodingType, NextContinuationToken string
		IsTruncated                         bool
		Contents                            []entry
	}{EncodingType: "url"}
	after := cmp.Or(query.Get("continuation-token"), query.Get("start-after"))
	for _, key := range s.Keys(bucket) {
		if o := s.lookUp(address{bucket, key}); o != nil && key > after && strings.HasPrefix(key, query.Get("prefix")) {
			if page.IsTruncated = len(page.Contents) == pageSize; page.IsTruncated {
				page.NextContinuationToken = page.Contents[pageSize-1].Key
				break
			}
			page.Contents = append(page.Contents, entry{escape(key), o.size})
		}
	}
	answer(w, http.StatusOK, "ListBucketResult", page)
}
