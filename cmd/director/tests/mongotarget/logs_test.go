package mongotarget

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestMissingFieldRules(t *testing.T) {
	t.Parallel()
	for rule, c := range map[string]struct {
		properties string
		exit       int
		want       map[string]int64
	}{
		"unset":    {"", exitDeadLetters, map[string]int64{}},
		"drop":     {"collection_missing_field: drop", exitOK, map[string]int64{}},
		"fallback": {"collection_missing_field: fallback, collection_fallback: rest", exitOK, map[string]int64{"rest": 5}},
		"default":  {"collection_missing_field: default_value", exitOK, map[string]int64{"c_unknown": 5}},
		"written":  {"collection_missing_field: default_value, collection_default_value: none", exitOK, map[string]int64{"c_none": 5}},
	} {
		t.Run(rule, func(t *testing.T) {
			s := newScene(t)
			s.lines(`{}`, `{"site":null}`, `{"site":""}`, `{"site":{"a":1}}`, `{"site":[1]}`, `{"site":7}`, `{"site":true}`)
			s.load(`collection: "c_{site}"`, c.properties)
			s.Once(c.exit)
			c.want["c_7"], c.want["c_true"] = 1, 1
			s.hasCounts(c.want)
			if c.exit == exitDeadLetters {
				s.hasDeadLetters(map[string]int{"site": 5})
			}
		})
	}
}

func TestUnusableNamesAreCleanedOrDeadLetters(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.lines(`{"site":"a$b"}`, `{"site":"a\u0000b"}`, `{"site":"Ünï code.x"}`, `{"site":"system.x"}`, `{"site":".x"}`,
		`{"site":"`+strings.Repeat("x", 300)+`"}`)
	s.load(`collection: "{site}", collection_missing_field: drop`)
	s.Once(exitDeadLetters)
	s.hasCounts(map[string]int64{"a_b": 2, "Ünï code.x": 1})
	s.hasDeadLetters(map[string]int{"does not leave to users": 2, "too long": 1})
}

func TestDatabaseTemplate(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	name := s.db.Name()
	s.lines(`{"_id":1,"tenant":"`+name+`.a b"}`, `{"tenant":"`+strings.ToUpper(name)+`_A_B","late":true}`, `{"tenant":"admin"}`, `{}`)
	s.load(`database: "{tenant}", collection: c, concurrency: 1`)
	s.Once(exitDeadLetters)
	s.inDatabase(name+"_a_b").holds("c", `{"_id":1,"tenant":"`+name+`.a b"}`)
	s.hasDeadLetters(map[string]int{"different case": 1, "MongoDB's own": 1, `"tenant"`: 1})
}

func TestNewCollectionsAreCappedAcrossRuns(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	insert(t, s.db.Collection("unrelated"), `{}`)
	s.load(`collection: "site_{n}", max_collections: 10`)
	for run, values := range []int{100_000, 50} {
		s.forget()
		s.lines(numbered(values, func(n int) string { return fmt.Sprintf(`{"n":%d}`, run*1_000_000+n) })...)
		s.Once(exitDeadLetters)
		if n := len(s.counts()); n != 11 {
			t.Fatalf("run %d left %d collections", run, n)
		}
	}
	s.hasDeadLetters(map[string]int{"max_collections": 50})
}

func TestReplayWritesNoCopies(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.lines(numbered(3000, func(n int) string {
		if n%2 == 0 {
			return fmt.Sprintf(`{"site":%d,"text":"the same line again"}`, n%3)
		}
		return fmt.Sprintf(`{"site":%d,"_id":%d}`, n%3, n)
	})...)
	s.load(`collection: "c{site}"`)
	for range 2 {
		s.forget()
		s.Once(exitOK)
		s.hasCounts(map[string]int64{"c0": 1000, "c1": 1000, "c2": 1000})
	}
}

func TestRefusedRecordsAreDeadLettersAndTheRestArrive(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	validator := parse(t, `{"forbidden":{"$exists":false}}`)
	e2e.Check(t, s.db.CreateCollection(t.Context(), "c", options.CreateCollection().SetValidator(validator)))
	e2e.Check(t, s.db.CreateView(t.Context(), "view", "c", []bson.D{}))
	uniqueIndex(t, s.db.Collection("c"), "email")
	insert(t, s.db.Collection("c"), `{"_id":1,"to":"c","email":"taken"}`)
	s.lines(
		`{"to":"c","email":"taken","_id":1}`,
		`{"_id":1,"to":"c","email":"other"}`,
		`{"_id":2,"to":"c","email":"taken"}`,
		`{"_id":3,"to":"c","forbidden":true}`,
		`{"_id":[4],"to":"c"}`,
		`{"to":"c","a\u0000b":1}`,
		`{"to":"c","at":{"$date":"soon"}}`,
		`{"to":"view"}`,
		`{"to":"c","list":[`+strings.Repeat("1,", 1_500_000)+`1]}`,
		`{"_id":5,"to":"c","email":"free"}`,
	)
	s.load(`collection: "{to}"`)
	s.Once(exitDeadLetters)
	s.holds("c", `{"_id":1,"to":"c","email":"taken"}`, `{"_id":5,"to":"c","email":"free"}`)
	s.hasDeadLetters(map[string]int{
		"a different document": 1, "email_1": 1, "failed validation": 1, "_id is an array": 1, "holds a NUL": 1,
		"not valid Extended JSON": 1, "is a view": 1, "at most 16 MiB": 1,
	})
}

func TestIDTemplateKeepsTheLatestLogRecord(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.lines(`{"sku":7,"stock":1}`, `{"sku":8,"stock":2}`, `{"sku":7,"stock":3}`)
	s.load(`collection: c, id: "sku-{sku}", batch_size: 1`)
	s.Once(exitOK)
	s.holds("c", `{"_id":"sku-7","sku":7,"stock":3}`, `{"_id":"sku-8","sku":8,"stock":2}`)
}
