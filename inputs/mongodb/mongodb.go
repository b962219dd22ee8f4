// Package mongodb is the input that copies MongoDB collections and follows their changes.
package mongodb

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the properties of the input.
type Settings struct {
	mongoconn.Settings
	Namespaces      []string `json:"namespaces" required:"true" min:"1" doc:"What to read: db.collection, a whole db, a glob such as shop.log_*, a /regular expression/ over db.collection, or * for all. None matches admin, local, config or system collections, and a view must be named."`
	Exclude         []string `json:"exclude" doc:"What to leave out, written as in namespaces."`
	Copy            bool     `json:"copy" default:"true" doc:"Copies the documents that are there already."`
	Follow          bool     `json:"follow" default:"true" doc:"Follows changes, which needs a replica set. Without it, each start or scheduled run copies everything."`
	CopyConcurrency int      `json:"copy_concurrency" default:"2" min:"1" max:"64" doc:"How many queries a copy runs at once."`
	CopyRate        int      `json:"copy_rate" min:"0" doc:"The most documents that a copy reads in a second. 0 is no limit."`
	StartAt         string   `json:"start_at" default:"now" doc:"The first change to read when no position is stored: now, earliest, an RFC 3339 time, or a cluster time as seconds<<32 | increment."`
	OnHistoryLost   string   `json:"on_history_lost" default:"stop" enum:"stop,recopy" doc:"What happens when the oplog no longer holds the changes that are due. recopy copies everything again, and removes from the targets what has gone."`
	Images          string   `json:"images" default:"lookup" enum:"lookup,post,both" doc:"Where an update's document comes from. lookup reads its latest state. post takes the state right after the change, and both adds the one before as $before; these need changeStreamPreAndPostImages on the collection."`

	Relate      []Relation  `json:"relate" doc:"Sends documents again when those of another collection change, for a view, an aggregation or a script that reads both. A lookup needs no entry."`
	ClusterTime bool        `json:"cluster_time" doc:"Gives each record $meta.cluster_time, with the seconds T and the increment I of its change or of the copy's position."`
	Aggregate   []Aggregate `json:"aggregate" doc:"Aggregation stages that the server runs on documents. A namespace gets those of the first entry that matches it."`
	GridFS      *GridFS     `json:"gridfs" doc:"Delivers files with their content."`
	TakeOver    *TakeOver   `json:"take_over" doc:"Carries on with the indexes of Monstache. It acts while no position is stored."`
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
	recipes    []*recipe

	reading       atomic.Bool
	saidUnmatched sync.Once
	// joinsElsewhere says that the stream spans databases for the sake of a join.
	joinsElsewhere atomic.Bool
	// historyLost tells the next read to start anew.
	historyLost atomic.Bool
	// surveyed is the latest catalog. Each read makes a new one.
	surveyed atomic.Pointer[catalog]
	// lacksFeatures says that the server needs basic commands.
	lacksFeatures atomic.Bool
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
	if len(more) == 0 {
		in.selection, _ = newSelection(s.Namespaces, slices.Concat(s.Exclude, s.plumbing(in.selection)))
	}
	for i, a := range s.Aggregate {
		r, more := newRecipe(a)
		problems.Nest(settings.Item("aggregate", i), more)
		in.recipes = append(in.recipes, r)
	}
	if s.GridFS != nil {
		problems.Nest("gridfs", s.GridFS.check(in.selection))
	}
	in.recognize(&problems)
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

// plumbing returns what a pattern should pass over, since it only serves files or Monstache.
func (s *Settings) plumbing(read *selection) (namespaces []string) {
	if s.GridFS != nil {
		for _, files := range s.GridFS.Namespaces {
			namespaces = append(namespaces, chunksOf(files))
		}
	}
	if s.TakeOver != nil {
		for _, collection := range []string{"monstache", "tokens", "directreads", "cluster", "meta"} {
			namespaces = append(namespaces, s.TakeOver.Database+"."+collection)
		}
	}
	return slices.DeleteFunc(namespaces, func(namespace string) bool { return slices.Contains(read.named(), namespace) })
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
	in.surveyed.Store(nil)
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
