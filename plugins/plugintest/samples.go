package plugintest

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

const (
	sampleCount = 10
	shortText   = "two\nlines, \"quotes\" and é"
	callsAtOnce = 4
)

// samples returns records that no earlier run has written, in JSON and BSON by turns. Each body holds its key's text.
func samples(op record.Op, count int, text string) []record.Record {
	run, now := strings.ToLower(rand.Text()), time.Now().UnixMilli()
	records := make([]record.Record, count)
	for i := range records {
		key := fmt.Sprintf("%s-%04d", run, i)
		r := record.Record{Op: op, Format: record.Format(i % 2), Namespace: "plugintest", Key: record.StringKey(key), Time: now}
		if op != record.Append {
			r.Namespace, r.Version = "plugintest.plugintest", 10
		}
		if r.Format == record.BSON {
			r.Body = bsonBody(key, text)
		} else {
			r.Body, _ = json.Marshal(map[string]string{"sample": key, "message": text}) // text always encodes
		}
		records[i] = r
	}
	return records
}

// largeSamples come to more than the 4 MiB that a gRPC server takes by default.
func largeSamples() []record.Record {
	return samples(record.Append, 80, strings.Repeat("large ", 10_000))
}

// samplesWithOneBroken returns records of which one holds a string that runs past the end of its document.
func samplesWithOneBroken() (records []record.Record, broken int) {
	records, broken = samples(record.Append, 3, shortText), 1
	body := records[broken].Body
	binary.LittleEndian.PutUint32(body[bytes.Index(body, []byte("sample"))+len("sample")+1:], 1<<20)
	return records, broken
}

func bsonBody(key, text string) []byte {
	body := make([]byte, 4)
	for _, field := range [][2]string{{"sample", key}, {"message", text}} {
		body = append(append(append(body, byte(rawbson.String)), field[0]...), 0)
		body = rawbson.AppendString(body, field[1])
	}
	body = append(body, 0)
	binary.LittleEndian.PutUint32(body, uint32(len(body)))
	return body
}

// changed returns the records as a later or earlier change of the same keys.
func changed(records []record.Record, op record.Op, version int64) []record.Record {
	changes := make([]record.Record, len(records))
	for i, r := range records {
		if r.Op, r.Version = op, version; !op.HasBody() {
			r.Body = nil
		}
		changes[i] = r
	}
	return changes
}

func isObject(r *record.Record) bool {
	text, err := r.AppendJSON(nil)
	return err == nil && json.Valid(text) && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

func checkFailures(failures []*pb.Failure, sent int) error {
	for _, f := range failures {
		if int(f.Index) >= sent {
			return fmt.Errorf("it reported a failure for record %d of %d; count from 0 within the batch", f.Index, sent)
		}
		if f.Reason == "" {
			return fmt.Errorf("it gave no reason for the failure of record %d; say what is wrong and what to do", f.Index)
		}
	}
	return nil
}
