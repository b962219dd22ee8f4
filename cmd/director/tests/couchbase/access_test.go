package couchbase_test

import (
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestLintNamesEachMistake(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, searchConfig, `hosts: ["couchbase://a", "a,b", "a:port"], bucket: b, username: u, collections: [hotels, "a.b.c"],
    group: {member_number: 3, total_members: 2}, flow_control_buffer: 1kB, tls: {server_name: a}`, "http://localhost:9200", "rejection_index: Rejects")
	output := p.Run(2, "lint").Output()
	e2e.Contains(t, output, "username or password is missing", `"hotels" is not scope.collection`, `"a.b.c" is not`, "no member 3 in a group of 2",
		"choose from 64KiB", "remove server_name", `"Rejects" is not a plain name`)
	if n := strings.Count(output, "not the address of one node"); n != 3 {
		t.Errorf("%d of 3 hosts were refused:\n%s", n, output)
	}
}

func TestCheckNamesTheRemedy(t *testing.T) {
	t.Parallel()
	access := startCluster(t, couchtest.Options{}).Access()
	suite.Project(t, logConfig, access.Properties()).Run(0, "check")
	password, bucket := access, access
	password.Password, bucket.Bucket = "not-this-one", "other"
	for _, wrong := range []couchtest.Access{password, bucket} {
		e2e.Contains(t, suite.Project(t, logConfig, wrong.Properties()).Run(1, "check").Output(), "check username, password and bucket")
	}
}

func TestOneLiveHostIsEnough(t *testing.T) {
	t.Parallel()
	cluster, gone := startCluster(t, couchtest.Options{}), startCluster(t, couchtest.Options{Nodes: 2})
	gone.Failover(0)
	cluster.Set("a", "{}")
	p := suite.Project(t, logConfig, strings.Replace(cluster.Access().Properties(), "hosts: [", `hosts: ["`+gone.Access().Data()+`", `, 1))
	p.Once(0)
	e2e.Check(t, holds(t, p, "out.jsonl", "copy a {}")())
}

func TestTLSTrustsOnlyTheGivenCA(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	cluster := startCluster(t, couchtest.Options{TLS: lender.TLS})
	cluster.Set("a", "{}")
	properties := cluster.Access().Properties()
	e2e.Contains(t, suite.Project(t, logConfig, properties+", tls: {status: true}").Run(1, "check").Output(), "set tls.ca_name")
	for _, block := range []string{"{ca_name: ca.pem}", "{verify: false}"} {
		p := suite.Project(t, logConfig, properties+", tls: "+block)
		p.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
		p.Once(0)
		e2e.Check(t, holds(t, p, "out.jsonl", "copy a {}")())
	}
}

func TestARecreatedBucketStopsTheInput(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, couchtest.Options{})
	cluster.Set("a", "{}")
	p := suite.Project(t, logConfig, cluster.Access().Properties())
	d := p.Start()
	d.Until(holds(t, p, "out.jsonl", "copy a {}"))
	cluster.Recreate()
	cluster.Set("b", "{}")
	e2e.Until(t, func() error {
		return atLeast(1, func() int { return strings.Count(d.Log(), "director resync") })()
	})
	e2e.Check(t, holds(t, p, "out.jsonl", "copy a {}")())
}
