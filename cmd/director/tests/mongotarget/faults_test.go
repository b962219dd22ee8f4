package mongotarget

import (
	"context"
	"fmt"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// failCommand makes the server spoil director's next commands. It has one such switch, so a test that uses it must
// not be parallel. The result waits until a command has been spoiled.
func failCommand(t *testing.T, times int, how string) (hit func()) {
	t.Helper()
	run := func(command string) int64 {
		reply, err := server.Client.Database("admin").RunCommand(context.Background(), parse(t, command)).Raw()
		e2e.Check(t, err)
		count, _ := reply.Lookup("count").AsInt64OK()
		return count
	}
	before := run(fmt.Sprintf(`{"configureFailPoint":"failCommand","mode":{"times":%d},"data":{"appName":"director",%s}}`, times, how))
	t.Cleanup(func() { run(`{"configureFailPoint":"failCommand","mode":"off"}`) })
	return func() {
		run(fmt.Sprintf(`{"waitForFailPoint":"failCommand","timesEntered":%d,"maxTimeMS":30000}`, before+1))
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
	s.lines(numbered(300, func(n int) string { return fmt.Sprintf(`{"site":%d}`, n%3) })...)
	s.load(`collection: "c{site}"`)
	hit := failCommand(t, 1000, `"failCommands":["bulkWrite"],"errorCode":59`)
	s.Once(exitOK)
	hit()
	s.hasCounts(map[string]int64{"c0": 100, "c1": 100, "c2": 100})
}
