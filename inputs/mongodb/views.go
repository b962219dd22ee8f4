package mongodb

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/wait"
)

// view is a view that the input reads.
type view struct {
	// base is the collection that has a document with the same _id behind each of the view's. If there is none, the
	// view is opaque: nothing tells which of its documents a change concerns.
	base string
	// definition is a hash of its stages and of those of the views beneath it.
	definition uint64
}

// catalog holds the views among the named namespaces.
type catalog struct {
	views map[string]view
	// incomplete says that a named namespace does not exist, and so may yet become a view.
	incomplete bool
}

// listing is what the server tells of a collection or a view.
type listing struct {
	Name, Type string
	Options    struct {
		ViewOn   string `bson:"viewOn"`
		Pipeline []bson.Raw
	}
}

// listings returns a database's. Their options need a privilege of their own.
func (d *deployment) listings(ctx context.Context, database string, withOptions bool) (found []listing, err error) {
	cursor, err := d.client.Database(database).ListCollections(ctx, bson.D{}, options.ListCollections().SetNameOnly(!withOptions).SetAuthorizedCollections(!withOptions))
	if err == nil {
		err = cursor.All(ctx, &found)
	}
	return found, err
}

func (d *deployment) survey(ctx context.Context) (*catalog, error) {
	c, named := &catalog{views: map[string]view{}}, map[string][]string{}
	for _, namespace := range d.selection.named() {
		database, name, _ := strings.Cut(namespace, ".")
		named[database] = append(named[database], name)
	}
	for database, names := range named {
		found, err := d.listings(ctx, database, false)
		if err == nil && slices.ContainsFunc(found, func(l listing) bool { return l.Type == "view" && slices.Contains(names, l.Name) }) {
			found, err = d.listings(ctx, database, true)
		}
		if err != nil {
			return nil, err
		}
		byName := make(map[string]listing, len(found))
		for _, l := range found {
			byName[l.Name] = l
		}
		for _, name := range names {
			if l, exists := byName[name]; l.Type == "view" {
				c.views[database+"."+name] = trace(database, name, byName)
			} else if !exists {
				c.incomplete = true
			}
		}
	}
	return c, nil
}

// trace follows a view down to its collection. The server allows no cycles.
func trace(database, name string, byName map[string]listing) (v view) {
	keyed := true
	for l := byName[name]; l.Type == "view"; l = byName[name] {
		name = l.Options.ViewOn
		v.definition = xxh3.HashStringSeed(name, v.definition)
		for _, s := range l.Options.Pipeline {
			v.definition, keyed = xxh3.HashSeed(s, v.definition), keyed && stage(s).keepsID()
		}
	}
	if keyed && byName[name].Type != "timeseries" && !strings.HasPrefix(name, "system.") {
		v.base = database + "." + name
	}
	return v
}

// keysOf returns the collection whose _id index lists a namespace's keys, or nothing for an opaque view.
func (c *catalog) keysOf(namespace string) string {
	if v, isView := c.views[namespace]; isView {
		return v.base
	}
	return namespace
}

// viewsOn returns the views that keep the keys of a collection.
func (c *catalog) viewsOn(collection string) []string {
	return slices.DeleteFunc(sortedKeys(c.views), func(name string) bool { return c.views[name].base != collection })
}

// bases returns the collections behind the views.
func (c *catalog) bases() (all []string) {
	for _, v := range c.views {
		if v.base != "" {
			all = append(all, v.base)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// dropsOfViews returns a drop for each view that has gone since it was last read, of which the stream says nothing.
// A shard makes none: it would remove the documents of others, which may never notice if the view soon comes back.
func (r *reader) dropsOfViews(ctx context.Context, before *watch) (drops []record.Record, err error) {
	if before == nil || r.anew || r.start.Snapshot || !r.Follow || !r.share.isWhole() {
		return nil, nil
	}
	for _, namespace := range before.Views {
		if _, exists := r.views[namespace]; exists || !slices.Contains(r.selection.named(), namespace) {
			continue
		}
		// The survey also misses a view that the user may no longer read.
		database, name, _ := strings.Cut(namespace, ".")
		all, err := r.listings(ctx, database, true)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(all, func(l listing) bool { return l.Name == name && l.Type == "view" }) {
			drop := r.copyOf(namespace, r.position)
			drop.Op, drop.Meta = record.Drop, nil
			drops = append(drops, drop)
		}
	}
	return drops, nil
}

var errViewsChanged = errors.New("a view was made, changed or dropped, so reading starts again")

// watchViews ends a read when the catalog is out of date, of which the stream says nothing.
func (r *reader) watchViews(ctx context.Context) error {
	const every = 10 * time.Second
	for unsettled := r.incomplete; wait.For(ctx, every) == nil; {
		if unsettled = r.dropped.Swap(false) || unsettled; !unsettled && len(r.views) == 0 {
			continue
		}
		// An outage is the stream's to report.
		if found, err := r.survey(ctx); err == nil {
			if unsettled = found.incomplete; !maps.Equal(found.views, r.views) {
				return errViewsChanged
			}
		}
	}
	return nil
}
