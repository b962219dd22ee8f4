package main

import (
	"bufio"
	"context"
	"os"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/record"
)

const insertSize = 1000

// inProcess times a loop of the benchmark's own, whose memory is not measured.
func (d load) inProcess(ctx context.Context, l *lab, loop func(context.Context, *mongo.Database) error) (result, error) {
	return d.counted(ctx, l, 1, func() (result, error) {
		start, cpuBefore := time.Now(), ownCPU()
		err := loop(ctx, l.mongo.Client.Database(loadDatabase))
		return result{elapsed: time.Since(start), cpu: ownCPU() - cpuBefore}, err
	})
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// eachBatch decodes the lines with the driver, and passes them on in runs of insertSize.
func (d load) eachBatch(visit func([]bson.D) error) error {
	file, err := os.Open(d.from)
	if err != nil {
		return err
	}
	defer file.Close()
	var batch []bson.D
	lines := bufio.NewScanner(file)
	for n := 1; lines.Scan(); n++ {
		var doc bson.D
		if err := bson.UnmarshalExtJSON(lines.Bytes(), false, &doc); err != nil {
			return err
		}
		if batch = append(batch, doc); len(batch) == insertSize || n == d.lines {
			if err := visit(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return lines.Err()
}

func (d load) plainLoop(ctx context.Context, db *mongo.Database) error {
	return d.eachBatch(func(batch []bson.D) error {
		_, err := db.Collection(siteCollection(0)).InsertMany(ctx, batch, options.InsertMany().SetOrdered(false))
		return err
	})
}

// insertCommands are whole commands, ready for the wire.
type insertCommands []bson.Raw

// encode gives each document a hash as its _id, as director does, so that the
// server has the same work.
func (d load) encode() (insertCommands, error) {
	var commands insertCommands
	err := d.eachBatch(func(batch []bson.D) error {
		for i, doc := range batch {
			hash := record.AppendHashKey(nil, d.from, int64(len(commands)*insertSize+i), nil).Value().Data
			batch[i] = append(bson.D{{Key: "_id", Value: bson.ObjectID(hash)}}, doc...)
		}
		command, err := bson.Marshal(bson.D{
			{Key: "insert", Value: siteCollection(0)}, {Key: "documents", Value: batch}, {Key: "ordered", Value: false},
		})
		commands = append(commands, command)
		return err
	})
	return commands, err
}

// send keeps as many commands under way as director does.
func (commands insertCommands) send(ctx context.Context, db *mongo.Database) error {
	var senders errgroup.Group
	senders.SetLimit(4)
	for _, command := range commands {
		senders.Go(func() error { return db.RunCommand(ctx, command).Err() })
	}
	return senders.Wait()
}
