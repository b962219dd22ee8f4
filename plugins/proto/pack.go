package pb

import (
	"strings"

	"github.com/datastream-director/datastream/plugins/record"
)

// Packer builds batches, and uses its memory again for each. The zero value is ready for use.
type Packer struct {
	batch                              Batch
	namespaces, containers             Names
	keys, bodies, metas, ids, routings Column
}

// Reset starts a new batch. The last one must no longer be in use.
func (p *Packer) Reset() {
	b := &p.batch
	b.Ops, b.Formats, b.Versions, b.Times, b.Extras = b.Ops[:0], b.Formats[:0], b.Versions[:0], b.Times[:0], nil
	for _, n := range [...]*Names{&p.namespaces, &p.containers} {
		n.Names, n.Counts = n.Names[:0], n.Counts[:0]
	}
	for _, c := range [...]*Column{&p.keys, &p.bodies, &p.metas, &p.ids, &p.routings} {
		c.Data, c.Ends = c.Data[:0], c.Ends[:0]
	}
}

// Add copies a record into the batch.
func (p *Packer) Add(r *record.Record) {
	p.addWithoutBody(r)
	p.bodies.add(r.Body)
}

func (p *Packer) addWithoutBody(r *record.Record) {
	b := &p.batch
	if x := r.Extra; x != nil {
		b.Extras = append(b.Extras, &Extra{
			Index: uint32(len(b.Ops)), Before: x.Before, Changed: x.Changed, Unreadable: Text(x.Unreadable), Shadowed: x.Shadowed, Overrides: x.Overrides,
		})
	}
	b.Ops = append(b.Ops, byte(r.Op))
	b.Formats = append(b.Formats, byte(r.Format))
	b.Versions = append(b.Versions, r.Version)
	b.Times = append(b.Times, r.Time)
	p.namespaces.add(r.Namespace)
	p.containers.add(r.Container)
	p.keys.add(r.Key)
	p.metas.add(r.Meta)
	p.ids.add(r.ID)
	p.routings.add(r.Routing)
}

// Batch returns what was added since Reset. It is valid until the next Reset.
func (p *Packer) Batch() *Batch {
	b := &p.batch
	b.Namespaces, b.Containers = &p.namespaces, &p.containers
	b.Keys, b.Bodies, b.Metas = p.keys.orNil(), p.bodies.orNil(), p.metas.orNil()
	b.Ids, b.Routings = p.ids.orNil(), p.routings.orNil()
	return b
}

// Pack returns the records as a batch, which is valid until the packer is next used.
func (p *Packer) Pack(records []record.Record) *Batch {
	p.Reset()
	for i := range records {
		p.Add(&records[i])
	}
	return p.Batch()
}

func (c *Column) add(entry []byte) {
	c.Data = append(c.Data, entry...)
	c.Ends = append(c.Ends, uint32(len(c.Data)))
}

func (c *Column) orNil() *Column {
	if len(c.Data) == 0 {
		return nil
	}
	return c
}

func (n *Names) add(name string) {
	if last := len(n.Names) - 1; last >= 0 && n.Names[last] == name {
		n.Counts[last]++
		return
	}
	n.Names, n.Counts = append(n.Names, Text(name)), append(n.Counts, 1)
}

// Text makes s fit a protobuf string, which must be UTF-8.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
