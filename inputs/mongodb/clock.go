package mongodb

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// clusterTime is seconds<<32 | increment.
type clusterTime int64

func clusterTimeOf(t bson.Timestamp) clusterTime { return clusterTime(t.T)<<32 | clusterTime(t.I) }

func (t clusterTime) timestamp() *bson.Timestamp {
	return &bson.Timestamp{T: uint32(t >> 32), I: uint32(t)}
}

func (t clusterTime) wall() time.Time { return time.Unix(int64(t>>32), 0).UTC() }

// A version's last byte tells apart the changes that one transaction makes to one key, since they share a time.
// A copy has seen all of them.
const (
	lastOrdinal = 254
	copyOrdinal = 255
)

// lift raises versions above those that Monstache has left. What it makes of an event's time is below ours for the
// same time, but it stamps what it copies or joins with its own clock, which may be well past the next change.
type lift struct {
	// Until is when the take-over began, and Floor is later than Monstache's clock can have been by then.
	Until clusterTime `bson:"until"`
	Floor clusterTime `bson:"floor"`
	// From is no later than the first change that is read.
	From clusterTime `bson:"from"`
}

// version starts at the floor and grows at a sixteenth of the pace of time, until time has overtaken it.
func (l *lift) version(t clusterTime, ordinal uint8) int64 {
	const mostIncrements, mostLifted = 1<<24 - 1, 1<<20 - 1
	seconds, increment := t>>32, t&math.MaxUint32
	version := seconds<<32 | min(increment, mostIncrements)<<8
	if l.Floor > 0 {
		version = max(version, l.Floor+max((seconds-l.From>>32)<<28+min(increment, mostLifted)<<8, 0))
	}
	return int64(version) | int64(ordinal)
}

// appendMeta appends the $meta of a record of that time.
func (t clusterTime) appendMeta(dst []byte) []byte {
	dst = strconv.AppendUint(append(dst, `{"cluster_time":{"T":`...), uint64(t>>32), 10)
	return append(strconv.AppendUint(append(dst, `,"I":`...), uint64(uint32(t)), 10), "}}"...)
}

// timeOfToken reads the cluster time with which MongoDB starts a resume token, or returns 0.
func timeOfToken(token bson.Raw) clusterTime {
	const timestampTag = 0x82
	var head [9]byte
	data, ok := rawbson.Lookup(token, "_data")
	if !ok || data.Type != rawbson.String || len(data.Text()) < 2*len(head) {
		return 0
	}
	if _, err := hex.Decode(head[:], data.Text()[:2*len(head)]); err != nil || head[0] != timestampTag {
		return 0
	}
	return clusterTime(binary.BigEndian.Uint64(head[1:]))
}

// startAt is the setting of that name. Its zero value is now.
type startAt struct {
	earliest bool
	time     clusterTime
}

func parseStartAt(text string) (startAt, error) {
	switch strings.ToLower(text) {
	case "now", "":
		return startAt{}, nil
	case "earliest":
		return startAt{earliest: true}, nil
	}
	// The least is 2004, and keeps Unix seconds, milliseconds and microseconds from passing for a cluster time.
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n >= 1<<62 {
		return startAt{time: clusterTime(n)}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil && t.Unix() > 0 && t.Unix() <= math.MaxInt32 {
			return startAt{time: clusterTime(t.Unix() << 32)}, nil
		}
	}
	return startAt{}, fmt.Errorf("start_at %q is not a starting point; write now, earliest, a time with its zone such as 2027-01-31T09:30:00Z, or a cluster time as seconds<<32 | increment", text)
}
