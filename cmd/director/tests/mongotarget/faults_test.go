package mongotarget

import (
	"context"
	"fmt"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// failCommand makes the server spoil director's next commands. It has one such switch, so a test that uses it must
// not be parallel. The result waits until a command has been spoiled.
func failCommand(t *testing.T, times int, how string) (hit func()) {
	t.Helper()
	t.Cleanup(func() { administer(t, server, `{"configureFailPoint":"failCommand","mode":"off"}`) })
	hits := failCommands(t, server, times, how)
	return func() { hits(1) }
}

// failCommands is failCommand on any server, and is not undone. Its result waits for several.
func failCommands(t *testing.T, on *testbed.Mongo, times int, how string) (hits func(int64)) {
	t.Helper()
	before := administer(t, on, fmt.Sprintf(`{"configureFailPoint":"failCommand","mode":{"times":%d},"data":{"appName":"director",%s}}`, times, how))
	return func(n int64) {
		administer(t, on, fmt.Sprintf(`{"waitForFailPoint":"failCommand","timesEntered":%d,"maxTimeMS":30000}`, before+n))
	}
}

func administer(t *testing.T, on *testbed.Mongo, command string) (count int64) {
	t.Helper()
	reply := e2e.Must(on.Client.Database("admin").RunCommand(context.Background(), parse(t, command)).Raw())(t)
	count, _ = reply.Lookup("count").AsInt64OK()
	return count
}

// The server holds each such command, so a second one comes only if it did not wait for the first.
func TestCommandsForManyCollectionsOverlap(t *testing.T) {
	for _, command := range []string{"count", "create"} {
		t.Run(command, func(t *testing.T) {
			private := e2e.PrivateMongo(t, testbed.MongoOptions{}) // since undoing the fault would wait for what it holds
			s := newScene(t).on(private)
			insert(t, s.source("a"), `{"_id":1,"site":1}`, `{"_id":2,"site":2}`)
			insert(t, s.source("b"), `{"_id":3,"site":3}`, `{"_id":4,"site":4}`)
			s.mirror(`collection: "{$collection}{site}", concurrency: 1`)
			hits := failCommands(t, private, 2, fmt.Sprintf(`"failCommands":[%q],"blockConnection":true,"blockTimeMS":60000,"errorCode":91`, command))
			d := s.Start()
			hits(2)
			d.Kill()
		})
	}
}

func TestAnOutageOutlastsMaxRetries(t *testing.T) {
	for name, how := range map[string]string{"broken connections": `"closeConnection":true`, "a full disk": `"errorCode":14031`} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.lines(readings(100)...)
			s.load("collection: c, concurrency: 1, disable_retries: true")
			hit := failCommand(t, 4, `"failCommands":["insert"],`+how)
			s.Once(exitOK)
			hit()
			s.hasCounts(map[string]int64{"c": 100})
		})
	}
}

func TestManyCollectionsOnAServerWithoutBulkWrite(t *testing.T) {
	s := newScene(t)
	hasIt := e2e.MongoMajor(t, server) >= 8
	s.lines(numbered(300, func(n int) string { return fmt.Sprintf(`{"site":%d}`, n%3) })...)
	s.load(`collection: "c{site}"`)
	hit := failCommand(t, 1000, `"failCommands":["bulkWrite"],"errorCode":59`)
	if s.Once(exitOK); hasIt {
		hit()
	}
	s.hasCounts(map[string]int64{"c0": 100, "c1": 100, "c2": 100})
}
