package mirror

import (
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestTheSecondOfTwoKeysSpelledAlikeIsADeadLetter(t *testing.T) {
	for name, order := range map[string][2]string{"number first": {`7`, `"7"`}, "text first": {`"7"`, `7`}} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, setup{})
			l.insert(`{"_id": ` + order[0] + `, "came": 1}`)
			l.sync(`items/7 {"came":1}`)
			l.insert(`{"_id": `+order[1]+`, "came": 2}`, `{"_id": "8"}`, `{"_id": 9}`)
			l.Once(3)
			e2e.Check(t, l.holds(`items/7 {"came":1}`, `items/8 {}`, `items/9 {}`))
			letters := l.Letters()
			if len(letters) != 1 || !strings.Contains(letters[0].Reason, `id: "{$typed_key}"`) {
				t.Fatalf("dead letters: %+v", letters)
			}

			l.remove(`{"came": 1}`)
			l.sync(`items/7 {"came":2}`, `items/8 {}`, `items/9 {}`)
			equal(t, "dead letters once the other has gone", len(l.Letters()), 0)
		})
	}
}

func TestKeysThatAreDocumentsAndSpelledAlikeAreCaught(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": {"a": 0, "b": 0}}`, `{"_id": {"a": 5, "b": 1}}`, `{"_id": {"a": 5, "b": "1"}}`, `{"_id": {"a": 9, "b": 9}}`)
	l.Once(3)
	equal(t, "dead letters of the copy", len(l.Letters()), 1)
	l.insert(`{"_id": {"a": "9", "b": 9}, "second": true}`, `{"_id": {"a": "0 b:0"}, "second": true}`)
	l.Once(3)
	equal(t, "dead letters", len(l.Letters()), 3)
	e2e.Check(t, l.holds(`items/map[a:0 b:0] {}`, `items/map[a:5 b:1] {}`, `items/map[a:9 b:9] {}`))
	l.remove(`{"_id": {"a": 9, "b": 9}}`)
	l.sync(`items/map[a:0 b:0] {}`, `items/map[a:5 b:1] {}`, `items/map[a:9 b:9] {"second":true}`)
}

func TestSortedKeysThatDifferOnlyInOrderAreCaught(t *testing.T) {
	l := newLab(t, setup{target: `id: "{$sorted_key}"`})
	l.insert(`{"_id": {"b": {"d": 1, "c": [2]}, "a": 3}}`)
	l.sync(`items/map[a:3 b:map[c:[2] d:1]] {}`)
	l.insert(`{"_id": {"a": 3, "b": {"c": [2], "d": 1}}, "second": true}`, `{"_id": {"a": 4, "b": {"c": [2], "d": 1}}}`)
	l.Once(3)
	e2e.Check(t, l.holds(`items/map[a:3 b:map[c:[2] d:1]] {}`, `items/map[a:4 b:map[c:[2] d:1]] {}`))
	l.remove(`{"second": {"$exists": false}}`)
	l.sync(`items/map[a:3 b:map[c:[2] d:1]] {"second":true}`)
}

func TestDeletingAShadowedKeyLeavesTheOther(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": 7, "is": "number"}`, `{"_id": "7", "is": "text"}`)
	l.Once(3)
	l.remove(`{"is": "text"}`)
	l.sync(`items/7 {"is":"number"}`)
}

func TestTypedKeysAndFieldOrderKeepIDsApart(t *testing.T) {
	l := newLab(t, setup{target: `id: "{$typed_key}"`})
	l.insert(`{"_id": 7}`, `{"_id": "7"}`)
	l.sync(`items/number:7 {}`, `items/string:7 {}`)

	l = newLab(t, setup{})
	l.insert(`{"_id": {"a": 1, "b": 2}}`, `{"_id": {"b": 2, "a": 1}}`)
	l.sync(`items/map[a:1 b:2] {}`, `items/map[b:2 a:1] {}`)
}

func TestAReplaceThatRespellsTheKeyLeavesOneDocument(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": 1, "n": 0}`)
	l.sync(`items/1 {"n":0}`)
	e2e.Must(l.items.ReplaceOne(t.Context(), document(t, `{"_id": 1}`), document(t, `{"_id": {"$numberDecimal": "1.00"}, "n": 1}`)))(t)
	l.sync(`items/1.00 {"n":1}`)
	l.remove(`{}`)
	l.sync()
}

func TestNamespacesThatShareAnIndex(t *testing.T) {
	const input = `namespaces: ["${DB}.items", "${DB}.dogs"]`
	l := newLab(t, setup{input: input, target: `index: "${DB}.pets"`})
	e2e.Contains(t, l.Run(2, "lint").Stdout, `id: "{$namespace}:{$key}"`, `id: "{$key}"`)

	l.configure(setup{input: input, target: `index: "${DB}.pets", id: "{$namespace}:{$key}"`})
	l.insert(`{"_id": 1}`, `{"_id": 2}`)
	l.insertInto("dogs", `{"_id": 1}`)
	l.sync(`pets/DB.items:1 {}`, `pets/DB.items:2 {}`, `pets/DB.dogs:1 {}`)
	l.remove(`{"_id": 1}`)
	l.sync(`pets/DB.items:2 {}`, `pets/DB.dogs:1 {}`)
	e2e.Check(t, l.items.Drop(t.Context()))
	l.sync(`pets/DB.dogs:1 {}`)
}

func TestNamesThatCleaningMergesKeepTheirDocuments(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: "${DB}"`})
	l.insert(`{"_id": 1, "in": "lower"}`)
	l.Once(0)
	l.insertInto("Items", `{"_id": 1, "in": "upper"}`)
	e2e.Contains(t, l.sync(`items/1 {"in":"lower"}`, `items/DB.Items:1 {"in":"upper"}`).Stderr, "two namespaces come to one name")
	e2e.Check(t, l.items.Drop(t.Context()))
	l.sync(`items/DB.Items:1 {"in":"upper"}`)
}

func TestValuesThatAPipelineDoesNotTouchKeepTheirDigits(t *testing.T) {
	l := newLab(t, setup{processors: `set: {field: seen, value: true}`})
	l.insert(`{"_id": 1, "d": {"$numberDecimal": "1.234567890123456789012345678901234"}, "n": 9007199254740993, "t": {"$date": "2024-03-05T06:07:08.120Z"}}`)
	l.sync(`items/1 {"d":1.234567890123456789012345678901234,"n":9007199254740993,"t":"2024-03-05T06:07:08.120Z","seen":true}`)
}
