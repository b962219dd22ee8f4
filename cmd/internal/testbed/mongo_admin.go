package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func (m *Mongo) initiate(ctx context.Context) error {
	client, err := m.connect("mongodb://" + m.members[0].addr + "/?directConnection=true")
	if err != nil {
		return err
	}
	defer disconnect(client)
	var members bson.A
	for id, addr := range m.Addrs() {
		members = append(members, bson.M{"_id": id, "host": addr})
	}
	// The first election of several members waits out the election timeout,
	// which is 10 seconds by default.
	settings := bson.M{"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 300}
	config := bson.M{"_id": m.opts.setName, "members": members, "settings": settings}
	if err := adminCommand(ctx, client, bson.D{{Key: "replSetInitiate", Value: config}}); err != nil {
		return fmt.Errorf("initiate the replica set: %w", err)
	}
	return nil
}

// createRoot relies on the localhost exception, which admits the first user.
func (m *Mongo) createRoot(ctx context.Context, uri string) (*url.Userinfo, error) {
	client, err := m.connect(uri)
	if err != nil {
		return nil, err
	}
	defer disconnect(client)
	const name = "root"
	password := rand.Text()
	command := bson.D{{Key: "createUser", Value: name}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"root"}}}
	if err := adminCommand(ctx, client, command); err != nil {
		return nil, fmt.Errorf("create the root user: %w", err)
	}
	return url.UserPassword(name, password), nil
}

func (m *Mongo) awaitWrites(ctx context.Context) error {
	return m.members[0].await(ctx, func(ctx context.Context) error {
		_, err := m.primary(ctx)
		return err
	})
}

// primary returns the address of the member that takes writes.
func (m *Mongo) primary(ctx context.Context) (string, error) {
	var reply struct {
		Writable bool   `bson:"ismaster"`
		Me       string `bson:"me"`
	}
	// Servers before 4.4.2 lack the command's newer name, hello.
	if err := m.Client.Database("admin").RunCommand(ctx, bson.D{{Key: "isMaster", Value: 1}}).Decode(&reply); err != nil {
		return "", err
	}
	if !reply.Writable {
		return "", errors.New("no primary yet")
	}
	return reply.Me, nil
}

// StepDown makes the primary resign, and returns when another member has taken
// over. It needs [MongoOptions.Members] of at least 2.
func (m *Mongo) StepDown(ctx context.Context) error {
	if len(m.members) < 2 {
		return errors.New("step down: start MongoDB with several Members")
	}
	old, err := m.primary(ctx)
	if err != nil {
		return fmt.Errorf("step down: %w", err)
	}
	resign := bson.D{{Key: "replSetStepDown", Value: 5}, {Key: "secondaryCatchUpPeriodSecs", Value: 4}}
	// The primary refuses while no secondary has caught up, so ask until it has gone.
	return m.members[0].await(ctx, func(ctx context.Context) error {
		current, err := m.primary(ctx)
		if err != nil || current != old {
			return err
		}
		return errors.Join(fmt.Errorf("%s is still the primary", old), adminCommand(ctx, m.Client, resign))
	})
}

// RollOplog writes to testbed.filler until the oplog has lost every entry that
// it held at the call. It needs [MongoOptions.TinyOplog].
func (m *Mongo) RollOplog(ctx context.Context) error {
	if !m.opts.TinyOplog {
		return errors.New("roll the oplog: start MongoDB with TinyOplog")
	}
	const oldestFirst, newestFirst = 1, -1
	newest, err := m.oplogEnd(ctx, newestFirst)
	if err != nil {
		return err
	}
	filler := m.Client.Database("testbed").Collection("filler")
	return m.members[0].await(ctx, func(ctx context.Context) error {
		if _, err := filler.InsertOne(ctx, bson.M{"filler": make([]byte, 256<<10)}); err != nil {
			return err
		}
		oldest, err := m.oplogEnd(ctx, oldestFirst)
		if err == nil && !oldest.After(newest) {
			return fmt.Errorf("the oplog still starts at %v", oldest)
		}
		return err
	})
}

// oplogEnd returns the time of the oplog's first entry in the given order.
func (m *Mongo) oplogEnd(ctx context.Context, order int) (bson.Timestamp, error) {
	var entry struct {
		Time bson.Timestamp `bson:"ts"`
	}
	oplog := m.Client.Database("local").Collection("oplog.rs")
	if err := oplog.FindOne(ctx, bson.D{}, options.FindOne().SetSort(bson.M{"$natural": order})).Decode(&entry); err != nil {
		return bson.Timestamp{}, fmt.Errorf("read the oplog: %w", err)
	}
	return entry.Time, nil
}

func adminCommand(ctx context.Context, client *mongo.Client, command bson.D) error {
	return client.Database("admin").RunCommand(ctx, command).Err()
}
