// Package couchtest stands in for Couchbase Server: one bucket on several nodes, which speak the memcached binary
// protocol, DCP and a little of the management API on loopback. Its methods bring about rebalances, failovers and
// other troubles.
package couchtest

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
)

// The bucket, and the one user who may use it.
const (
	Bucket   = "shop"
	Username = "director"
	Password = "sofa-cushion"
)

// Options shape a cluster. Unset, it has 3 nodes and 64 vbuckets. A vbucket has a replica if there is a second node.
type Options struct {
	Nodes, VBuckets int
	Ephemeral       bool
	TLS             *tls.Config
}

// Cluster is a running server.
type Cluster struct {
	options Options
	serving sync.WaitGroup

	// mu guards all state, that of the connections included, and changed tells of every change to it.
	mu       sync.Mutex
	changed  *sync.Cond
	nodes    []*node
	vbuckets []*vbucket
	manifest manifest
	uuid     string
	revision int
	clock    uint64
	// allowance is how many more documents the streams may send. A negative one is no limit.
	allowance int
	stats     Stats
	closed    bool
}

// Stats counts what the streams have done.
type Stats struct {
	// Open is the number of streams that are open now.
	Open int
	// Documents counts the mutations, deletions and expirations that were sent.
	Documents int
	// Rollbacks and BadRanges count the stream requests that were refused for those reasons.
	Rollbacks, BadRanges int
	// Observations counts the questions about persistence.
	Observations int
}

type node struct {
	data, management net.Listener
	web              *http.Server
	connections      map[*connection]bool
	failed           bool
}

// Start starts a cluster with an empty bucket.
func Start(options Options) (*Cluster, error) {
	options.Nodes, options.VBuckets = cmp.Or(options.Nodes, 3), cmp.Or(options.VBuckets, 64)
	c := &Cluster{options: options, allowance: -1}
	c.changed = sync.NewCond(&c.mu)
	for range options.Nodes {
		data, dataErr := c.listen()
		management, managementErr := c.listen()
		if err := errors.Join(dataErr, managementErr); err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, &node{data: data, management: management, web: c.newWebServer(), connections: map[*connection]bool{}})
	}
	c.Recreate()
	for _, n := range c.nodes {
		c.serving.Go(func() { c.accept(n) })
		c.serving.Go(func() { _ = n.web.Serve(n.management) }) // ends with Close
	}
	return c, nil
}

func (c *Cluster) listen() (net.Listener, error) {
	if c.options.TLS != nil {
		return tls.Listen("tcp", "127.0.0.1:0", c.options.TLS)
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// Access returns what a client needs to reach the bucket, through the first node.
func (c *Cluster) Access() Access {
	first := c.nodes[0]
	return Access{Host: "127.0.0.1", DataPort: portOf(first.data), ManagementPort: portOf(first.management), Bucket: Bucket, Username: Username, Password: Password}
}

// edit changes the state, and wakes all who wait for that.
func (c *Cluster) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Broadcast()
}

// Close ends the cluster.
func (c *Cluster) Close() {
	c.edit(func() { c.closed = true })
	for _, n := range c.nodes {
		n.data.Close()
		n.web.Close()
	}
	c.CutSockets()
	c.serving.Wait()
}

// Stats returns the counts so far.
func (c *Cluster) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	for _, n := range c.nodes {
		for conn := range n.connections {
			stats.Open += len(conn.streams)
		}
	}
	return stats
}

// Allow lets the streams send that many more documents and then halts them, if need be within a snapshot. A
// negative number lifts the limit.
func (c *Cluster) Allow(documents int) { c.edit(func() { c.allowance = documents }) }

// CutSockets closes every connection to the data service.
func (c *Cluster) CutSockets() { c.edit(c.cutSockets) }

func (c *Cluster) cutSockets() {
	for _, n := range c.nodes {
		n.cutSockets()
	}
}

func (n *node) cutSockets() {
	for conn := range n.connections {
		conn.cut()
	}
}

// Recreate puts a new, empty bucket in place of the old one.
func (c *Cluster) Recreate() {
	c.edit(func() {
		c.uuid, c.manifest, c.vbuckets = rand.Text(), newManifest(), make([]*vbucket, c.options.VBuckets)
		for id := range c.vbuckets {
			c.vbuckets[id] = newVBucket()
		}
		c.place(0)
		c.cutSockets()
	})
}

// Flush empties the bucket, which gives each vbucket a history unrelated to its last.
func (c *Cluster) Flush() {
	c.edit(func() {
		for _, vb := range c.vbuckets {
			vb.truncate(0)
			vb.history = nil
			vb.branch()
		}
		c.cutSockets()
	})
}

// Rebalance takes failed nodes back in, and moves most vbuckets to other nodes with nothing lost.
func (c *Cluster) Rebalance() {
	c.edit(func() {
		for _, n := range c.nodes {
			n.failed = false
		}
		c.place(slices.Index(c.nodes, c.vbuckets[0].active) + 1)
	})
}

func (c *Cluster) place(shift int) {
	for id, vb := range c.vbuckets {
		vb.active, vb.replica = c.nodes[(id+shift)%len(c.nodes)], nil
		if len(c.nodes) > 1 {
			vb.replica = c.nodes[(id+shift+1)%len(c.nodes)]
		}
	}
	c.revision++
}

// HoldReplicas stops replication, so that a failover loses all that is written from now on, or lets it catch up.
func (c *Cluster) HoldReplicas(held bool) {
	c.edit(func() {
		for _, vb := range c.vbuckets {
			vb.lagging, vb.replicated = held, vb.high()
		}
	})
}

// Failover takes a node out at once, and promotes the replicas of its vbuckets as they are. It returns the number
// of changes that are lost. Another failover needs a Rebalance first.
func (c *Cluster) Failover(index int) (lost int) {
	c.edit(func() {
		failed := c.nodes[index]
		failed.failed = true
		for _, vb := range c.vbuckets {
			if vb.active == failed {
				lost += int(vb.high() - vb.onReplica())
				vb.truncate(vb.onReplica())
				vb.branch()
				vb.active, vb.replica = vb.replica, nil
			} else if vb.replica == failed {
				vb.replica = nil
			}
		}
		c.revision++
		failed.cutSockets()
	})
	return lost
}

// PurgeTombstones forgets deletions, as compaction does once they are old.
func (c *Cluster) PurgeTombstones() {
	c.edit(func() {
		for _, vb := range c.vbuckets {
			vb.purge()
		}
	})
}
