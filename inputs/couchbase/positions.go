package couchbase

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/datastream-director/datastream/plugins/sdk"
)

const (
	watchKey  = "watch"
	startOver = "run director state reset to copy the bucket afresh"
)

func checkpointKey(vb int) string { return "vb/" + strconv.Itoa(vb) }

// watch is what the checkpoints are about.
type watch struct {
	Bucket      string    `json:"bucket_uuid"`
	Selection   selection `json:"selection"`
	Manifest    manifest  `json:"manifest"`
	Round       uint64    `json:"round"`
	PlannedCopy copyPlan  `json:"copy"`
}

// checkpoint is where a vbucket's stream resumes. It moves only with a change that is sent or passed over, never with
// a snapshot marker, so SnapStart <= Seqno <= SnapEnd always holds.
type checkpoint struct {
	UUID, Seqno, SnapStart, SnapEnd uint64
	// Base plus a change's seqno is its version. It rises whenever seqnos start again, which a CAS would not do for
	// a document that a rollback has restored.
	Base int64
	// Copy is the number of the last copy that the vbucket has begun, and Sent is how far it had come before that.
	Copy, Sent uint64
	// Repairing says that the targets may hold what the bucket does not.
	Repairing bool
}

func (w *watch) encode() []byte {
	data, _ := json.Marshal(w) // it always has a JSON form
	return data
}

func (c *checkpoint) encode() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, c) // it has a fixed size
	return data
}

// decode leaves the checkpoint as it is if none is stored.
func (c *checkpoint) decode(key string, stored []byte) error {
	if n, _ := binary.Decode(stored, binary.BigEndian, c); stored != nil && (n == 0 || n != len(stored)) {
		return errForeign(key, errors.New("it has another length"))
	}
	return nil
}

func errForeign(key string, err error) error {
	return sdk.Fatalf("the stored position %q is not one of a couchbase input (%w); rename the input, or %s", key, err, startOver)
}
