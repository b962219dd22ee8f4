package mongotarget

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func numbered(count int, line func(int) string) []string {
	lines := make([]string, count)
	for n := range lines {
		lines[n] = line(n)
	}
	return lines
}

func parse(t *testing.T, text string) bson.Raw {
	t.Helper()
	var doc bson.Raw
	e2e.Check(t, bson.UnmarshalExtJSON([]byte(text), false, &doc))
	return doc
}

func insert(t *testing.T, c *mongo.Collection, texts ...string) {
	t.Helper()
	for _, text := range texts {
		_, err := c.InsertOne(t.Context(), parse(t, text))
		e2e.Check(t, err)
	}
}

func uniqueIndex(t *testing.T, c *mongo.Collection, field string) {
	t.Helper()
	_, err := c.Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: bson.D{{Key: field, Value: 1}}, Options: options.Index().SetUnique(true)})
	e2e.Check(t, err)
}

// documents returns a collection in the order of _id.
func documents(t *testing.T, c *mongo.Collection) []bson.Raw {
	t.Helper()
	cursor, err := c.Find(t.Context(), bson.D{}, options.Find().SetSort(bson.D{{Key: "_id", Value: 1}}))
	e2e.Check(t, err)
	var docs []bson.Raw
	e2e.Check(t, cursor.All(t.Context(), &docs))
	return docs
}

// same compares values and their types, but not the order of fields.
func same(a, b bson.Raw) bool {
	ours, _ := a.Elements()
	theirs, _ := b.Elements()
	return len(ours) == len(theirs) && !slices.ContainsFunc(ours, func(e bson.RawElement) bool {
		value, other := e.Value(), b.Lookup(e.Key())
		if value.Type == bson.TypeEmbeddedDocument && other.Type == value.Type {
			return !same(value.Document(), other.Document())
		}
		return !value.Equal(other)
	})
}

func (s *scene) documents(collection string) []bson.Raw {
	s.t.Helper()
	return documents(s.t, s.db.Collection(collection))
}

// holds fails unless the collection has exactly these documents, which are in the order of _id.
func (s *scene) holds(collection string, want ...string) {
	s.t.Helper()
	got := s.documents(collection)
	if !slices.EqualFunc(got, want, func(doc bson.Raw, text string) bool { return same(doc, parse(s.t, text)) }) {
		s.t.Fatalf("%s holds %v, want %v", collection, got, want)
	}
}

// counts returns the size of each collection.
func (s *scene) counts() map[string]int64 {
	s.t.Helper()
	names, err := s.db.ListCollectionNames(s.t.Context(), bson.D{})
	e2e.Check(s.t, err)
	counts := map[string]int64{}
	for _, name := range names {
		if !strings.HasPrefix(name, "system.") {
			counts[name], err = s.db.Collection(name).CountDocuments(s.t.Context(), bson.D{})
			e2e.Check(s.t, err)
		}
	}
	return counts
}

func (s *scene) hasCounts(want map[string]int64) {
	s.t.Helper()
	if got := s.counts(); !maps.Equal(got, want) {
		s.t.Fatalf("the collections hold %v, want %v", got, want)
	}
}

func (s *scene) specification(collection string) mongo.CollectionSpecification {
	s.t.Helper()
	found, err := s.db.ListCollectionSpecifications(s.t.Context(), bson.D{{Key: "name", Value: collection}})
	if err != nil || len(found) != 1 {
		s.t.Fatalf("%s: found %v (%v)", collection, found, err)
	}
	return found[0]
}
