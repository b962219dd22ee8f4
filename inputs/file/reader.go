package file

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

const (
	chunkBytes = 512 << 10
	// excerptBytes is how much of an oversized line its dead letter keeps.
	excerptBytes = 1024
)

// A reader turns one file after another into batches, in the same memory.
type reader struct {
	*input
	emit     sdk.Emit
	progress sdk.Progress // Done counts the files before this one

	buffer  []byte
	keys    []byte
	records []record.Record

	file listing
	meta []byte
	at   position
	now  int64
}

func (r *reader) readFile(ctx context.Context, f listing, stored []byte) error {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		r.env.Log.Warn("the file was removed before it could be read", "path", f.path)
		return nil
	} else if err != nil {
		return explain(f.path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := checkEncoding(file); err != nil {
		return err
	}
	at, intact, err := resume(file, info, stored)
	if err != nil {
		return err
	}
	if !intact {
		r.env.Log.Warn("the file was replaced or truncated, so it is read from its start", "path", f.path)
	}
	modified := settledTime(info)
	if intact && at.Offset >= f.size && at.Modified == modified {
		return nil
	}
	r.file, r.at, r.at.Modified = f, at, modified
	r.meta = append(rawbson.AppendQuoted([]byte(`{"path":`), []byte(f.path)), '}')
	return r.readLines(ctx, io.NewSectionReader(file, at.Offset, max(0, f.size-at.Offset)))
}

func (r *reader) readLines(ctx context.Context, source io.Reader) error {
	for held := 0; ctx.Err() == nil; {
		// Reading at least as much as is held keeps the cost of a long line linear.
		size := held + max(chunkBytes, min(held, r.maxLine-held))
		if len(r.buffer) < size {
			r.buffer = append(make([]byte, 0, size+chunkBytes/8), r.buffer[:held]...)[:size+chunkBytes/8]
		}
		n, err := io.ReadFull(source, r.buffer[held:size])
		ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !ended {
			return err
		}
		r.now = time.Now().UnixMilli()
		rest := r.addWholeLines(r.buffer[:held+n])
		switch {
		case ended:
			r.addLastLine(rest)
			return r.flush()
		case len(rest) > r.maxLine+len("\r"):
			rest, err = r.skipLongLine(rest, source)
		case len(rest) < held+n:
			err = r.flush()
		}
		if err != nil {
			return err
		}
		held = copy(r.buffer, rest)
	}
	return ctx.Err()
}

// addWholeLines returns what follows the last line end.
func (r *reader) addWholeLines(data []byte) (rest []byte) {
	taken := 0
	for {
		n := bytes.IndexByte(data[taken:], '\n')
		if n < 0 {
			r.at.pass(data[:taken])
			return data[taken:]
		}
		r.add(data[taken:taken+n], r.at.Offset+int64(taken))
		r.at.Lines++
		taken += n + 1
	}
}

func (r *reader) addLastLine(line []byte) {
	if readable := r.add(line, r.at.Offset); !readable {
		r.at.Unfinished = new(r.at.mark)
	}
	r.at.pass(line)
}

// skipLongLine reports the line that begins with start, reads past it, and returns what follows it.
func (r *reader) skipLongLine(start []byte, source io.Reader) (rest []byte, err error) {
	r.addRecord(start[:excerptBytes], r.at.Offset, r.tooLong())
	// The position stays before the line until its end is found.
	if err := r.flush(); err != nil {
		return nil, err
	}
	r.at.pass(start)
	for {
		n, err := source.Read(r.buffer[:chunkBytes])
		if end := bytes.IndexByte(r.buffer[:n], '\n'); end >= 0 {
			r.at.pass(r.buffer[:end])
			return r.buffer[end:n], nil
		}
		if r.at.pass(r.buffer[:n]); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (r *reader) tooLong() string {
	return fmt.Sprintf("the line is longer than %s; raise max_line_bytes, or put each object on a line of its own", settings.Size(r.maxLine))
}

func (r *reader) add(line []byte, offset int64) (readable bool) {
	if len(bytes.TrimSuffix(line, []byte("\r"))) > r.maxLine {
		r.addRecord(line[:excerptBytes], offset, r.tooLong())
		return false
	}
	if line = trim(line); len(line) == 0 {
		return true
	}
	fault := faultOf(line)
	r.addRecord(line, offset, fault)
	return fault == ""
}

func (r *reader) addRecord(body []byte, offset int64, fault string) {
	r.keys = record.AppendHashKey(r.keys, r.file.path, offset, body)
	line := record.Record{
		Op: record.Append, Format: record.JSON, Namespace: r.namespace, Time: r.now,
		Key: r.keys[len(r.keys)-record.HashKeySize:], Body: body, Meta: r.meta,
	}
	if fault != "" {
		line.Extra = &record.Extra{Unreadable: fmt.Sprintf("%s:%d: %s", r.file.path, r.at.Lines+1, fault)}
	}
	r.records = append(r.records, line)
}

func (r *reader) flush() error {
	stored, err := json.Marshal(r.at)
	if err != nil {
		return err
	}
	err = r.emit(sdk.Batch{
		Records: r.records, Positions: map[string][]byte{positionKey(r.file.path): stored},
		Progress: r.progressAt(min(r.at.Offset, r.file.size)),
	})
	r.records, r.keys = r.records[:0], r.keys[:0]
	return err
}

func (r *reader) progressAt(offset int64) *sdk.Progress {
	return &sdk.Progress{Done: r.progress.Done + offset, Total: r.progress.Total, Bytes: true}
}
