// Package mongodb is the target that writes log records and mirrored documents to MongoDB.
package mongodb

import (
	"cmp"
	"math"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Plugin returns the target type mongodb.
func Plugin() sdk.Plugin {
	return sdk.NewTarget("mongodb", "Writes log records to MongoDB collections, or keeps collections true to a source.",
		func(s Settings, env *sdk.Env) (sdk.Target, settings.Problems) { return configure(s, env) })
}

type target struct {
	settings Settings
	server   *server
	catalog  *catalog

	batches       sync.Pool // of *batch
	checked       atomic.Bool
	timesReplaced *atomic.Uint64
	alreadyStored *atomic.Uint64
}

func configure(s Settings, env *sdk.Env) (*target, settings.Problems) {
	connection, problems := mongoconn.New(s.Settings)
	if !connection.WriteConcern().Acknowledged() {
		problems.Add("uri", "uri has w=0, so the server would confirm nothing; remove it, or use w=1")
	}
	t := &target{
		settings:      s,
		server:        newServer(connection, s.Timeout.Duration, env),
		timesReplaced: env.Counter("times_replaced"),
		alreadyStored: env.Counter("already_stored"),
	}
	t.catalog = newCatalog(&t.settings, t.server, env.Counter("collections_created"))
	t.batches.New = func() any { return new(batch) }
	return t, append(problems, s.lint()...)
}

// Traits implements sdk.DescribedTarget.
func (t *target) Traits() *sdk.TargetTraits {
	s := &t.settings
	traits := &sdk.TargetTraits{
		Keeps:             pb.TargetTraits_KEEPS_LATEST,
		IgnoresMeta:       true,
		Container:         s.container(),
		Id:                &sdk.Template{Field: "id", Text: cmp.Or(s.ID, "{$typed_key}")},
		IdIsDefault:       s.ID == "",
		IgnoreDeletes:     s.Deletes == "ignore",
		IgnoreDrops:       s.Drops == "ignore",
		BatchSize:         1000,
		MaxBytes:          16 << 20,
		Concurrency:       4,
		Servers:           t.server.connection.Servers(),
		WriteLimitSeconds: s.writeLimitSeconds(),
	}
	switch {
	case s.Mode == modeMerge && s.ID != "": // a chosen id lets several namespaces merge into one document
		traits.Keeps = pb.TargetTraits_KEEPS_LATEST_SEES_ALL
	case s.Mode == modeHistory: // its ids take in the namespace, so namespaces may share a collection
		traits.Keeps, traits.IdIsDefault = pb.TargetTraits_KEEPS_LOG, false
	}
	if isTemplate(s.Database) || isTemplate(s.Collection) {
		// The server pays for each collection in a batch, so each should get more than a few records.
		// Fewer lanes keep the memory for such batches in bounds.
		traits.BatchSize, traits.Concurrency = 20_000, 2
	}
	return traits
}

// writeLimitSeconds allows for a few slow calls and every pause between retries.
func (s *Settings) writeLimitSeconds() uint32 {
	seconds := max(60, 3*s.Timeout.Seconds())
	for retry := range s.retries() {
		seconds += s.longestWait(retry).Seconds()
	}
	return uint32(min(math.Ceil(seconds), math.MaxInt32))
}
