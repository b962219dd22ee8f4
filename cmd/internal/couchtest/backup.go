package couchtest

import (
	"fmt"
	"strings"
)

// ConnectorBackup returns the checkpoints that Couchbase's Elasticsearch connector would back up, had it read all.
func (c *Cluster) ConnectorBackup() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var checkpoints []string
	for id, vb := range c.vbuckets {
		checkpoint := "null"
		if vb.high() > 0 {
			checkpoint = fmt.Sprintf(`{"vbuuid":%d,"seqno":%d,"snapshot":{"startSeqno":0,"endSeqno":%[2]d}}`, int64(vb.history[0].uuid), vb.high())
		}
		checkpoints = append(checkpoints, fmt.Sprintf(`"%d":%s`, id, checkpoint))
	}
	return fmt.Sprintf(`{"formatVersion":1,"bucketUuid":%q,"vbuckets":{%s}}`, c.uuid, strings.Join(checkpoints, ","))
}
