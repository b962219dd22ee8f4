package mongodb

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

const scanPage = 5000

// Scan implements sdk.Scanner.
func (t *target) Scan(ctx context.Context, container string, yield func([]record.Record) error) error {
	database, name, _ := strings.Cut(container, ".")
	if t.settings.nameFault(database, name) != "" {
		return nil // nothing can have been written there
	}
	if err := t.scan(ctx, database, name, yield); err != nil {
		return fmt.Errorf("scan %s: %w", container, err)
	}
	return nil
}

func (t *target) scan(ctx context.Context, database, name string, yield func([]record.Record) error) error {
	client, err := t.server.connection.Client()
	if err != nil {
		return err
	}
	// A deadline here would become the server's limit for the whole cursor, so a timer bounds each call instead.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := time.AfterFunc(t.server.timeout, func() { cancel(context.DeadlineExceeded) })
	defer limit.Stop()
	cursor, err := client.Database(database).RunCommandCursor(ctx, bson.D{
		{Key: "find", Value: name},
		{Key: "projection", Value: bson.D{{Key: idField, Value: 1}}},
		{Key: "batchSize", Value: scanPage},
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer cursor.Close(ctx)
	cursor.SetBatchSize(scanPage)
	for {
		page := t.nextPage(ctx, cursor, database+"."+name)
		if limit.Stop(); len(page) == 0 {
			return cmp.Or(context.Cause(ctx), cursor.Err())
		}
		if err := yield(page); err != nil {
			return err
		}
		limit.Reset(t.server.timeout)
	}
}

func (t *target) nextPage(ctx context.Context, cursor *mongo.Cursor, container string) []record.Record {
	var page []record.Record
	for len(page) < scanPage && cursor.Next(ctx) {
		id, ok := rawbson.Lookup(cursor.Current, idField)
		if !ok {
			continue
		}
		r := record.Record{Op: record.Copy, Key: record.AppendKey(nil, id), Address: record.Address{Container: container}}
		switch {
		case t.settings.ID == "":
			r.ID = r.Key.AppendTypedText(nil)
		case id.Type == rawbson.String:
			r.ID = r.Key.AppendText(nil)
		default:
			// No id template yields this _id, so the address itself carries it for a delete.
			r.ID, r.Routing = r.Key.AppendTypedText(nil), r.Key
		}
		page = append(page, r)
	}
	return page
}
