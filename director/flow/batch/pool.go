package batch

import (
	"sync"

	"github.com/datastream-director/datastream/plugins/record"
)

// Pool reuses slices of records, which are the most of what the collector would have to scan.
type Pool struct{ pool sync.Pool }

// Smaller slices are cheap to make, and a small batch must not pin a large one.
const leastPooled = 64

// Get returns an empty slice with room for size records.
func (p *Pool) Get(size int) []record.Record {
	if size >= leastPooled {
		if records, ok := p.pool.Get().(*[]record.Record); ok && cap(*records) >= size && cap(*records) <= 4*size {
			return (*records)[:0]
		}
		size += size / 4
	}
	return make([]record.Record, 0, size)
}

// Put takes a slice that nothing refers to any more.
func (p *Pool) Put(records []record.Record) {
	if cap(records) >= leastPooled {
		clear(records)
		p.pool.Put(&records)
	}
}
