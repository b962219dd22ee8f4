package couchtest

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/couchbase/gocbcore/v10/memd"
	"github.com/klauspost/compress/snappy"
)

const defaultName = "_default"

// VBucketOf returns the vbucket that holds a key.
func (c *Cluster) VBucketOf(key string) int {
	return int(crc32.ChecksumIEEE([]byte(key))>>16&0x7fff) % c.options.VBuckets
}

// Set writes a value into the default collection.
func (c *Cluster) Set(key, value string) {
	it := mutation(name{key: key}, []byte(value))
	c.edit(func() { c.store(it) })
}

// SetGarbled writes a document whose compressed form is damaged.
func (c *Cluster) SetGarbled(key string) {
	it := mutation(name{key: key}, []byte("{}"))
	it.compressed = []byte("\x20 is not snappy")
	c.edit(func() { c.store(it) })
}

// Delete removes a document from the default collection, if it is there.
func (c *Cluster) Delete(key string) {
	c.edit(func() { c.remove(memd.CmdDcpDeletion, name{key: key}) })
}

// Expire is Delete for a document whose time has run out.
func (c *Cluster) Expire(key string) {
	c.edit(func() { c.remove(memd.CmdDcpExpiration, name{key: key}) })
}

// Documents returns what the default collection holds, by key.
func (c *Cluster) Documents() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	documents := map[string]string{}
	for _, vb := range c.vbuckets {
		for n := range vb.latest {
			if it := vb.live(n); it != nil && n.collection == 0 {
				documents[n.key] = string(it.value)
			}
		}
	}
	return documents
}

func mutation(n name, value []byte) item {
	const worthwhile = 0.83
	it := item{command: memd.CmdDcpMutation, name: n, value: value}
	if json.Valid(value) {
		it.datatype = memd.DatatypeFlagJSON
	}
	if compressed := snappy.Encode(nil, value); float64(len(compressed)) < worthwhile*float64(len(value)) {
		it.compressed = slices.Clone(compressed)
	}
	return it
}

func (c *Cluster) store(it item) {
	c.clock = max(c.clock+1, uint64(time.Now().UnixNano()))
	it.cas = c.clock
	c.vbuckets[c.VBucketOf(it.key)].add(it)
}

func (c *Cluster) remove(how memd.CmdCode, n name) (found bool) {
	if found = c.vbuckets[c.VBucketOf(n.key)].live(n) != nil; found {
		c.store(item{command: how, name: n})
	}
	return found
}

type manifest struct {
	uid         uint64
	lastID      uint32
	scopes      map[string]uint32
	collections map[uint32]collection
}

type collection struct{ scope, name string }

func newManifest() manifest {
	const lastReservedID = 7
	return manifest{
		lastID: lastReservedID, scopes: map[string]uint32{defaultName: 0},
		collections: map[uint32]collection{0: {defaultName, defaultName}},
	}
}

func (m *manifest) find(wanted collection) (id uint32, found bool) {
	for id, c := range m.collections {
		if c == wanted {
			return id, true
		}
	}
	return 0, false
}

func (m *manifest) encode() []byte {
	type entry struct {
		UID         string  `json:"uid"`
		Name        string  `json:"name,omitempty"`
		Scopes      []entry `json:"scopes,omitempty"`
		Collections []entry `json:"collections,omitempty"`
	}
	root := entry{UID: fmt.Sprintf("%x", m.uid)}
	for _, scopeName := range slices.Sorted(maps.Keys(m.scopes)) {
		scope := entry{UID: fmt.Sprintf("%x", m.scopes[scopeName]), Name: scopeName}
		for id, c := range m.collections {
			if c.scope == scopeName {
				scope.Collections = append(scope.Collections, entry{UID: fmt.Sprintf("%x", id), Name: c.name})
			}
		}
		root.Scopes = append(root.Scopes, scope)
	}
	text, _ := json.Marshal(root) // it holds only text
	return text
}

func (c *Cluster) createScope(scope string) {
	c.manifest.lastID++
	c.manifest.scopes[scope] = c.manifest.lastID
	c.announce(memd.StreamEventScopeCreate, scope, c.manifest.lastID)
}

func (c *Cluster) createCollection(created collection) {
	c.manifest.lastID++
	c.manifest.collections[c.manifest.lastID] = created
	c.announce(memd.StreamEventCollectionCreate, created.name, c.manifest.scopes[created.scope], c.manifest.lastID)
}

func (c *Cluster) dropCollection(dropped collection) {
	if id, found := c.manifest.find(dropped); found {
		delete(c.manifest.collections, id)
		c.announce(memd.StreamEventCollectionDelete, "", c.manifest.scopes[dropped.scope], id)
	}
}

func (c *Cluster) dropScope(scope string) {
	for _, held := range c.manifest.collections {
		if held.scope == scope {
			c.dropCollection(held)
		}
	}
	c.announce(memd.StreamEventScopeDelete, "", c.manifest.scopes[scope])
	delete(c.manifest.scopes, scope)
}

// announce adds a system event to every vbucket.
func (c *Cluster) announce(event memd.StreamEventCode, key string, ids ...uint32) {
	c.manifest.uid++
	value := fields{}.u64(c.manifest.uid)
	for _, id := range ids {
		value = value.u32(id)
	}
	for _, vb := range c.vbuckets {
		vb.add(item{command: memd.CmdDcpEvent, event: event, name: name{key: key}, value: value})
	}
}
