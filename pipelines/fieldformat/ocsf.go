package fieldformat

import (
	"cmp"
	"slices"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

const (
	ocsfVersion = "1.8.0"
	product     = "director"
	otherID     = 99 // of any enumeration
	noSQL       = 6  // a type of database
)

// event is an OCSF event under way, with the rows that went into it whole.
type event struct {
	draft
	class *class
	taken []*row
}

func (t *tables) toOCSF(it *item.Item) error {
	body, err := t.open(it)
	if err != nil {
		return err
	}
	if uid, isOCSF := body.get("class_uid").Int(); isOCSF {
		t.complete(it, body, uid)
		return body.err
	}
	t.readFlat(body)
	e := t.classify(it, body)
	e.require("activity_id", document.Int(e.activity(it)))
	e.require("severity_id", document.Int(t.Severity.find(it)))
	for _, r := range e.taken {
		if e.get(r.To).Exists() {
			body.remove(r.ECS)
		}
	}
	if e.class == &t.Change {
		t.describeChange(it, e)
	}
	t.complete(it, &e.draft, e.class.UID)
	if body.root.Len() > 0 {
		e.root.Put("unmapped", body.root)
	}
	return t.body.Set(it, e.root)
}

// classify returns the event of the first class that fits. The base event, class 0, always does.
func (t *tables) classify(it *item.Item, body *draft) *event {
	categories := slices.Collect(words(body.get("event.category")))
	for i := range t.Classes {
		c := &t.Classes[i]
		if slices.ContainsFunc(c.Categories, func(name string) bool { return slices.Contains(categories, name) }) {
			if e := t.fill(body, c); e.meetsNeeds() {
				return e
			}
		}
	}
	if it.IsChange() {
		return t.fill(body, &t.Change)
	}
	return t.fill(body, new(class))
}

// fill maps what the class has a place for. It leaves the body as it is.
func (t *tables) fill(body *draft, c *class) *event {
	e := &event{draft: draft{arena: body.arena, root: body.arena.Object()}, class: c}
	e.root.Put("class_uid", document.Int(c.UID))
	for i := range t.Fields {
		if r := &t.Fields[i]; r.in(c.UID) {
			if v, whole := r.As.fromECS(e.arena, body.get(r.ECS)); e.offer(r.To, v) && whole && !r.Copies {
				e.taken = append(e.taken, r)
			}
		}
	}
	profiles := e.arena.Array()
	for _, o := range t.Objects {
		switch v := e.get(o.Path); {
		case !v.Exists():
		case !slices.ContainsFunc(o.Needs, func(name string) bool { return v.Field(name).Exists() }):
			e.remove(o.Path)
		default:
			if o.Unknown != "" && !v.Field(o.Unknown).Exists() {
				v.Put(o.Unknown, document.Int(0))
			}
			if o.Profile != "" {
				profiles.Add(document.Text(o.Profile))
			}
		}
	}
	if profiles.Len() > 0 {
		e.require("metadata.profiles", profiles)
	}
	return e
}

func (e *event) meetsNeeds() bool {
	for _, choices := range e.class.Needs {
		if !slices.ContainsFunc(choices, func(p path) bool { return e.get(p).Exists() }) {
			return false
		}
	}
	return true
}

func (e *event) activity(it *item.Item) int64 {
	for i := range e.class.Activities {
		if id := e.class.Activities[i].find(it); id != 0 {
			return id
		}
	}
	if e.get("activity_name").Exists() {
		return otherID
	}
	return 0
}

func (t *tables) describeChange(it *item.Item, e *event) {
	e.require("actor.app_name", document.Text(product))
	e.require("src_endpoint.name", t.input.Get(it))
	e.require("database.name", document.Text(cmp.Or(t.database.Get(it).Text(), t.input.Get(it).Text())))
	e.require("database.type_id", document.Int(noSQL))
	if table := t.collection.Get(it); table.Text() != "" {
		e.require("table.name", table)
	}
}

// complete adds what every event needs, unless it is there.
func (t *tables) complete(it *item.Item, e *draft, uid int64) {
	e.require("activity_id", document.Int(0))
	activity, _ := e.get("activity_id").Int()
	e.require("category_uid", document.Int(uid/1000%100)) // an extension's number stands above these digits
	e.require("type_uid", document.Long(100*uid+activity))
	e.require("severity_id", document.Int(0))
	now, _ := t.time.Get(it).Time()
	e.require("time", document.Long(now.UnixMilli()))
	e.require("metadata.version", document.Text(ocsfVersion))
	if e.get("metadata.product.uid").IsNil() {
		e.require("metadata.product.name", document.Text(product))
	}
}
