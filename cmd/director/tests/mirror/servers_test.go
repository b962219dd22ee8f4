package mirror

import (
	"fmt"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

func TestACertificateSignsIn(t *testing.T) {
	t.Parallel()
	const serverName = "db.test"
	ca := e2e.Issue(t, "ca.test", nil)
	reader, caFile := e2e.Issue(t, "reader.test", ca), ca.Write(t, nil)
	server := e2e.PrivateMongo(t, testbed.MongoOptions{
		Auth: true, TLS: reader.Client(ca, serverName),
		Args: []string{"--tlsMode", "requireTLS", "--tlsCAFile", caFile, "--tlsCertificateKeyFile", e2e.Issue(t, serverName, ca).Write(t, nil)},
	})
	const input = `auth_mechanism: %s, tls: {server_name: %s, ca_name: %q, cert_name: %q, key_name: %[4]q}`
	l := newLabOn(t, server, setup{input: fmt.Sprintf(input, "x509", serverName, caFile, reader.Write(t, nil))})
	l.Env = append(l.Env, "MONGO=mongodb://"+server.Addrs()[0])
	l.insert(`{"_id": 1}`)
	e2e.Contains(t, l.Once(1).Stderr, "refused the sign-in", "subject of the client certificate")
	l.command("$external", fmt.Sprintf(`{"createUser": %q, "roles": [{"role": "read", "db": "DB"}]}`, reader.Subject()))
	l.sync(`items/1 {}`)
	l.set(1, `{"n": 1}`)
	l.sync(`items/1 {"n":1}`)

	l.configure(setup{input: fmt.Sprintf(input, "aws, username: AKIDEXAMPLE, password: not-a-real-key", serverName, caFile, reader.Write(t, nil))})
	e2e.Contains(t, l.Run(1, "check").Stdout, "refused the sign-in", "offers MONGODB-AWS")
}

func TestSettingsThatNeedALaterServerAreRefused(t *testing.T) {
	l := newLab(t, setup{})
	if e2e.MongoMajor(t, l.mongo) >= 6 {
		t.Skip("only MongoDB 5 lacks them")
	}
	for _, input := range []string{"images: post", "aggregate: {stages: {$replaceWith: {n: $n}}}"} {
		l.configure(setup{input: input})
		e2e.Contains(t, l.Once(1).Stderr, "MongoDB 6.0 or later")
	}
}

// refuse makes the server answer a command of this lab's director with an error code: so many times, or until the
// result is called.
func (l *lab) refuse(command string, code, times int) (end func()) {
	l.Env = append(l.Env, "MONGO="+l.mongo.URI+"&appName="+l.name)
	l.command("admin", fmt.Sprintf(`{"configureFailPoint": "failCommand", "mode": {"times": %d}, "data": {"appName": "DB", "failCommands": [%q], "errorCode": %d}}`, times, command, code))
	return func() { l.command("admin", `{"configureFailPoint": "failCommand", "mode": "off"}`) }
}

const always = 1 << 20

func TestTheRefusalsOfDocumentDBHaveRemedies(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": 1}`, `{"_id": 2}`)
	end := l.refuse("aggregate", 136, always)
	e2e.Contains(t, l.Start().Wait(1).Stderr, "change streams are not enabled", "modifyChangeStreams: 1", l.name)
	l.refuse("find", 115, always)
	e2e.Contains(t, l.Start().Wait(1).Stderr, "lacks a feature of MongoDB that this input needs")
	end()
	l.sync(`items/1 {}`, `items/2 {}`)

	l.remove(`{"_id": 2}`)
	defer l.refuse("getMore", 136, always)()
	e2e.Contains(t, l.Start().Wait(1).Stderr, "no longer holds the changes", "director resync", "change_stream_log_retention_duration")
}

func TestAStateStoreThatRefusesRetryableWritesNamesTheRemedy(t *testing.T) {
	l := newLab(t, setup{})
	defer l.refuse("create", 301, always)()
	state := strings.Replace(l.mongo.URI, "/?", "/"+l.name+"_state?", 1) + "&appName=" + l.name
	e2e.Contains(t, l.Start("--state", state).Wait(1).Stderr, "retryWrites=false")
}

func TestAServerThatLacksFeaturesIsReadWithBasicCommands(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(300)
	defer l.refuse("find", 115, 1)()
	d := l.Start()
	l.awaitCount(d, 300)
	d.AwaitLog("basic commands are used")
	l.remove(`{"_id": {"$gt": 0}}`)
	l.set(0, `{"n": 1}`)
	l.await(d, `items/0 {"n":1}`)
	e2e.Check(t, l.items.Drop(t.Context()))
	l.insert(`{"_id": 1}`, `{"_id": "two"}`)
	l.await(d, `items/1 {}`, `items/two {}`)
	d.Stop()

	l.Run(0, "state", "reset", "--input", "shop", "--yes")
	l.refuse("find", 115, 1)
	e2e.Contains(t, l.Start().Wait(1).Stderr, "several types")
}

func TestCosmosDBIsRefusedAtOnce(t *testing.T) {
	l := newLab(t, setup{})
	defer l.refuse("aggregate", 2, always)()
	e2e.Contains(t, l.Start().Wait(1).Stderr, "Cosmos DB reports no deletes")
	l.Env = append(l.Env, "MONGO=mongodb://shop.mongo.cosmos.azure.com:10255")
	e2e.Contains(t, l.Run(2, "lint").Stdout, "Cosmos DB reports no deletes")
}
