package pb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/datastream-director/datastream/plugins/record"
)

// Unpack returns the batch's records, in the memory of buffer if it is large enough. They share the batch's bytes.
func (b *Batch) Unpack(buffer []record.Record) ([]record.Record, error) {
	n := len(b.GetOps())
	if n == 0 {
		return buffer[:0], nil
	}
	if err := b.validate(n); err != nil {
		return nil, fmt.Errorf("malformed batch: %w", err)
	}
	records := slices.Grow(buffer[:0], n)[:n]
	namespaces, containers := nameReader{names: b.Namespaces}, nameReader{names: b.Containers}
	for i := range records {
		r := &records[i]
		r.Op, r.Format = record.Op(b.Ops[i]), record.Format(entry(b.Formats, i))
		r.Namespace, r.Container = namespaces.next(), containers.next()
		r.Version, r.Time = entry(b.Versions, i), entry(b.Times, i)
		r.Key, r.Body, r.Meta = b.Keys.entry(i), b.Bodies.entry(i), b.Metas.entry(i)
		r.ID, r.Routing, r.Extra = b.Ids.entry(i), b.Routings.entry(i), nil
		if r.Op > record.Drop || r.Format > record.BSON || !r.Key.Valid() {
			return nil, fmt.Errorf("malformed batch: record %d has an unknown op or format, or a key that is no BSON value", i)
		}
	}
	for _, x := range b.Extras {
		if int(x.Index) >= n {
			return nil, errors.New("malformed batch: an extra belongs to no record")
		}
		records[x.Index].Extra = &record.Extra{Before: x.Before, Changed: x.Changed, Unreadable: x.Unreadable, Shadowed: x.Shadowed, Overrides: x.Overrides}
	}
	return records, nil
}

func (b *Batch) validate(n int) error {
	lengths := []int{len(b.Formats), len(b.Versions), len(b.Times)}
	for _, c := range []*Column{b.Keys, b.Bodies, b.Metas, b.Ids, b.Routings} {
		ends := c.GetEnds()
		if !slices.IsSorted(ends) || len(ends) > 0 && int(ends[len(ends)-1]) > len(c.Data) {
			return errors.New("a column's offsets do not fit its data")
		}
		lengths = append(lengths, len(ends))
	}
	for _, names := range []*Names{b.Namespaces, b.Containers} {
		total := 0
		for _, count := range names.GetCounts() {
			total += int(count)
		}
		if len(names.GetNames()) != len(names.GetCounts()) {
			return errors.New("names and their counts differ in number")
		}
		lengths = append(lengths, total)
	}
	for _, length := range lengths {
		if length != 0 && length != n {
			return fmt.Errorf("a column has %d entries for %d records", length, n)
		}
	}
	return nil
}

func entry[T byte | int64](column []T, i int) T {
	if len(column) == 0 {
		return 0
	}
	return column[i]
}

func (c *Column) entry(i int) []byte {
	if c == nil || len(c.Ends) == 0 {
		return nil
	}
	var start uint32
	if i > 0 {
		start = c.Ends[i-1]
	}
	return c.Data[start:c.Ends[i]:c.Ends[i]]
}

type nameReader struct {
	names *Names
	run   int
	left  uint32
	name  string
}

func (r *nameReader) next() string {
	for r.left == 0 {
		if r.run == len(r.names.GetNames()) {
			return ""
		}
		r.name, r.left = r.names.Names[r.run], r.names.Counts[r.run]
		r.run++
	}
	r.left--
	return r.name
}
