package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"
)

// Cluster is a sharded MongoDB deployment, whose URI and Client are those of
// its mongos. Every replica set in it has one member.
type Cluster struct {
	*Mongo
	// Shards reach each shard directly. Their names are shard0, shard1 and so on.
	Shards []*Mongo

	config *Mongo
}

// StartCluster returns when the cluster takes writes. Its balancer is off.
func StartCluster(ctx context.Context, shards int) (*Cluster, error) {
	c := &Cluster{Mongo: new(Mongo), Shards: make([]*Mongo, shards)}
	if err := c.create(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start a MongoDB cluster: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) create(ctx context.Context) error {
	// A change stream waits for every shard, and an idle one otherwise moves on only each 10 seconds.
	start := func(role, name string) (*Mongo, error) {
		return StartMongo(ctx, MongoOptions{setName: name, Args: []string{role, "--setParameter", "periodicNoopIntervalSecs=1"}})
	}
	var starting errgroup.Group
	for i := range c.Shards {
		starting.Go(func() (err error) {
			c.Shards[i], err = start("--shardsvr", fmt.Sprint("shard", i))
			return err
		})
	}
	starting.Go(func() (err error) {
		if c.config, err = start("--configsvr", "config"); err != nil {
			return err
		}
		return c.startRouter(ctx)
	})
	if err := starting.Wait(); err != nil {
		return err
	}
	for _, shard := range c.Shards {
		if err := adminCommand(ctx, c.Client, bson.D{{Key: "addShard", Value: shard.seed()}}); err != nil {
			return err
		}
	}
	return adminCommand(ctx, c.Client, bson.D{{Key: "balancerStop", Value: 1}})
}

func (c *Cluster) startRouter(ctx context.Context) error {
	addr, err := FreeAddr()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(addr)
	mongos := filepath.Join(filepath.Dir(c.config.members[0].command().Path), "mongos")
	c.members = []*node{{addr: addr, command: func() *exec.Cmd {
		return exec.Command(mongos, "--bind_ip", host, "--port", port, "--nounixsocket", "--quiet", "--configdb", c.config.seed())
	}}}
	if err := c.startMembers(ctx); err != nil {
		return err
	}
	c.URI = "mongodb://" + addr + "/?directConnection=false"
	if c.Client, err = c.connect(c.URI); err != nil {
		return err
	}
	return c.awaitWrites(ctx)
}

// seed names a replica set to the other parts of a cluster.
func (m *Mongo) seed() string { return m.opts.setName + "/" + m.members[0].addr }

// Close ends all the parts and removes their data.
func (c *Cluster) Close() error {
	var errs []error
	for _, part := range slices.Concat([]*Mongo{c.Mongo, c.config}, c.Shards) {
		if part != nil {
			errs = append(errs, part.Close())
		}
	}
	return errors.Join(errs...)
}
