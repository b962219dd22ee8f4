package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/state"
)

// crew is the directors of one cluster.
type crew struct {
	*e2e.Project
	t       *testing.T
	store   *state.Mongo
	members []*e2e.Director
}

func (c *crew) add(args ...string) *e2e.Director {
	d := c.Start(args...)
	c.members = append(c.members, d)
	return d
}

// remove takes out the member that has been there longest.
func (c *crew) remove() *e2e.Director {
	d := c.members[0]
	c.members = c.members[1:]
	return d
}

func (c *crew) stop() {
	for len(c.members) > 0 {
		c.remove().Stop()
	}
}

// awaitSpread waits until the cluster has just the crew's members, and each runs its even share of so many units.
func (c *crew) awaitSpread(units int) {
	c.t.Helper()
	c.members[0].Until(func() error {
		status, err := cluster.Survey(c.t.Context(), c.store)
		if err != nil || status.Cluster == nil || len(status.Troubles) > 0 {
			return fmt.Errorf("the cluster is not ready: %q, %w", status.Troubles, err)
		}
		loads, roll := map[string]int{}, status.Cluster
		for _, m := range roll.Members {
			loads[m.ID] = 0
		}
		for _, h := range roll.Units {
			loads[h.Member]++
		}
		counts := slices.Sorted(maps.Values(loads))
		if len(counts) != len(c.members) || len(roll.Units) != units || counts[len(counts)-1]-counts[0] > 1 || roll.Notes != nil {
			return fmt.Errorf("the cluster is %+v", roll)
		}
		return nil
	})
}

func (c *crew) edit(old, replacement string) {
	c.Write("director.yaml", strings.ReplaceAll(c.Read("director.yaml"), old, replacement))
}

// freeze stops a director and its plugins, as when its machine is paused.
func freeze(d *e2e.Director) (wake func()) {
	_ = syscall.Kill(d.PID(), syscall.SIGSTOP)
	pids := append(d.Plugins(""), d.PID())
	send := func(signal syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // a plugin may be gone
		}
	}
	send(syscall.SIGSTOP)
	return func() { send(syscall.SIGCONT) }
}

// contents returns the documents of a database's collections, by collection and id. It leaves out director's own.
func contents(t *testing.T, db *mongo.Database) map[string]string {
	all := map[string]string{}
	for _, name := range e2e.Must(db.ListCollectionNames(t.Context(), bson.M{"name": bson.Regex{Pattern: "^[^_]"}}))(t) {
		for _, o := range (&traffic{collection: db.Collection(name)}).orders(t) {
			all[fmt.Sprint(name, "/", o.ID)] = fmt.Sprint(o)
		}
	}
	return all
}
