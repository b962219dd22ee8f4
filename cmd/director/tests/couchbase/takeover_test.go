package couchbase_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

const backupSetting = ", checkpoint_backup: backup.json"

func TestATakeOverSendsOnlyWhatCameAfterTheBackup(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, couchtest.Options{VBuckets: 1})
	fill(cluster, 3)
	p := suite.Project(t, logConfig, cluster.Access().Properties()+backupSetting)
	p.Write("backup.json", "\uFEFF"+strings.ReplaceAll(cluster.ConnectorBackup(), ",", ",\r\n"))
	cluster.Set("new", "{}")
	cluster.Set("k0", "{}")
	cluster.Delete("k1")
	for range 2 {
		p.Once(0)
		e2e.Check(t, holds(t, p, "out.jsonl", "insert new {}", "update k0 {}", "delete k1")())
	}
}

func TestABackupThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, couchtest.Options{})
	p := suite.Project(t, logConfig, cluster.Access().Properties()+backupSetting)
	for text, complaint := range map[string]string{"": "is not a backup", `{"formatVersion":2}`: "formatVersion 2"} {
		p.Write("backup.json", text)
		e2e.Contains(t, p.Run(2, "lint").Output(), complaint, "cbes-checkpoint-backup")
	}
	p.Write("backup.json", startCluster(t, couchtest.Options{}).ConnectorBackup())
	e2e.Contains(t, p.Once(1).Output(), fmt.Sprint("from another bucket than ", couchtest.Bucket))
}
