// Package mongodb is the input that copies MongoDB collections and follows their changes.
package mongodb

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the properties of the input.
type Settings struct {
	mongoconn.Settings
	Namespaces      []string `json:"namespaces" required:"true" min:"1" doc:"What to read: db.collection, a whole db, a glob such as shop.log_*, a /regular expression/ over db.collection, or * for all. None matches admin, local, config or system collections."`
	Exclude         []string `json:"exclude" doc:"What to leave out, written as in namespaces."`
	Copy            bool     `json:"copy" default:"true" doc:"Copies the documents that are there already."`
	Follow          bool     `json:"follow" default:"true" doc:"Follows changes, which needs a replica set. Without it, each start or scheduled run copies everything."`
	CopyConcurrency int      `json:"copy_concurrency" default:"2" min:"1" max:"64" doc:"How many queries a copy runs at once."`
	CopyRate        int      `json:"copy_rate" min:"0" doc:"The most documents that a copy reads in a second. 0 is no limit."`
	StartAt         string   `json:"start_at" default:"now" doc:"The first change to read when no position is stored: now, earliest, an RFC 3339 time, or a cluster time as seconds<<32 | increment."`
	OnHistoryLost   string   `json:"on_history_lost" default:"stop" enum:"stop,recopy" doc:"What happens when the oplog no longer holds the changes that are due. recopy copies everything again, and removes from the targets what has gone."`
	Images          string   `json:"images" default:"lookup" enum:"lookup,post,both" doc:"Where an update's document comes from. lookup reads its latest state. post takes the state right after the change, and both adds the one before as $before; these need changeStreamPreAndPostImages on the collection."`

	Relate []Relation `json:"relate" doc:"Sends documents again when those of another collection change, for a view, an aggregation or a script that reads both. A lookup needs no entry."`
}

// Plugin returns the input's declaration.
func Plugin() sdk.Plugin {
	return sdk.NewInput("mongodb", "Copies MongoDB collections and follows their changes.", configure)
}

type input struct {
	Settings
	log        *slog.Logger
	connection *mongoconn.Connection
	selection  *selection
	startAt    startAt

	reading atomic.Bool
	// joinsElsewhere says that the stream spans databases for the sake of a join.
	joinsElsewhere atomic.Bool
	// historyLost tells the next read to start anew.
	historyLost atomic.Bool
	// silences counts the times in a row that the stream has gone silent.
	silences int
}

func configure(s Settings, env *sdk.Env) (sdk.Input, settings.Problems) {
	in := &input{Settings: s, log: env.Log}
	var problems, more settings.Problems
	in.connection, problems = mongoconn.New(s.Settings)
	in.selection, more = newSelection(s.Namespaces, s.Exclude)
	problems = append(problems, more...)
	problems = append(problems, in.checkRelations()...)
	var err error
	if in.startAt, err = parseStartAt(s.StartAt); err != nil {
		problems.Add("start_at", "%v", err)
	}
	switch {
	case !s.Copy && !s.Follow:
		problems.Add("copy", "copy and follow are both false, so nothing would be read; turn one on")
	case !s.Follow && in.startAt != (startAt{}):
		problems.Warn("start_at", "start_at has no effect while follow is false; remove it")
	}
	return in, problems
}

func (in *input) Traits() *sdk.InputTraits {
	return &sdk.InputTraits{
		Changes: true, Follows: in.Follow, Servers: in.connection.Servers(),
		Namespaces: in.selection.namespaces(), Databases: in.selection.databases(),
		Watches: in.selection.included.String(), Excludes: in.selection.excluded.String(), Relations: in.relations(),
	}
}

func (in *input) Read(ctx context.Context, start *sdk.Start, emit sdk.Emit) error {
	in.reading.Store(true)
	defer in.reading.Store(false)
	d, err := in.connect(ctx)
	if err == nil {
		d.join(start.Joined)
		err = newReader(d, start, emit).run(ctx)
	}
	return in.explain(in.recopyAfter(err, start))
}

// Check tries what a read needs, unless one is under way and will tell by itself.
func (in *input) Check(ctx context.Context) error {
	d, err := in.connect(ctx)
	if err == nil && !in.reading.Load() {
		err = d.probe(ctx)
	}
	return in.explain(err)
}
