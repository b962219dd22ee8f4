package couchbase

import (
	"cmp"
	"errors"
	"sync"

	"github.com/couchbase/gocbcore/v10"
)

type eventKind uint8

const (
	mutated eventKind = iota
	deleted
	// advanced only moves the seqno on.
	advanced
	collectionCreated
	collectionDropped
	opened
	ended
)

// event is a message of a stream, stamped with the snapshot that it came in.
type event struct {
	gocbcore.DcpMutation
	kind               eventKind
	vb                 *vbucket
	snapStart, snapEnd uint64
	// id is the manifest's uid after a change of the collections, or the vbucket's uuid when it is opened.
	id uint64
	// err is why a stream has ended or was refused.
	err error
}

func (e *event) size() int {
	const overhead = 256
	return overhead + len(e.Key) + len(e.Value)
}

// inbox gathers the events of all nodes for the reader. When it is full it blocks their connections, which then
// acknowledge nothing, and so the servers stop sending.
type inbox struct {
	// begun and full are signalled when the inbox stops being empty, and when it has no more room.
	begun, full chan struct{}

	mu      sync.Mutex
	emptied *sync.Cond
	events  []event
	bytes   int
	closed  bool
}

// inboxBytes keeps a batch, once it is decompressed, in the processor's cache while it is packed and sent.
const inboxBytes = 256 << 10

func newInbox() *inbox {
	in := &inbox{begun: make(chan struct{}, 1), full: make(chan struct{}, 1)}
	in.emptied = sync.NewCond(&in.mu)
	return in
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// put never blocks on the start or end of a stream, which may come from the goroutine that reads the socket.
func (in *inbox) put(e *event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.bytes >= inboxBytes && !in.closed && e.kind < opened {
		signal(in.full)
		in.emptied.Wait()
	}
	if in.closed {
		return
	}
	if in.events, in.bytes = append(in.events, *e), in.bytes+e.size(); len(in.events) == 1 {
		signal(in.begun)
	}
}

// swap returns the events, and takes the memory of those that it returned before.
func (in *inbox) swap(spent []event) []event {
	clear(spent)
	in.mu.Lock()
	defer in.mu.Unlock()
	select {
	case <-in.full:
	default:
	}
	events := in.events
	in.events, in.bytes = spent[:0], 0
	in.emptied.Broadcast()
	return events
}

// close frees the connections, which cannot be closed while they are blocked.
func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.emptied.Broadcast()
}

// observer turns the messages of one stream into events.
type observer struct {
	inbox              *inbox
	vb                 *vbucket
	snapStart, snapEnd uint64
}

func (o *observer) put(kind eventKind, change gocbcore.DcpMutation, id uint64) {
	// Whatever the markers say, the stamp must enclose the seqno, or the server would refuse to resume from it.
	o.inbox.put(&event{DcpMutation: change, kind: kind, vb: o.vb, id: id, snapStart: min(o.snapStart, change.SeqNo), snapEnd: max(o.snapEnd, change.SeqNo)})
}

func (o *observer) pass(seqno uint64) { o.put(advanced, gocbcore.DcpMutation{SeqNo: seqno}, 0) }

func (o *observer) onOpen(history []gocbcore.FailoverEntry, err error) {
	if err != nil || len(history) == 0 {
		o.End(gocbcore.DcpStreamEnd{}, cmp.Or(err, errors.New("the failover log is empty")))
		return
	}
	o.put(opened, gocbcore.DcpMutation{}, uint64(history[0].VbUUID))
}

func (o *observer) End(_ gocbcore.DcpStreamEnd, err error) {
	o.inbox.put(&event{kind: ended, vb: o.vb, err: err})
}

func (o *observer) SnapshotMarker(m gocbcore.DcpSnapshotMarker) {
	o.snapStart, o.snapEnd = m.StartSeqNo, m.EndSeqNo
}

func (o *observer) Mutation(m gocbcore.DcpMutation) { o.put(mutated, m, 0) }

func (o *observer) Deletion(d gocbcore.DcpDeletion) {
	o.put(deleted, gocbcore.DcpMutation{SeqNo: d.SeqNo, RevNo: d.RevNo, Cas: d.Cas, CollectionID: d.CollectionID, Key: d.Key}, 0)
}

func (o *observer) Expiration(e gocbcore.DcpExpiration) {
	o.Deletion(gocbcore.DcpDeletion{SeqNo: e.SeqNo, RevNo: e.RevNo, Cas: e.Cas, CollectionID: e.CollectionID, Key: e.Key})
}

func (o *observer) CreateCollection(c gocbcore.DcpCollectionCreation) {
	o.put(collectionCreated, gocbcore.DcpMutation{SeqNo: c.SeqNo, CollectionID: c.CollectionID}, c.ManifestUID)
}

func (o *observer) DeleteCollection(c gocbcore.DcpCollectionDeletion) {
	o.put(collectionDropped, gocbcore.DcpMutation{SeqNo: c.SeqNo, CollectionID: c.CollectionID}, c.ManifestUID)
}

// SeqNoAdvanced ends a snapshot whose last change is not for consumers.
func (o *observer) SeqNoAdvanced(a gocbcore.DcpSeqNoAdvanced) {
	o.snapStart, o.snapEnd = a.SeqNo, a.SeqNo
	o.pass(a.SeqNo)
}

func (o *observer) FlushCollection(c gocbcore.DcpCollectionFlush)         { o.pass(c.SeqNo) }
func (o *observer) ModifyCollection(c gocbcore.DcpCollectionModification) { o.pass(c.SeqNo) }
func (o *observer) CreateScope(s gocbcore.DcpScopeCreation)               { o.pass(s.SeqNo) }
func (o *observer) DeleteScope(s gocbcore.DcpScopeDeletion)               { o.pass(s.SeqNo) }

// OSOSnapshot never comes, since snapshots out of order are not asked for.
func (o *observer) OSOSnapshot(gocbcore.DcpOSOSnapshot) {}
