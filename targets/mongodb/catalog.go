package mongodb

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/mongoconn"
)

// listingLife is how long others' changes to a database's collections may go unnoticed.
const listingLife = time.Minute

// collection is what the target must know about one.
type collection struct {
	timeField string // empty unless it is a time series
	metaField string
}

// listing is the collections of a database.
type listing struct {
	// collections are those that the settings can name, or that a record has named. A step may name any of the others.
	collections, others map[string]collection
	at                  time.Time
}

// catalog knows which collections exist, and creates the others up to max_collections.
type catalog struct {
	settings *Settings
	server   *server
	pattern  *regexp.Regexp
	created  *atomic.Uint64

	mu        sync.Mutex
	databases map[string]listing // only those that exist
}

func newCatalog(s *Settings, server *server, created *atomic.Uint64) *catalog {
	return &catalog{settings: s, server: server, pattern: namePattern(s.Collection), created: created, databases: map[string]listing{}}
}

// provide describes each group's collection, creating it if need be. The writes of a group that gets none are ended.
func (c *catalog) provide(ctx context.Context, groups []*group) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := map[string]bool{}
	var missing []*group
	for _, g := range groups {
		if len(g.having(pending)) == 0 {
			continue
		}
		// An insert would bring a dropped time series back as an ordinary collection, so those are never assumed.
		if !listed[g.database] && (!c.describe(g) || c.settings.TimeSeries.Status || time.Since(c.databases[g.database].at) > listingLife) {
			if err := c.list(ctx, g.database); mongoconn.HasCode(err, codeUnauthorized) {
				g.postpone(g.having(pending), "look for", err)
				continue
			} else if err != nil {
				return err
			}
			listed[g.database] = true
		}
		if c.describe(g) {
			continue
		}
		for _, w := range g.awaiting(remove, unmerge) {
			w.state = stored
		}
		if len(g.having(pending)) > 0 {
			missing = append(missing, g)
		}
	}
	return c.add(ctx, missing)
}

func (c *catalog) describe(g *group) (exists bool) {
	known := c.databases[g.database]
	if other, ok := known.others[g.name]; ok {
		known.collections[g.name] = other
	}
	g.collection, exists = known.collections[g.name]
	return exists
}

func (c *catalog) list(ctx context.Context, database string) error {
	found := listing{collections: map[string]collection{}, others: map[string]collection{}, at: time.Now()}
	series := c.settings.TimeSeries
	note := func(entry bson.Raw) error {
		name, _ := entry.Lookup("name").StringValueOK()
		if isReserved(name) {
			return nil
		}
		var described collection
		if kind, _ := entry.Lookup("type").StringValueOK(); kind == "timeseries" {
			timeField, _ := entry.Lookup("options", "timeseries", "timeField").StringValueOK()
			metaField, _ := entry.Lookup("options", "timeseries", "metaField").StringValueOK()
			// A user who may see only names gets no options.
			described = collection{cmp.Or(timeField, series.TimeField), cmp.Or(metaField, series.MetaField)}
		}
		if _, named := c.databases[database].collections[name]; named || name == c.settings.Fallback || c.pattern.MatchString(name) {
			found.collections[name] = described
		} else {
			found.others[name] = described
		}
		return nil
	}
	err := c.server.each(ctx, database, bson.D{{Key: "listCollections", Value: 1}}, note)
	if mongoconn.HasCode(err, codeUnauthorized) {
		err = c.server.each(ctx, database, listOwnCollections(), note)
	}
	if err != nil {
		return fmt.Errorf("list the collections of %s: %w", database, err)
	}
	if c.databases[database] = found; len(found.collections)+len(found.others) == 0 {
		delete(c.databases, database)
	}
	return nil
}

// listOwnCollections is the form of the command that needs no privilege of its own.
func listOwnCollections() bson.D {
	return bson.D{{Key: "listCollections", Value: 1}, {Key: "nameOnly", Value: true}, {Key: "authorizedCollections", Value: true}}
}

// add creates the groups' collections, several at once while there is room for them all.
func (c *catalog) add(ctx context.Context, groups []*group) error {
	for len(groups) > 0 {
		room, err := c.room(ctx)
		if err != nil {
			return err
		}
		wave := groups[:min(max(room, 1), parallelCollections, len(groups))]
		// Of two new databases whose names differ only in case, the first record's must be the one that is made.
		if other := slices.IndexFunc(wave, func(g *group) bool { return g.database != wave[0].database }); other > 0 {
			wave = wave[:other]
		}
		groups = groups[len(wave):]
		if wave = slices.DeleteFunc(wave, c.describe); len(wave) == 0 { // a listing has shown them since
			continue
		}
		if g := wave[0]; room == 0 && (g.name != c.settings.Fallback || isTemplate(c.settings.Database)) {
			g.endPending(rejected, fmt.Sprintf("the collection %s would be one more than max_collections, which is %d; raise that, or name collections after a field with fewer values",
				g, c.settings.MaxCollections))
			continue
		}
		outcomes := make([]error, len(wave))
		inParallel(wave, func(g *group) {
			_, outcomes[slices.Index(wave, g)] = command(ctx, c.server, g.database, c.createCommand(g.name))
		})
		for i, g := range wave {
			err = cmp.Or(err, c.noteCreation(ctx, g, outcomes[i]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *catalog) noteCreation(ctx context.Context, g *group, err error) error {
	switch {
	case err == nil:
		c.created.Add(1)
		c.remember(g)
	case mongoconn.HasCode(err, codeNamespaceExists): // someone else was faster, perhaps with other options
		if listErr := c.list(ctx, g.database); listErr != nil {
			return listErr
		}
		if !c.describe(g) {
			g.postpone(g.having(pending), "create", err)
		}
	case mongoconn.HasCode(err, codeInvalidNamespace, codeDatabaseDifferCase):
		g.endPending(rejected, fmt.Sprintf("MongoDB refused the name %q (%v); change the template, or the field in a pipeline", g, err))
	case mongoconn.HasCode(err, codeUnauthorized):
		g.postpone(g.having(pending), "create", fmt.Errorf("%w; grant the user the readWrite role on %s", err, g.database))
	default:
		return fmt.Errorf("create %s: %w", g, err)
	}
	return nil
}

func (c *catalog) remember(g *group) {
	if series := c.settings.TimeSeries; series.Status {
		g.collection = collection{series.TimeField, series.MetaField}
	}
	if _, ok := c.databases[g.database]; !ok {
		c.databases[g.database] = listing{collections: map[string]collection{}, at: time.Now()}
	}
	c.databases[g.database].collections[g.name] = g.collection
}

// room returns how many more collections there may be. It counts what exists, not what this process created, so that a
// restart does not lift the cap and dropping old collections makes room.
func (c *catalog) room(ctx context.Context) (int, error) {
	most := cmp.Or(c.settings.MaxCollections, math.MaxInt)
	if c.count() < most {
		return most - c.count(), nil
	}
	for database, known := range c.databases {
		if time.Since(known.at) > listingLife {
			if err := c.list(ctx, database); err != nil {
				return 0, err
			}
		}
	}
	return max(most-c.count(), 0), nil
}

func (c *catalog) count() (n int) {
	for _, known := range c.databases {
		n += len(known.collections)
	}
	return n
}

func (c *catalog) createCommand(name string) bson.D {
	// The write that follows waits for durability, which covers this too.
	create := bson.D{{Key: "create", Value: name}, {Key: "writeConcern", Value: bson.D{{Key: "w", Value: 1}}}}
	series := c.settings.TimeSeries
	if !series.Status {
		return create
	}
	options := bson.D{{Key: "timeField", Value: series.TimeField}, {Key: "granularity", Value: series.Granularity}}
	if series.MetaField != "" {
		options = append(options, bson.E{Key: "metaField", Value: series.MetaField})
	}
	if create = append(create, bson.E{Key: "timeseries", Value: options}); series.ExpireAfter > 0 {
		create = append(create, bson.E{Key: "expireAfterSeconds", Value: series.ExpireAfter})
	}
	return create
}
