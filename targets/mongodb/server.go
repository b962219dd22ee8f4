package mongodb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

// server runs commands on the primary. Writes are built as bytes, because the driver's own methods would decode
// and copy each document, and might resend what a time series cannot take twice.
type server struct {
	connection *mongoconn.Connection
	timeout    time.Duration
	log        *slog.Logger
	// comment marks this target's writes, in this process and its predecessors.
	comment      string
	writeConcern []byte
	majority     bool

	buffers     sync.Pool // of *[]byte, for commands
	noBulkWrite atomic.Bool
	// doubts counts the times when a write may have been left running, and settled those that are known to be over.
	doubts, settled atomic.Int64
}

func newServer(connection *mongoconn.Connection, timeout time.Duration, env *sdk.Env) *server {
	s := &server{connection: connection, timeout: timeout, log: env.Log, comment: "director target " + env.Name}
	s.buffers.New = func() any { return new([]byte) }
	s.doubts.Store(1) // the process before this one may have been killed

	wanted, concern := connection.WriteConcern(), bsoncore.NewDocumentBuilder()
	switch w := wanted.W.(type) {
	case int:
		concern.AppendInt32("w", int32(w))
	case string:
		concern.AppendString("w", w)
		s.majority = w == "majority"
	}
	if wanted.Journal != nil {
		concern.AppendBoolean("j", *wanted.Journal)
	}
	s.writeConcern = concern.Build()
	return s
}

// pair returns a document of one field.
func pair[V any](key string, value V) bson.D { return bson.D{{Key: key, Value: value}} }

// command returns the server's reply.
func command[C bson.D | bson.Raw](ctx context.Context, s *server, database string, c C) (bson.Raw, error) {
	client, err := s.connection.Client()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	return client.Database(database).RunCommand(ctx, c).Raw()
}

// greet refuses a server that is too old.
func (s *server) greet(ctx context.Context) error {
	client, err := s.connection.Client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	_, err = mongoconn.Hello(ctx, client)
	return err
}

// write runs a write command, whose first fields come from appendBody. Errors of single documents are in the reply.
func (s *server) write(ctx context.Context, database string, appendBody func([]byte) []byte) (bson.Raw, error) {
	buffer := s.buffers.Get().(*[]byte)
	defer s.buffers.Put(buffer)
	start, c := bsoncore.AppendDocumentStart((*buffer)[:0])
	c = bsoncore.AppendBooleanElement(appendBody(c), "ordered", false)
	c = bsoncore.AppendStringElement(c, "comment", s.comment)
	c = bsoncore.AppendDocumentElement(c, "writeConcern", s.writeConcern)
	*buffer = endDocument(c, start)

	reply, err := command(ctx, s, database, bson.Raw(*buffer))
	if partial, ok := errors.AsType[mongo.WriteException](err); ok && partial.WriteConcernError == nil {
		return partial.Raw, nil
	}
	if err != nil {
		s.doubts.Add(1)
	}
	return reply, err
}

// each passes every document of a command's cursor to visit, which must not keep it.
func (s *server) each(ctx context.Context, database string, c bson.D, visit func(bson.Raw) error) error {
	client, err := s.connection.Client()
	if err != nil {
		return err
	}
	call, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	cursor, err := client.Database(database).RunCommandCursor(call, c)
	if err != nil {
		return err
	}
	defer cursor.Close(call)
	for cursor.Next(call) {
		if err := visit(cursor.Current); err != nil {
			return err
		}
	}
	return cursor.Err()
}

// awaitStragglers waits for writes that the server is still working on although their sender has given up or died.
// One of them could otherwise land after its own repeat: as a copy in a time series, or over a newer document.
func (s *server) awaitStragglers(ctx context.Context) error {
	const pollInterval = 20 * time.Millisecond
	doubts := s.doubts.Load()
	if s.settled.Load() >= doubts {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	running, err := s.operations(ctx, pair("command.comment", s.comment))
	for err == nil && len(running) > 0 {
		if err = wait.For(ctx, pollInterval); err == nil {
			running, err = s.operations(ctx, pair("opid", pair("$in", running)))
		}
	}
	if isUnsupported(err) {
		s.log.Debug("the server does not list running writes", "error", err)
	} else if err != nil {
		return fmt.Errorf("ask MongoDB whether earlier writes have ended: %w", err)
	}
	s.settled.Store(doubts)
	return nil
}

// operations returns the ids of the user's own operations that match, which takes no privilege.
func (s *server) operations(ctx context.Context, match bson.D) ([]bson.RawValue, error) {
	pipeline := []bson.D{pair("$currentOp", pair("localOps", true)), pair("$match", match), pair("$project", pair("opid", 1))}
	var ids []bson.RawValue
	aggregate := bson.D{{Key: "aggregate", Value: 1}, {Key: "pipeline", Value: pipeline}, {Key: "cursor", Value: bson.D{}}}
	err := s.each(ctx, "admin", aggregate, func(operation bson.Raw) error {
		ids = append(ids, slices.Clone(operation).Lookup("opid"))
		return nil
	})
	return ids, err
}
