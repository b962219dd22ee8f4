package couchbase

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// shard narrows the member's share to one of its shards.
func (g Group) shard(shard *sdk.Shard, vbuckets int) (first, end int) {
	start, limit := g.share(vbuckets)
	first, end = Group{MemberNumber: int(shard.GetIndex()) + 1, TotalMembers: max(int(shard.GetCount()), 1)}.share(limit - start)
	return start + first, start + end
}

func (in *input) Holds(ctx context.Context, shard *sdk.Shard, documents []record.Record) ([]bool, error) {
	if in.vbuckets.Load() == 0 {
		b, err := in.connect(ctx)
		if err != nil {
			return nil, err
		}
		b.close()
	}
	vbuckets, held := int(in.vbuckets.Load()), make([]bool, len(documents))
	first, end := in.Group.shard(shard, vbuckets)
	for i := range documents {
		vb := record.Partition([]byte(documents[i].Key.String()), vbuckets)
		held[i] = first <= vb && vb < end
	}
	return held, nil
}

// Reshard gives each new shard the latest checkpoint of every vbucket, of which it keeps its own. If the old shards
// differ in the copy or the collections that they have come to, the oldest view stands, and all is repaired.
func (in *input) Reshard(old []map[string][]byte, count int) ([]map[string][]byte, error) {
	merged, latest := map[string][]byte{}, map[string]checkpoint{}
	var oldest watch
	differ := false
	for _, positions := range old {
		for key, stored := range positions {
			if key == watchKey {
				var w watch
				if err := json.Unmarshal(stored, &w); err != nil {
					return nil, errForeign(key, err)
				}
				differ = differ || merged[key] != nil && !bytes.Equal(merged[key], stored)
				if merged[key] == nil || cmp.Or(cmp.Compare(w.Manifest.UID, oldest.Manifest.UID), cmp.Compare(w.Round, oldest.Round)) < 0 {
					merged[key], oldest = stored, w
				}
				continue
			}
			var c checkpoint
			if err := c.decode(key, stored); err != nil {
				return nil, err
			}
			if cmp.Or(cmp.Compare(c.Base, latest[key].Base), cmp.Compare(c.Seqno, latest[key].Seqno)) >= 0 {
				latest[key] = c
			}
		}
	}
	for key, c := range latest {
		c.Repairing = c.Repairing || differ
		merged[key] = c.encode()
	}
	shards := make([]map[string][]byte, count)
	for i := range shards {
		shards[i] = maps.Clone(merged)
	}
	return shards, nil
}
