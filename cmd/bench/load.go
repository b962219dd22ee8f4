package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const (
	loadDatabase = database + "_load"
	// sites is the number of values of a line's site field.
	sites = 500
)

// A load puts JSON lines that have no _id into MongoDB. Its collections are made
// before the clock starts, since a long-running load creates each only once.
type load struct {
	lines int
	from  string
}

// besideLoops holds director to the lower of two bars: twice a plain loop, and
// 90% of what the server takes when the client has nothing left to do.
func (d load) besideLoops(_ context.Context, l *lab) ([]contender, error) {
	if err := d.writeFile(l); err != nil {
		return nil, err
	}
	commands, err := d.encode()
	if err != nil {
		return nil, err
	}
	// The floor takes one opponent, so that one runs both loops and the last two only show its figures.
	var plain, encoded result
	bar := func(ctx context.Context, l *lab) (r result, err error) {
		if plain, err = d.inProcess(ctx, l, d.plainLoop); err == nil {
			encoded, err = d.inProcess(ctx, l, commands.send)
		}
		return result{documents: d.lines, elapsed: max(plain.elapsed/2, encoded.elapsed*10/9)}, err
	}
	return []contender{
		d.byDirector(l, "director", 1),
		{name: "the lower bar", run: bar},
		{name: "plain loop", run: func(context.Context, *lab) (result, error) { return plain, nil }},
		{name: "pre-encoded BSON", run: func(context.Context, *lab) (result, error) { return encoded, nil }},
	}, nil
}

func (d load) spread(_ context.Context, l *lab) ([]contender, error) {
	if err := d.writeFile(l); err != nil {
		return nil, err
	}
	return []contender{d.byDirector(l, fmt.Sprint(sites, " collections"), sites), d.byDirector(l, "one collection", 1)}, nil
}

func siteCollection(site int) string { return "orders_" + strconv.Itoa(site) }

func (d load) byDirector(l *lab, name string, collections int) contender {
	return contender{name: name, absent: l.director == "", run: func(ctx context.Context, l *lab) (result, error) {
		config := struct{ From, URI, Database, Collection string }{d.from, l.mongo.URI, loadDatabase, siteCollection(0)}
		if collections > 1 {
			config.Collection = "orders_{site}"
		}
		cmd, err := directorCommand(l, "mongodb.yaml", config, "--once")
		if err != nil {
			return result{}, err
		}
		return d.counted(ctx, l, collections, func() (result, error) {
			return l.observe(ctx, cmd, itsExit)
		})
	}}
}

// counted gives a run empty collections, and counts what it left in them.
func (d load) counted(ctx context.Context, l *lab, collections int, run func() (result, error)) (r result, err error) {
	db := l.mongo.Client.Database(loadDatabase)
	defer func() { err = errors.Join(err, db.Drop(ctx)) }()
	if err := db.Drop(ctx); err != nil {
		return r, err
	}
	for site := range collections {
		if err := db.CreateCollection(ctx, siteCollection(site)); err != nil {
			return r, err
		}
	}
	if r, err = run(); err != nil {
		return r, err
	}
	for site := range collections {
		n, err := db.Collection(siteCollection(site)).CountDocuments(ctx, bson.D{})
		if err != nil {
			return r, err
		}
		r.documents += int(n)
	}
	if r.documents != d.lines {
		return r, fmt.Errorf("%d of %d lines arrived", r.documents, d.lines)
	}
	return r, nil
}

func (d *load) writeFile(l *lab) error {
	dir, err := l.tempDir()
	if err != nil {
		return err
	}
	d.lines, d.from = l.scaled(d.lines), filepath.Join(dir, "orders.jsonl")
	distinct, err := distinctLines(d.lines)
	if err != nil {
		return err
	}
	file, err := os.Create(d.from)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for n := range d.lines {
		_, _ = out.Write(distinct[n%len(distinct)]) // Flush reports the error
	}
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}

// distinctLines returns up to 10,000 medium documents, with a site in place of their _id.
func distinctLines(most int) ([][]byte, error) {
	lines := make([][]byte, min(most, 20*sites))
	for n := range lines {
		data, err := bson.Marshal(medium.document(n))
		var doc bson.D
		if err := errors.Join(err, bson.Unmarshal(data, &doc)); err != nil {
			return nil, err
		}
		doc[0] = bson.E{Key: "site", Value: n % sites}
		if lines[n], err = bson.MarshalExtJSON(doc, false, false); err != nil {
			return nil, err
		}
		lines[n] = append(lines[n], '\n')
	}
	return lines, nil
}
