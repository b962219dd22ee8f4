package couchbase

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// backup holds the checkpoints of Couchbase's Elasticsearch connector, whose numbers are signed.
type backup struct {
	FormatVersion int    `json:"formatVersion"`
	Bucket        string `json:"bucketUuid"`
	VBuckets      map[uint16]struct {
		UUID     int64 `json:"vbuuid"`
		Seqno    int64 `json:"seqno"`
		Snapshot struct {
			Start int64 `json:"startSeqno"`
			End   int64 `json:"endSeqno"`
		} `json:"snapshot"`
	} `json:"vbuckets"`
}

func readBackup(path string) (*backup, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	b := new(backup)
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), b); err != nil {
		return nil, fmt.Errorf("%s is not a backup in JSON and UTF-8 (%w)", path, err)
	}
	if b.FormatVersion != 1 {
		return nil, fmt.Errorf("%s has formatVersion %d, and only 1 is known", path, b.FormatVersion)
	}
	return b, nil
}

// takeOver starts each vbucket where the connector had come. One that it had not begun is read from its start.
func (r *reader) takeOver() error {
	if r.backup.Bucket != r.bucket.uuid {
		return sdk.Fatalf("checkpoint_backup is from another bucket than %s, or from before it was recreated; make a new backup, or remove the setting to copy the bucket", r.Bucket)
	}
	for _, vb := range r.vbuckets {
		saved := r.backup.VBuckets[vb.id]
		vb.checkpoint = checkpoint{UUID: uint64(saved.UUID), Seqno: uint64(saved.Seqno)}
		vb.SnapStart, vb.SnapEnd = min(uint64(saved.Snapshot.Start), vb.Seqno), max(uint64(saved.Snapshot.End), vb.Seqno)
	}
	r.rebase(r.vbuckets...)
	r.pristine = false
	return nil
}
