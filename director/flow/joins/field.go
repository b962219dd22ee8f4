package joins

import (
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// joinedField is a field of a namespace, on whose values source documents depend through a lookup or a relation.
type joinedField struct {
	id              uint64
	namespace, path string
	// relation is nil for a lookup.
	relation *pb.Relation
}

func lookupField(namespace, field string) *joinedField {
	return &joinedField{id: lookup.FieldID(namespace, field), namespace: namespace, path: field}
}

func fieldsOf(in *config.Input) (topics []*joinedField) {
	for _, j := range in.Joins() {
		topics = append(topics, lookupField(j.Namespace, j.Field))
	}
	for _, r := range in.Traits.Relations {
		id := xxh3.HashStringSeed(r.Namespace+"\x00"+r.LocalField, lookup.FieldID(r.From, r.ForeignField))
		topics = append(topics, &joinedField{id, r.From, r.ForeignField, r})
	}
	return topics
}

// Same reports whether two configs of an input join the same fields.
func Same(a, b *config.Input) bool {
	return slices.EqualFunc(fieldsOf(a), fieldsOf(b), func(x, y *joinedField) bool { return x.id == y.id })
}

// byKey reports whether the key of a changed document is its value. Otherwise its earlier values must be remembered.
func (t *joinedField) byKey() bool { return t.path == join.KeyField }

func (t *joinedField) subject(value record.Key) lookup.Subject {
	return lookup.SubjectOf(t.id, join.AppendSpelling(make([]byte, 0, 64), value))
}

var errDamagedDependencies = errors.New("the dependencies of joins in the state are damaged; restore the state, or run director state reset --all")
