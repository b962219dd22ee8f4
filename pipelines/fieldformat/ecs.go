package fieldformat

import (
	"fmt"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

const ecsVersion = "8.17.0"

func (t *tables) toECS(it *item.Item) error {
	d, err := t.open(it)
	if err != nil {
		return err
	}
	if uid, isOCSF := d.get("class_uid").Int(); isOCSF {
		t.readOCSF(d, uid)
	} else {
		t.readFlat(d)
	}
	d.require("@timestamp", t.time.Get(it))
	d.require("ecs.version", document.Text(ecsVersion))
	return d.err
}

// readOCSF leaves what has no mapping where it is, and returns to the top what an earlier conversion set aside.
func (t *tables) readOCSF(d *draft, uid int64) {
	for i := range t.Fields {
		if r := &t.Fields[i]; !r.Copies && r.ECS != r.To && (r.in(uid) || !t.knows(uid)) {
			d.read(r)
		}
	}
	if unmapped := d.get("unmapped"); unmapped.Kind() == document.Object {
		d.remove("unmapped")
		if rest := d.absorb(d.root, unmapped, 0); rest.Len() > 0 {
			d.root.Put("unmapped", rest)
		}
	}
	for _, c := range t.Classes {
		if c.UID == uid {
			category := d.arena.Array()
			category.Add(document.Text(c.Categories[0]))
			d.offer("event.category", category)
		}
	}
}

// knows reports whether the tables say which fields a class has.
func (t *tables) knows(uid int64) bool {
	for _, c := range t.Classes {
		if c.UID == uid {
			return true
		}
	}
	return uid == t.Change.UID
}

// readFlat gives ECS names to a document that is in one of the flat schemas.
func (t *tables) readFlat(d *draft) {
	if d.get("@timestamp").Exists() {
		return
	}
	for _, s := range t.sources {
		if marker := s.Fields[0]; marker.As.toECS(d.arena, d.get(marker.To)).Exists() {
			for i := range s.Fields {
				d.read(&s.Fields[i])
			}
			return
		}
	}
}

// draft is an object that is being edited in place. The first required field that has no room stays in err.
type draft struct {
	arena *document.Arena
	root  value
	err   error
}

func (t *tables) open(it *item.Item) (*draft, error) {
	root, err := t.body.Open(it)
	return &draft{arena: it.Arena(), root: root}, err
}

func (d *draft) get(p path) value { return p.Get(d.root) }

// offer writes a value only if the place is free.
func (d *draft) offer(p path, v value) bool {
	return v.Exists() && !d.get(p).Exists() && p.Set(d.arena, &d.root, v) == nil
}

// require writes a value unless there is one.
func (d *draft) require(p path, v value) {
	if !d.get(p).IsNil() {
		return
	}
	if err := p.Set(d.arena, &d.root, v); err != nil && d.err == nil {
		d.err = fmt.Errorf("cannot set %q: %w", p, err)
	}
}

// remove takes out a field, and the objects that held nothing else.
func (d *draft) remove(p path) {
	p.Remove(d.arena, &d.root)
	for end := strings.LastIndexByte(string(p), '.'); end > 0; end = strings.LastIndexByte(string(p), '.') {
		p = p[:end]
		if parent := d.get(p); parent.Kind() == document.Object && parent.Len() == 0 {
			p.Remove(d.arena, &d.root)
		}
	}
}

// read moves a field to its ECS name, if it fits and the name is free.
func (d *draft) read(r *row) {
	v := r.As.toECS(d.arena, d.get(r.To))
	switch {
	case !v.Exists():
	case strings.HasPrefix(string(r.ECS), string(r.To)+"."): // as user becomes user.name
		d.remove(r.To)
		d.require(r.ECS, v)
	case d.offer(r.ECS, v):
		d.remove(r.To)
	}
}

// absorb adds the members of one object to another that is open, and returns those whose place is taken.
func (d *draft) absorb(into, from value, depth int) (rest value) {
	const deepestName = 4
	rest = d.arena.Object()
	for name, v := range from.Members {
		switch present := into.Field(name); {
		case !present.Exists():
			into.Put(name, v)
		case present.Kind() == document.Object && v.Kind() == document.Object && depth < deepestName:
			present = d.arena.Open(present)
			into.Put(name, present)
			if v = d.absorb(present, v, depth+1); v.Len() > 0 {
				rest.Put(name, v)
			}
		default:
			rest.Put(name, v)
		}
	}
	return rest
}
