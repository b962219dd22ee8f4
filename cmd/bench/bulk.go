package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// A bulkScanner reads bulk requests. It shares the cores with the tool being
// measured, so it decodes no JSON and allocates nothing for a document.
type bulkScanner struct {
	buffer []byte
	unzip  gzip.Reader
	number func(id []byte) (int, bool)

	// The outcome of the last scan.
	numbers []int
	deleted []int
	sample  sample
	reply   bulkReply
}

// maxLine has room for the largest BSON document as JSON.
const maxLine = 64 << 20

func newBulkScanner() *bulkScanner {
	return &bulkScanner{buffer: make([]byte, 256<<10), number: documentNumber, sample: sample{}}
}

func (b *bulkScanner) scan(r *http.Request, defaultIndex string) error {
	body := io.Reader(r.Body)
	if r.Header.Get("Content-Encoding") == "gzip" {
		if err := b.unzip.Reset(body); err != nil {
			return err
		}
		body = &b.unzip
	}
	b.numbers, b.deleted = b.numbers[:0], b.deleted[:0]
	clear(b.sample)
	b.reply.begin(newPathFilter(r.URL.Query().Get("filter_path")))

	lines := bufio.NewScanner(body)
	lines.Buffer(b.buffer, maxLine)
	for lines.Scan() {
		action := lines.Bytes()
		op, id := stringAfter(action, `{"`), stringAfter(action, `"_id":"`)
		n, ok := b.number(id)
		if !ok {
			return errors.Join(fmt.Errorf("no known id in %.200s", action), lines.Err())
		}
		b.reply.add(op, id, action, defaultIndex)
		if string(op) == "delete" {
			b.deleted = append(b.deleted, n)
			continue
		}
		if !lines.Scan() {
			return errors.Join(fmt.Errorf("document %d has no body", n), lines.Err())
		}
		b.numbers = append(b.numbers, n)
		if n < sampleSize {
			b.sample[n] = bytes.Clone(lines.Bytes())
		}
	}
	b.reply.end()
	return lines.Err()
}

// stringAfter returns what lies between opening and the next quote.
func stringAfter(line []byte, opening string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(opening))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return value
}

// A bulkReply says that every action succeeded, at a real server's length,
// since reading the reply is part of a tool's work.
type bulkReply struct {
	text []byte

	// What the filter leaves of an item. Each member has a comma after it.
	index, id bool
	constant  string
}

func (r *bulkReply) begin(filter pathFilter) {
	r.index, r.id = filter.keeps("items", "index", "_index"), filter.keeps("items", "index", "_id")
	r.constant = filter.members([]string{"items", "index"},
		`"_version":7454872461312000001`, `"result":"created"`, `"_shards":{"total":2,"successful":1,"failed":0}`,
		`"_seq_no":100000`, `"_primary_term":1`, `"status":201`)
	r.text = append(r.text[:0], '{')
	r.text = append(r.text, filter.members(nil, `"took":12`, `"errors":false`)...)
	if r.hasItems() {
		r.text = append(r.text, `"items":[`...)
	}
}

func (r *bulkReply) hasItems() bool { return r.index || r.id || r.constant != "" }

func (r *bulkReply) add(op, id, action []byte, defaultIndex string) {
	if !r.hasItems() {
		return
	}
	r.put(`{"`, op, `":{`)
	if r.index {
		index := stringAfter(action, `"_index":"`)
		if len(index) == 0 {
			index = []byte(defaultIndex)
		}
		r.put(`"_index":"`, index, `",`)
	}
	if r.id {
		r.put(`"_id":"`, id, `",`)
	}
	r.text = append(r.text, r.constant...)
	r.closeWith("}},")
}

func (r *bulkReply) end() {
	if r.hasItems() {
		r.closeWith("]")
	}
	r.closeWith("}")
}

func (r *bulkReply) put(before string, value []byte, after string) {
	r.text = append(append(append(r.text, before...), value...), after...)
}

func (r *bulkReply) closeWith(closing string) {
	r.text = append(bytes.TrimSuffix(r.text, []byte(",")), closing...)
}

// A pathFilter is a request's filter_path: dotted paths, in which * is any one
// name. An empty filter keeps everything.
type pathFilter [][]string

func newPathFilter(text string) pathFilter {
	var filter pathFilter
	for path := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		filter = append(filter, strings.Split(path, "."))
	}
	return filter
}

func (f pathFilter) keeps(path ...string) bool {
	return len(f) == 0 || slices.ContainsFunc(f, func(pattern []string) bool {
		return len(pattern) <= len(path) && slices.EqualFunc(pattern, path[:len(pattern)], func(want, name string) bool {
			return want == "*" || want == name
		})
	})
}

// members joins those JSON members of the object at parent that are kept.
func (f pathFilter) members(parent []string, members ...string) string {
	var kept strings.Builder
	for _, member := range members {
		name, _, _ := strings.Cut(member[1:], `"`)
		if f.keeps(slices.Concat(parent, []string{name})...) {
			kept.WriteString(member + ",")
		}
	}
	return kept.String()
}
