package couchtest

import (
	"bufio"
	"encoding/binary"
	"net"
	"slices"
	"strings"

	"github.com/couchbase/gocbcore/v10/memd"
	"github.com/xdg-go/scram"
)

// connection is a client of one node's data service.
type connection struct {
	*Cluster
	node   *node
	socket net.Conn
	outbox []byte
	ended  bool

	features           []memd.HelloFeature
	conversation       *scram.ServerConversation
	signedIn, selected bool
	producer
}

func (c *Cluster) accept(n *node) {
	for {
		socket, err := n.data.Accept()
		if err != nil {
			return
		}
		conn := &connection{Cluster: c, node: n, socket: socket}
		c.edit(func() {
			if n.connections[conn] = true; n.failed || c.closed {
				conn.cut()
			}
		})
		c.serving.Go(conn.receive)
		c.serving.Go(conn.send)
	}
}

func (c *connection) cut() {
	c.ended = true
	delete(c.node.connections, c)
}

func (c *connection) receive() {
	defer c.edit(c.cut)
	for reader := bufio.NewReader(c.socket); ; {
		request, err := readPacket(reader)
		if err != nil {
			return
		}
		c.edit(func() {
			if request.command == memd.CmdDcpBufferAck {
				c.unacknowledged -= int(binary.BigEndian.Uint32(request.extras))
				return
			}
			reply := c.handle(request)
			reply.magic, reply.command, reply.opaque = memd.CmdMagicRes, request.command, request.opaque
			c.outbox = reply.appendTo(c.outbox)
		})
	}
}

func (c *connection) send() {
	defer c.socket.Close()
	for written := []byte(nil); ; {
		if written = c.awaitOutput(written[:0]); written == nil {
			return
		}
		if _, err := c.socket.Write(written); err != nil {
			return
		}
	}
}

// awaitOutput swaps the outbox for a spare one. It returns nil when the connection has ended.
func (c *connection) awaitOutput(spare []byte) (output []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; !c.ended; c.changed.Wait() {
		if c.produce(); len(c.outbox) > 0 {
			output, c.outbox = c.outbox, spare
			return output
		}
	}
	return nil
}

func (c *connection) handle(p packet) packet {
	switch p.command {
	case memd.CmdHello:
		return c.hello(p)
	case memd.CmdNoop:
		return answer(nil)
	case memd.CmdGetErrorMap:
		return refusal(memd.StatusUnknownCommand)
	case memd.CmdSASLListMechs:
		return answer([]byte("SCRAM-SHA512 PLAIN"))
	case memd.CmdSASLAuth, memd.CmdSASLStep:
		return c.authenticate(p)
	case memd.CmdSelectBucket:
		if c.selected = c.signedIn && string(p.key) == Bucket; c.selected {
			return answer(nil)
		}
	}
	if !c.selected {
		return refusal(memd.StatusAccessError)
	}
	switch p.command {
	case memd.CmdGetClusterConfig:
		return answer(c.config())
	case memd.CmdCollectionsGetManifest:
		return answer(c.manifest.encode())
	case memd.CmdCollectionsGetID:
		return c.collectionID(string(p.value))
	case memd.CmdGetAllVBSeqnos:
		return c.highSeqnos()
	case memd.CmdDcpOpenConnection, memd.CmdDcpControl:
		return c.configure(p)
	}
	return c.handleForVBucket(p)
}

func (c *connection) handleForVBucket(p packet) packet {
	vb := c.vbuckets[int(p.vbucket)%len(c.vbuckets)]
	if vb.active != c.node && (vb.replica != c.node || p.command != memd.CmdObserveSeqNo) {
		return packet{vbucket: uint16(memd.StatusNotMyVBucket), value: c.config()}
	}
	switch p.command {
	case memd.CmdSet, memd.CmdDelete:
		return c.write(p)
	case memd.CmdSubDocMultiLookup:
		return c.lookUp(vb, p)
	case memd.CmdObserveSeqNo:
		return c.observe(vb, p)
	case memd.CmdDcpGetFailoverLog:
		return failoverLog(vb)
	case memd.CmdDcpStreamReq:
		return c.openStream(vb, p)
	case memd.CmdDcpCloseStream:
		return c.closeStream(vb)
	}
	return refusal(memd.StatusUnknownCommand)
}

func (c *connection) hello(p packet) packet {
	offered := []memd.HelloFeature{memd.FeatureXattr, memd.FeatureXerror, memd.FeatureSelectBucket, memd.FeatureSnappy, memd.FeatureJSON, memd.FeatureCollections}
	var accepted fields
	for code := range slices.Chunk(p.value, 2) {
		if feature := memd.HelloFeature(binary.BigEndian.Uint16(code)); slices.Contains(offered, feature) {
			c.features, accepted = append(c.features, feature), accepted.u16(uint16(feature))
		}
	}
	return answer(accepted)
}

func (c *connection) has(feature memd.HelloFeature) bool { return slices.Contains(c.features, feature) }

func (c *connection) authenticate(p packet) packet {
	if string(p.key) == "PLAIN" {
		if c.signedIn = string(p.value) == "\x00"+Username+"\x00"+Password; c.signedIn {
			return answer(nil)
		}
	} else if p.command == memd.CmdSASLAuth {
		c.conversation = newConversation()
	}
	if c.conversation == nil {
		return refusal(memd.StatusAuthError)
	}
	reply, err := c.conversation.Step(string(p.value))
	if err != nil {
		return refusal(memd.StatusAuthError)
	}
	if c.signedIn = c.conversation.Valid(); !c.signedIn {
		return packet{vbucket: uint16(memd.StatusAuthContinue), value: []byte(reply)}
	}
	return answer([]byte(reply))
}

func newConversation() *scram.ServerConversation {
	const fewestIterations = 4096
	// Neither call can fail with these arguments.
	server, _ := scram.SHA512.NewServer(func(user string) (scram.StoredCredentials, error) {
		password := Password
		if user != Username {
			password = "nobody's"
		}
		client, _ := scram.SHA512.NewClientUnprepped(user, password, "")
		return client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: "sixteen bytes...", Iters: fewestIterations})
	})
	return server.NewConversation()
}

func (c *connection) collectionID(path string) packet {
	scope, collectionName, _ := strings.Cut(path, ".")
	if id, found := c.manifest.find(collection{scope, collectionName}); found {
		return packet{extras: fields{}.u64(c.manifest.uid).u32(id)}
	}
	return refusal(memd.StatusCollectionUnknown)
}

func (c *connection) write(p packet) packet {
	n := p.name()
	if _, found := c.manifest.collections[n.collection]; !found {
		return refusal(memd.StatusCollectionUnknown)
	}
	if p.command == memd.CmdSet {
		it := mutation(n, p.value)
		it.flags, it.expiry = binary.BigEndian.Uint32(p.extras), binary.BigEndian.Uint32(p.extras[4:])
		c.store(it)
	} else if !c.remove(memd.CmdDcpDeletion, n) {
		return refusal(memd.StatusKeyNotFound)
	}
	return packet{cas: c.clock}
}

func (c *connection) highSeqnos() packet {
	var seqnos fields
	for id, vb := range c.vbuckets {
		if vb.active == c.node {
			seqnos = seqnos.u16(uint16(id)).u64(vb.high())
		}
	}
	return answer(seqnos)
}

func failoverLog(vb *vbucket) packet {
	var log fields
	for _, b := range vb.history {
		log = log.u64(b.uuid).u64(b.seqno)
	}
	return answer(log)
}

func (c *connection) observe(vb *vbucket, p packet) packet {
	c.stats.Observations++
	current, asked := vb.high(), binary.BigEndian.Uint64(p.value)
	if vb.active != c.node {
		current = vb.onReplica()
	}
	persisted := current
	if c.options.Ephemeral {
		persisted = 0
	}
	state := fields{0}.u16(p.vbucket).u64(vb.history[0].uuid).u64(persisted).u64(current)
	switch at := slices.IndexFunc(vb.history, func(b branch) bool { return b.uuid == asked }); {
	case at < 0:
		return refusal(memd.StatusKeyNotFound)
	case at > 0:
		state[0] = 1 // the form that tells of a failover
		state = state.u64(asked).u64(vb.history[at-1].seqno)
	}
	return answer(state)
}
