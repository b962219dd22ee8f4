package search_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestTakingOverAMonstacheIndexAddsNoDuplicates(t *testing.T) {
	m := newMirror(t, setup{})
	want := documents{}
	for id, key := range map[string]string{
		"65f0c0ffee0000000000abcd":             `{"$oid":"65f0c0ffee0000000000abcd"}`,
		"00112233-4455-6677-8899-aabbccddeeff": `{"$uuid":"00112233-4455-6677-8899-aabbccddeeff"}`,
		"9007199254740993":                     `{"$numberLong":"9007199254740993"}`,
		"7":                                    `{"$numberDouble":"7.0"}`,
	} {
		version := time.Now().Add(-time.Hour).Unix() << 32
		m.ask(http.MethodPut, fmt.Sprintf("/DB.items/_doc/%s?version_type=external&version=%d", id, version), `{"by":"before"}`)
		m.insert(`{"_id":` + key + `,"by":"director"}`)
		want[id] = `{"by":"director"}`
	}
	m.Once(0)
	m.expect("DB.items", want)
}

func TestUnusableIDsAreHashedForWritesAndDeletes(t *testing.T) {
	m := newMirror(t, setup{})
	longest, tooLong := strings.Repeat("x", 512), strings.Repeat("語", 171)
	source, want := []string{`{"_id":""}`, `{"_id":"` + tooLong + `"}`}, documents{}
	ids := []string{longest, "a\"}}\n{\"delete\":{", "a/b?c=d#e"}
	for i := range 97 {
		ids = append(ids, fmt.Sprint("good", i))
	}
	for _, id := range ids {
		source, want[id] = append(source, fmt.Sprintf(`{"_id":%q}`, id)), "{}"
	}
	m.insert(source...)
	m.Once(0)
	equal(t, "documents", len(m.hits("DB.items")), 102)

	m.remove(`{"_id":{"$in":["","` + tooLong + `"]}}`)
	m.Once(0)
	m.expect("DB.items", want)
}

func TestIDsThatAreNotTextStayApart(t *testing.T) {
	m := newMirror(t, setup{})
	e2e.Must(m.items.InsertMany(t.Context(), []bson.M{{"_id": "a\xff", "n": 1}, {"_id": "a\xfe", "n": 2}}))(t)
	m.Once(0)
	m.remove(`{"n":1}`)
	m.Once(0)
	equal(t, "documents", sorted(m.hits("DB.items"), func(h e2e.Hit) string { return string(h.Source) }), `{"n":2}`)
}

func TestNumbersThatJSONLacksBecomeCountedNulls(t *testing.T) {
	m := newMirror(t, setup{})
	m.insert(`{"_id":1,"t":{"$numberDouble":"NaN"},"s":[1,{"$numberDouble":"Infinity"},3],"d":{"$numberDecimal":"NaN"}}`)
	e2e.Contains(t, m.Once(0).Stderr, "nulled_values=3")
	m.expect("DB.items", documents{"1": `{"t":null,"s":[1,null,3],"d":null}`})
}

func TestExtremeDatesAreExactOrCountedNulls(t *testing.T) {
	m := newMirror(t, setup{})
	date := func(millis int64) string { return fmt.Sprintf(`{"$date":{"$numberLong":"%d"}}`, millis) }
	year := func(n int) string { return date(time.Date(n, 6, 1, 0, 0, 0, 0, time.UTC).UnixMilli()) }
	m.insert(`{"_id":1,"at":[` + strings.Join([]string{date(-1), year(12000), year(-1), year(0), year(9999)}, ",") + `]}`)
	e2e.Contains(t, m.Once(0).Stderr, "nulled_values=2")
	m.expect("DB.items", documents{"1": `{"at":["1969-12-31T23:59:59.999Z",null,null,"0000-06-01T00:00:00.000Z","9999-06-01T00:00:00.000Z"]}`})
	e2e.Contains(t, m.ask(http.MethodPost, "/DB.items/_count", `{"query":{"range":{"at":{"gt":"1969-12-31T23:59:59.998Z","lt":"1970-01-01T00:00:00.000Z"}}}}`), `"count":1`)
}

func TestAWholeDoubleMapsAsFloatingPoint(t *testing.T) {
	m := newMirror(t, setup{})
	m.insert(`{"_id":1,"price":5.0}`)
	m.Once(0)
	m.insert(`{"_id":2,"price":5.75}`)
	m.Once(0)
	m.expect("DB.items", documents{"1": `{"price":5.0}`, "2": `{"price":5.75}`})
	e2e.Contains(t, m.ask(http.MethodPost, "/DB.items/_count", `{"query":{"range":{"price":{"gt":5.5}}}}`), `"count":1`)
}

func TestRareTypesHaveOneFormInCopyAndStream(t *testing.T) {
	m := newMirror(t, setup{})
	rare := func(id int) bson.D {
		return bson.D{{Key: "_id", Value: id}, {Key: "list", Value: bson.A{bson.D{
			{Key: "regex", Value: bson.Regex{Pattern: "^a", Options: "i"}},
			{Key: "stamp", Value: bson.Timestamp{T: 1700000000, I: 3}},
			{Key: "ends", Value: bson.A{bson.MinKey{}, bson.MaxKey{}, bson.Undefined{}}},
			{Key: "code", Value: bson.JavaScript("f()")},
			{Key: "uuid", Value: bson.Binary{Subtype: 3, Data: []byte("0123456789abcdef")}},
			{Key: "text", Value: "a\xffb"},
		}}}}
	}
	e2e.Must(m.items.InsertOne(t.Context(), rare(1)))(t)
	m.Once(0)
	e2e.Must(m.items.InsertOne(t.Context(), rare(2)))(t)
	m.Once(0)
	const form = `{"list":[{"regex":{"Pattern":"^a","Options":"i"},"stamp":{"T":1700000000,"I":3},"ends":[{},{},{}],"code":"f()",` +
		`"uuid":"30313233-3435-3637-3839-616263646566","text":"a` + "\uFFFD" + `b"}]}`
	m.expect("DB.items", documents{"1": form, "2": form})
}

func TestAwkwardKeysAreRenamedOrNamedInADeadLetter(t *testing.T) {
	m := newMirror(t, setup{})
	m.insert(`{"_id":1,"x.y":1}`, `{"_id":2,"a":1,"a.b":2}`, `{"_id":3,"in":{"":1}}`, `{"_id":4,"_index":"other","_version":2,"_routing":"r"}`)
	e2e.Contains(t, m.Once(3).Stderr, "renamed_fields=3")
	m.expect("DB.items", documents{"1": `{"x.y":1}`, "4": `{"_index_":"other","_version_":2,"_routing_":"r"}`})
	m.expectLetters(map[string]string{"2": "[a]", "3": `"in".""`})
}

func TestAMappingRejectionDelaysNothingElse(t *testing.T) {
	m := newMirror(t, setup{})
	m.insert(`{"_id":1,"addr":{"zip":1}}`)
	m.Once(0)
	var wide strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&wide, `,"k%d":1`, i)
	}
	m.insert(`{"_id":2,"addr":"none"}`, `{"_id":3`+wide.String()+"}", `{"_id":4}`)
	m.Once(3)
	m.expect("DB.items", documents{"1": `{"addr":{"zip":1}}`, "4": "{}"})
	m.expectLetters(map[string]string{"2": "addr", "3": "Limit of total fields"})

	m.update(2, `{"$set":{"addr":{"zip":2}}}`)
	m.Once(0)
	m.expectLetters(map[string]string{"3": "Limit of total fields"})
}

func TestIndexNamesAreMadeUsable(t *testing.T) {
	m := newMirror(t, setup{target: `index: "{first}DB{last}", id: "{$key}"`})
	names := [][2]string{{"A", ".Order Items"}, {"_", ".b#c"}, {".", "*,<d>"}, {"a", "50%+é"}, {"a", strings.Repeat("n", 300) + "1"}, {"a", strings.Repeat("n", 300) + "2"}}
	for i, name := range names {
		m.insert(fmt.Sprintf(`{"_id":%d,"first":%q,"last":%q}`, i, name[0], name[1]))
	}
	m.insert(`{"_id":99,"first":"a"}`)
	m.Once(3)
	m.expectLetters(map[string]string{"99": `"last"`})
	indexes := map[string]string{}
	for _, hit := range m.hits("*DB*") {
		indexes[hit.ID] = strings.Replace(hit.Index, m.name, "DB", 1)
	}
	equal(t, "documents", len(indexes), len(names))
	equal(t, "indexes", fmt.Sprint([]string{indexes["0"], indexes["1"], indexes["2"], indexes["3"]}), "[aDB.order_items x_DB.b_c x.DB___d_ aDB50%+é]")
	equal(t, "long names share an index", indexes["4"] == indexes["5"], false)

	m.remove("{}")
	m.Once(0)
	m.expect("*DB*", documents{})
}

func TestCollectionsThatDifferInCaseShareAnIndexAndSaySo(t *testing.T) {
	m := newMirror(t, setup{})
	m.insertInto("Users", `{"_id":1,"from":"upper"}`)
	m.insertInto("users", `{"_id":1,"from":"lower"}`)
	e2e.Contains(t, m.Once(0).Stderr, m.own("DB.Users"), m.own("DB.users"))
	equal(t, "documents", sorted(m.hits("DB.users"), func(h e2e.Hit) string { return gjson.GetBytes(h.Source, "from").Str }), "lower upper")
}
