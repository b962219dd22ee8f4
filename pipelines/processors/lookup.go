package processors

import (
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/plugins/settings"
)

type lookupSettings struct {
	From         string   `json:"from" required:"true" doc:"The collection to join, as db.collection. It is read through the record's own input."`
	LocalField   string   `json:"local_field" required:"true" doc:"The record's field that holds the value to look for, or an array of them. A path leads into every item of an array."`
	ForeignField string   `json:"foreign_field" default:"_id" doc:"The joined documents' field that must equal the value, or be an array that holds it."`
	As           string   `json:"as" required:"true" doc:"Where the joined document goes. Where its path starts as that of local_field does, each item of an array on that part gets its own."`
	Many         bool     `json:"many" doc:"Gives an array of all the documents that match, in the order of their _id. Otherwise a value gives the first, and the field is removed if there is none."`
	Fields       []string `json:"fields" doc:"The fields to take from a joined document. Unset, it is all of them."`
}

func declareLookup() Declaration {
	return router(lookupSettings.build, Declaration{
		Name:    "lookup",
		Own:     true,
		Summary: "Embeds documents of another collection, and sends the record again when they change. See [joins](../joins.md).",
		Example: Example{
			`{ from: shop.brands, local_field: brand_id, as: brand, fields: [name] }`,
			`{"brand_id":7}`,
			`{"brand_id":7,"brand":{"name":"Acme"}}`,
		},
	})
}

// lookup is a compiled lookupSettings.
type lookup struct {
	join join.Join
	many bool
	kept *selection // nil keeps all

	// root is the first step of local_field, and local is the rest of it.
	root  item.Field
	local string
	as    item.Field
	// If the two fields start alike, shared is their further steps in common, and local and inner are what is left.
	nested bool
	shared []string
	inner  document.Path
}

func (s lookupSettings) build(b *builder) flow {
	l := &lookup{join: join.Join{Namespace: s.From, Field: s.ForeignField}, many: s.Many, as: b.target("as", s.As)}
	if database, collection, _ := strings.Cut(s.From, "."); database == "" || collection == "" || strings.ContainsAny(s.From, "*?$\x00") {
		b.refuse("from", "%q is not one collection; write it like shop.brands", s.From)
	}
	if l.as.Path() == "" {
		b.refuse("as", "the joined document cannot replace the whole record; name a field")
	}
	foreign := func(key, path string) string {
		if slices.ContainsFunc(strings.Split(path, "."), func(step string) bool { return step == "" }) || strings.HasPrefix(path, "$") || strings.Contains(path, "\x00") {
			b.refuse(key, "%q is not a field of the joined documents; write it like address.city", path)
		}
		top, _, _ := strings.Cut(path, ".")
		return top
	}
	if matched := foreign("foreign_field", s.ForeignField); len(s.Fields) > 0 {
		l.kept, l.join.Fields = b.selection("fields", s.Fields), []string{join.KeyField, matched}
		for i, name := range s.Fields {
			l.join.Fields = append(l.join.Fields, foreign(settings.Item("fields", i), name))
		}
		l.join.Fields = slices.Compact(slices.Sorted(slices.Values(l.join.Fields)))
	}
	b.source("local_field", s.LocalField)
	l.locate(strings.Split(s.LocalField, "."), strings.Split(s.As, "."))
	b.step.Reads |= item.ReadsBody
	b.owner.joins = append(b.owner.joins, l.join)
	return l.run
}

func (l *lookup) locate(local, as []string) {
	l.root, _ = item.ParseField(local[0]) // a fault has been reported
	common := 0
	for common < min(len(local), len(as))-1 && local[common] == as[common] {
		common++
	}
	if l.local = strings.Join(local[max(common, 1):], "."); common > 0 {
		l.nested, l.shared, l.inner = true, local[1:common], document.Path(strings.Join(as[common:], "."))
	}
}

func (l *lookup) run(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
	if !it.HasBody() {
		return append(out, it), item.Passed, nil
	}
	e := embedding{lookup: l, it: it}
	switch root := l.root.Get(it); {
	case l.nested && root.IsContainer():
		if root = e.within(root, l.shared, 0); e.err == nil {
			e.err = l.root.Set(it, root)
		}
	case l.nested:
	default:
		if found := e.find(root); e.err == nil && found.Exists() {
			e.err = l.as.Set(it, found)
		} else if e.err == nil && l.as.Get(it).Exists() {
			l.as.Remove(it)
		}
	}
	if e.waiting {
		return out, item.Excluded, nil
	}
	return append(out, it), item.Passed, e.err
}

// embedding is a lookup at work on one item. It goes on past a value that is not ready, so that all are asked at once.
type embedding struct {
	*lookup
	it      *item.Item
	waiting bool
	err     error
}

// within returns v with a result in each object that the steps lead to.
func (e *embedding) within(v value, steps []string, depth int) value {
	arena := e.it.Arena()
	switch {
	case e.err != nil || !v.IsContainer():
	case v.Kind() == document.Array:
		mapped, err := mapMembers(arena, v, depth, func(_ value, _ string, member value) (value, error) {
			return e.within(member, steps, depth+1), e.err
		})
		v, e.err = mapped, err
	case len(steps) > 0:
		if member := v.Field(steps[0]); member.IsContainer() {
			v = arena.Open(v)
			v.Put(steps[0], e.within(member, steps[1:], depth+1))
		}
	default:
		if found := e.find(v); e.err == nil && found.Exists() {
			e.err = e.inner.Set(arena, &v, found)
		} else {
			e.inner.Remove(arena, &v)
		}
	}
	return v
}

// find returns what the local field in v joins, or Missing.
func (e *embedding) find(v value) value {
	arena := e.it.Arena()
	all := arena.Array()
	several := join.Values(v, e.local, func(sought value) {
		if e.err != nil {
			return
		}
		documents, ready, err := e.it.Find(&e.join, sought)
		if e.waiting, e.err = e.waiting || !ready, err; !e.many {
			documents = documents[:min(len(documents), 1)]
		}
		for _, d := range documents {
			if e.kept != nil && e.err == nil {
				d, e.err = e.kept.project(arena, d, 0)
			}
			if all.Add(d); e.err == nil {
				e.err = arena.Spend(itemCost)
			}
		}
	})
	if several || e.many {
		return all
	}
	return all.Index(0)
}
