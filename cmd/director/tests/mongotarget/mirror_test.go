package mongotarget

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func update(t *testing.T, c *mongo.Collection, filter, change string) {
	t.Helper()
	_, err := c.UpdateOne(t.Context(), parse(t, filter), parse(t, change))
	e2e.Check(t, err)
}

func remove(t *testing.T, c *mongo.Collection, filter string) {
	t.Helper()
	_, err := c.DeleteMany(t.Context(), parse(t, filter))
	e2e.Check(t, err)
}

func TestReplaceIsExactToTheByte(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source := s.source("c")
	insert(t, source, `{"_id":7,"z":5.0,"a":{"$numberLong":"5"},"gone":1}`, `{"_id":"7","r":{"$regularExpression":{"pattern":"a","options":"i"}}}`,
		`{"_id":{"a":1,"b":2}}`, `{"_id":{"b":2,"a":1}}`, `{"_id":null}`, `{"_id":"odd","$set":{"a":1},"a.b":{"$gt":1},"n":1}`)
	s.mirror("collection: copy")
	agree := func() {
		t.Helper()
		s.Once(exitOK)
		want, got := documents(t, source), s.documents("copy")
		if !slices.EqualFunc(got, want, func(a, b bson.Raw) bool { return bytes.Equal(a, b) }) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	}
	agree()

	update(t, source, `{"_id":7}`, `{"$unset":{"gone":1},"$set":{"more":[1,{"x":2}]}}`)
	update(t, source, `{"_id":"odd"}`, `{"$inc":{"n":1}}`)
	remove(t, source, `{"_id":{"$in":["7",{"a":1,"b":2},null]}}`)
	insert(t, source, `{"_id":"7","again":true}`)
	agree()

	update(t, source, `{"_id":7}`, `{"$set":{"z":6}}`)
	s.forget()
	agree()
}

func TestADeleteReachesACollectionThatAScriptChose(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source := s.source("c")
	insert(t, source, `{"_id":1}`, `{"_id":2}`)
	s.mirror("collection: copy")
	s.Write("director.yaml", strings.Replace(s.Read("director.yaml"), "targets: [out]", "pipelines: choose, targets: [out]", 1)+`
pipelines:
  name: choose
  processors:
    - script: {source: 'module.exports = function (doc) { doc._meta_monstache = {index: "chosen"}; return doc }'}
`)
	s.Once(exitOK)
	remove(t, source, `{"_id":1}`)
	s.Once(exitOK)
	if left := s.documents("chosen"); len(left) != 1 {
		t.Errorf("the collection holds %v", left)
	}
}

func TestADropClearsTheLettersOfItsDocuments(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	dropped, kept := s.source("dropped"), s.source("kept")
	insert(t, dropped, `{"_id":1}`, `{"_id":2,"region":"eu"}`)
	insert(t, kept, `{"_id":1}`)
	s.mirror(`collection: "{$collection}_{region}"`)
	s.Once(exitDeadLetters)
	e2e.Check(t, dropped.Drop(t.Context()))
	s.Once(exitOK)
	if letters := s.Letters(); len(letters) != 1 || !strings.HasSuffix(letters[0].Namespace, ".kept") {
		t.Errorf("the letters are %+v", letters)
	}
}

func TestDeletesAndDrops(t *testing.T) {
	t.Parallel()
	const one, two, foreign = `{"_id":1}`, `{"_id":2}`, `{"_id":3,"foreign":true}`
	for name, c := range map[string]struct {
		properties             string
		afterDelete, afterDrop []string
	}{
		"applied":         {"", []string{two, foreign}, []string{foreign}},
		"deletes ignored": {"deletes: ignore, drops: ignore", []string{one, two, foreign}, []string{one, two, foreign}},
		"drops ignored":   {"drops: ignore", []string{two, foreign}, []string{two, foreign}},
		"exclusive":       {"exclusive: true", []string{two, foreign}, nil},
		"exclusive, with an id template": {
			`exclusive: true, id: "n{$key}"`, []string{foreign, `{"_id":"n2"}`}, nil,
		},
		"merged": {"mode: merge", nil, []string{foreign}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			source := s.source("c")
			insert(t, source, one, two)
			s.mirror("collection: copy", c.properties)
			s.Once(exitOK)
			insert(t, s.db.Collection("copy"), foreign)
			remove(t, source, one)
			s.Once(exitOK)
			if c.afterDelete == nil {
				s.hasCounts(map[string]int64{"copy": 2})
			} else {
				s.holds("copy", c.afterDelete...)
			}
			e2e.Check(t, source.Drop(t.Context()))
			s.Once(exitOK)
			s.holds("copy", c.afterDrop...)
		})
	}
}

func TestADocumentMovesWithItsFields(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source := s.source("c")
	insert(t, source, `{"_id":1,"region":"eu","sku":"a"}`)
	s.mirror(`collection: "in_{region}", id: "{sku}"`)
	s.Once(exitOK)
	update(t, source, `{"_id":1}`, `{"$set":{"region":"us","sku":"b"}}`)
	s.Once(exitOK)
	s.holds("in_eu")
	s.holds("in_us", `{"_id":"b","region":"us","sku":"b"}`)
	remove(t, source, `{}`)
	s.Once(exitOK)
	s.holds("in_us")
}

func TestMergeRemovesOurFieldsAndKeepsOthers(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source, copied := s.source("c"), s.db.Collection("copy")
	insert(t, source, `{"_id":1,"note":"x","price":"$note","addr":{"city":"Oslo","zip":1},"box":{"w":1},"kind":[1]}`)
	s.mirror("collection: copy, mode: merge")
	s.Once(exitOK)
	update(t, copied, `{"_id":1}`, `{"$set":{"score":9,"addr.geo":[1,2]}}`)
	update(t, source, `{"_id":1}`, `{"$unset":{"note":1,"addr.zip":1,"box":1},"$set":{"kind":{"a":1}}}`)
	s.Once(exitOK)
	update(t, copied, `{"_id":1}`, `{"$unset":{"_director":1}}`)
	s.holds("copy", `{"_id":1,"price":"$note","addr":{"city":"Oslo","geo":[1,2]},"kind":{"a":1},"score":9}`)
}

func TestNamespacesMergeIntoOneDocument(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	users, scores := s.source("users"), s.source("scores")
	insert(t, users, `{"_id":1,"name":"Ada"}`)
	insert(t, scores, `{"_id":1,"score":9}`)
	s.mirror(`collection: copy, mode: merge, id: "{$key}"`)
	has := func(want string) {
		t.Helper()
		s.Once(exitOK)
		if n, err := s.db.Collection("copy").CountDocuments(t.Context(), parse(t, want)); err != nil || n != 1 {
			t.Fatalf("got %v (%v), want %s", s.documents("copy"), err, want)
		}
	}
	has(`{"_id":"1","name":"Ada","score":9}`)
	remove(t, scores, `{}`)
	has(`{"_id":"1","name":"Ada","score":{"$exists":false}}`)
	remove(t, users, `{}`)
	s.Once(exitOK)
	s.holds("copy")
}

func TestHistoryHasADocumentForEachChange(t *testing.T) {
	t.Parallel()
	for name, properties := range map[string]string{"ordinary": "collection: c", "time series": series} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			source := s.source("c")
			insert(t, source, `{"_id":1,"n":1,"@timestamp":"mine"}`)
			s.mirror(properties, "mode: history")
			s.Once(exitOK)
			update(t, source, `{"_id":1}`, `{"$inc":{"n":1}}`)
			insert(t, source, `{"_id":2,"n":5}`)
			s.Once(exitOK)
			remove(t, source, `{"_id":1}`)
			e2e.Check(t, source.Drop(t.Context()))
			s.Once(exitOK)

			var got []string
			for _, doc := range s.documents("c") {
				id, _ := doc.Lookup("_source_id").Int32OK()
				n, _ := doc.Lookup("n").Int32OK()
				own, _ := doc.Lookup("@timestamp_").StringValueOK()
				got = append(got, fmt.Sprintf("%s %d %d %s", doc.Lookup("_source_op").StringValue(), id, n, own))
				if doc.Lookup("@timestamp").Type != bson.TypeDateTime || doc.Lookup("_source_namespace").StringValue() != source.Database().Name()+".c" {
					t.Errorf("got %v", doc)
				}
			}
			want := []string{"copy 1 1 mine", "delete 1 0 ", "drop 0 0 ", "insert 2 5 ", "update 1 2 mine"}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestUniqueIndexConflicts(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source, copied := s.source("c"), s.db.Collection("copy")
	uniqueIndex(t, copied, "seat")
	insert(t, copied, `{"_id":"foreign","seat":100}`)
	insert(t, source, numbered(20, func(n int) string { return fmt.Sprintf(`{"_id":%d,"seat":%d}`, n, n) })...)
	s.mirror("collection: copy, concurrency: 1, retry_delay: 10ms")
	s.Once(exitOK)

	// Each takes the seat that the next one has yet to give up.
	for n := range 20 {
		update(t, source, fmt.Sprintf(`{"_id":%d}`, n), `{"$inc":{"seat":1}}`)
	}
	s.Once(exitOK)
	if n, err := copied.CountDocuments(t.Context(), parse(t, `{"$expr":{"$eq":[{"$subtract":["$seat",1]},"$_id"]}}`)); err != nil || n != 20 {
		t.Errorf("%d documents moved on (%v)", n, err)
	}

	insert(t, source, `{"_id":50,"seat":100}`, `{"_id":51,"seat":101}`)
	s.Once(exitDeadLetters)
	s.hasCounts(map[string]int64{"copy": 22})
	s.hasDeadLetters(map[string]int{"seat_1": 1})
}
