package state

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/tlsconfig"
	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	// outageLimit is how long one operation is tried again. It outlasts an election.
	outageLimit = 30 * time.Second
	// attemptLimit ends the wait on a connection that has gone silent. The server gives a transaction no longer.
	attemptLimit = time.Minute
)

// ErrUnusable marks a store in which trying again cannot help.
var ErrUnusable = errors.New("it cannot be used")

// Mongo is the store in a MongoDB database, which directors share. Its own writes are not fenced; a Lease's are.
type Mongo struct {
	client *mongo.Client
	// entries has a document for each key, and parts the values that are too large for one. roster has the cluster's
	// members, their leases and the calls to them.
	entries, parts, roster *mongo.Collection
}

// CheckURI checks the location of a state in MongoDB, with no network.
func CheckURI(uri string) error {
	_, _, err := parseURI(uri)
	return err
}

func parseURI(uri string) (connection *mongoconn.Connection, database string, err error) {
	connection, problems := mongoconn.New(mongoconn.Settings{URI: settings.URI(uri), TLS: tlsconfig.Settings{Status: new(false)}}) // the URI alone turns TLS on
	if problems.Err() != nil {
		return nil, "", errors.New("state" + strings.TrimPrefix(problems[0].Message, "uri"))
	}
	_, hosts, _ := strings.Cut(Printable(uri), "://")
	_, database, _ = strings.Cut(hosts, "/")
	if database, err = url.PathUnescape(database); err != nil || database == "" || database == "admin" || database == "local" || database == "config" {
		return nil, "", errors.New("state names no database of its own; write it like mongodb://host:27017/director, and add ?authSource=admin if the user is kept there")
	}
	return connection, database, nil
}

// Dial returns the store at a URI, without waiting for its servers. Prepare comes next.
func Dial(uri string) (*Mongo, error) {
	connection, name, err := parseURI(uri)
	if err != nil {
		return nil, err
	}
	client, err := connection.Client()
	if err != nil {
		return nil, err
	}
	// The primary has all that a majority has confirmed, also just after an election, when a majority read may not.
	db := client.Database(name, options.Database().SetWriteConcern(writeconcern.Majority()).SetReadConcern(readconcern.Local()).SetReadPreference(readpref.Primary()))
	return &Mongo{client: client, entries: db.Collection("_director.entries"), parts: db.Collection("_director.parts"), roster: db.Collection("_director.roster")}, nil
}

// OpenMongo is Dial and Prepare.
func OpenMongo(ctx context.Context, uri string) (*Mongo, error) {
	m, err := Dial(uri)
	if err == nil {
		if err = m.Prepare(ctx); err != nil {
			m.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the state in %s: %w", Printable(uri), err)
	}
	return m, nil
}

// Check reports whether the store could be used now, and whether it is new. It changes nothing.
func (m *Mongo) Check(ctx context.Context) (isNew bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	server, err := mongoconn.Hello(ctx, m.client)
	if err != nil {
		return false, classify(err)
	}
	if server.SetName == "" && !server.IsRouter() {
		return false, fmt.Errorf("%w: its server is not part of a replica set; start it with --replSet, even if it is the only member", ErrUnusable)
	}
	if format, err := GetValue(ctx, m, formatTable.Key()); err != nil || format == nil {
		return true, err
	}
	return false, checkFormat(ctx, m)
}

// Prepare is Check, and makes what a new store lacks.
func (m *Mongo) Prepare(ctx context.Context) error {
	if isNew, err := m.Check(ctx); err != nil || !isNew {
		return err
	}
	const namespaceExists = 48
	err := insist(ctx, func(ctx context.Context) error {
		if err := m.entries.Database().CreateCollection(ctx, m.entries.Name()); err != nil && !mongoconn.HasCode(err, namespaceExists) {
			return err
		}
		_, err := m.parts.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.D{{Key: "key", Value: 1}, {Key: "blob", Value: 1}, {Key: "n", Value: 1}}})
		return err
	})
	if err != nil {
		return err
	}
	return checkFormat(ctx, m)
}

// Close disconnects, and waits only briefly for a server that is away.
func (m *Mongo) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return m.client.Disconnect(ctx)
}

func classify(err error) error {
	const unauthorized, snapshotTooOld, noRetryableWrites = 13, 239, 301
	switch {
	case errors.Is(err, mongoconn.ErrTooOld):
		return fmt.Errorf("%w: %w; upgrade the server", ErrUnusable, err)
	case mongoconn.SignInRefused(err):
		return fmt.Errorf("%w: signing in was refused; correct the user name or password in the URI, or add authSource to it", ErrUnusable)
	case mongoconn.HasCode(err, unauthorized):
		return fmt.Errorf("%w: its user may not do this; give the URI a user with the role readWrite on its database", ErrUnusable)
	case mongoconn.HasCode(err, noRetryableWrites):
		return fmt.Errorf("%w: the server refuses retryable writes, as DocumentDB does; add retryWrites=false to the URI, or better keep the state in MongoDB itself", ErrUnusable)
	case mongoconn.HasCode(err, snapshotTooOld):
		return fmt.Errorf("%w: reading all of it took longer than the server keeps a snapshot; raise minSnapshotHistoryWindowInSeconds", ErrUnusable)
	}
	return err
}

// insist repeats an attempt through an election. Whatever is attempted must be safe to repeat.
func insist(ctx context.Context, attempt func(context.Context) error) error {
	pause := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 500 * time.Millisecond}
	var since time.Time
	for {
		limited, cancel := context.WithTimeout(ctx, attemptLimit)
		err := classify(attempt(limited))
		cancel()
		if err == nil || errors.Is(err, ErrUnusable) || errors.Is(err, ErrFenced) || errors.Is(err, errDiffers) || errors.Is(err, mongo.ErrClientDisconnected) {
			return err
		}
		if since.IsZero() {
			since = time.Now()
		} else if time.Since(since) > outageLimit {
			return fmt.Errorf("reach the state: %w", err)
		}
		if wait.For(ctx, pause.NextBackOff()) != nil {
			return context.Cause(ctx)
		}
	}
}
