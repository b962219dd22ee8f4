package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// SignalPlugins waits until some plugins of a kind run, such as "input" or "target file", and signals them.
func (d *Director) SignalPlugins(kind string, signal syscall.Signal) {
	d.t.Helper()
	d.Until(func() error {
		pids := d.Plugins("plugin serve " + kind)
		for _, pid := range pids {
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Signal(signal) // one that served lint may be gone
				_ = process.Release()
			}
		}
		if pids == nil {
			return fmt.Errorf("no %s is running", kind)
		}
		return nil
	})
}

// Descriptors counts the open files of a process, but for those of the store, which come and go.
func Descriptors(pid int) (count int) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(dir) // a process that has exited has none
	for _, entry := range entries {
		if target, _ := os.Readlink(dir + entry.Name()); !strings.Contains(target, ".director/") {
			count++
		}
	}
	return count
}

// Refuse is a fault that answers every request with a status.
func Refuse(status int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) }
}

// LoseReplies is a fault under which the server gets every request, and two of three replies are lost.
func LoseReplies() Fault {
	var requests atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1)%3 == 0 {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
}

// During puts a fault in place until end is called.
func (p *Proxy) During(f Fault) (end func()) {
	p.Set(f)
	return func() { p.Set(nil) }
}

// FailCommands has a server treat some of director's commands as fault says, until end is called.
func FailCommands(t testing.TB, server *testbed.Mongo, commands []string, fault ...bson.E) (end func()) {
	set := func(mode string) {
		data := append(bson.D{{Key: "failCommands", Value: commands}, {Key: "appName", Value: "director"}}, fault...)
		Check(t, server.Client.Database("admin").RunCommand(t.Context(), bson.D{
			{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: mode}, {Key: "data", Value: data},
		}).Err())
	}
	set("alwaysOn")
	return func() { set("off") }
}

// FailWrites is FailCommands for every kind of write.
func FailWrites(t testing.TB, server *testbed.Mongo, fault ...bson.E) (end func()) {
	return FailCommands(t, server, []string{"insert", "update", "delete", "bulkWrite"}, fault...)
}

// Unconfirmed is a fault for FailWrites, after which the write has happened.
func Unconfirmed() bson.E {
	return bson.E{Key: "writeConcernError", Value: bson.M{"code": 64, "errmsg": "waiting for replication timed out"}}
}

// Compare says how the documents that a target holds differ from those that it should, if they do.
func Compare(want, got map[string]string) error {
	var missing, stale, left []string
	for _, address := range slices.Sorted(maps.Keys(want)) {
		if held, ok := got[address]; !ok {
			missing = append(missing, address)
		} else if held != want[address] {
			stale = append(stale, fmt.Sprintf("%s is %s, not %s", address, held, want[address]))
		}
	}
	for address := range got {
		if _, ok := want[address]; !ok {
			left = append(left, address)
		}
	}
	if len(missing)+len(stale)+len(left) == 0 {
		return nil
	}
	few := func(all []string) []string { return all[:min(len(all), 3)] }
	return fmt.Errorf("of %d documents, %d are missing %v, %d stale %v and %d left over %v", len(want), len(missing), few(missing), len(stale), few(stale), len(left), few(left))
}
