package mongodb

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestMergePatchesOnlyOurOwnFields(t *testing.T) {
	for name, c := range map[string]struct{ stored, wanted, patch string }{
		"a new document": {
			`{}`, `{"_id":1,"a":{"b":1},"empty":{}}`,
			`{"$set":{"a.b":1,"empty":{},"_director.s%2Ec":{"a":{"b":true},"empty":{}}}}`,
		},
		"removed fields, beside another's": {
			`{"note":1,"a":{"b":1,"zip":2},"score":9,"_director":{"s%2Ec":{"note":true,"a":{"b":true,"zip":true}}}}`, `{"a":{"b":1}}`,
			`{"$set":{"a.b":1,"_director.s%2Ec":{"a":{"b":true}}},"$unset":{"note":true,"a.zip":true}}`,
		},
		"a removed object": {
			`{"a":{"b":1},"_director":{"s%2Ec":{"a":{"b":true}}}}`, `{}`,
			`{"$set":{"_director.s%2Ec":{}},"$unset":{"a":true}}`,
		},
		"a removed object with another's field in it": {
			`{"a":{"b":1,"geo":2},"_director":{"s%2Ec":{"a":{"b":true}}}}`, `{}`,
			`{"$set":{"_director.s%2Ec":{}},"$unset":{"a.b":true}}`,
		},
		"a field that another namespace wrote too": {
			`{"a":1,"_director":{"s%2Ec":{"a":true},"other":{"a":true}}}`, `{}`,
			`{"$set":{"_director.s%2Ec":{}}}`,
		},
		"a value that becomes an object": {
			`{"a":[1],"_director":{"s%2Ec":{"a":true}}}`, `{"a":{"b":1}}`,
			`{"$set":{"a":{"b":1},"_director.s%2Ec":{"a":{"b":true}}}}`,
		},
		"names that a path cannot spell": {
			`{"a":{"x":1}}`, `{"a":{"b.c":1}}`,
			`{"$set":{"a":{"b.c":1},"_director.s%2Ec":{"a":true}}}`,
		},
	} {
		w := write{action: merge, namespace: "s.c", doc: document(t, c.wanted)}
		if w.planMerge(document(t, c.stored)); !sameFields(w.patch, document(t, c.patch)) {
			t.Errorf("%s: got %v, want %s", name, bson.Raw(w.patch), c.patch)
		}
	}
}

func TestTheLastNamespaceToLeaveDeletesTheDocument(t *testing.T) {
	w := write{action: unmerge, namespace: "mine"}
	w.planMerge(document(t, `{"a":1,"b":2,"_director":{"mine":{"a":true},"other":{"b":true}}}`))
	if w.action != unmerge || !sameFields(w.patch, document(t, `{"$unset":{"a":true,"_director.mine":true}}`)) {
		t.Errorf("got action %d and %v", w.action, bson.Raw(w.patch))
	}
	if w.planMerge(document(t, `{"a":1,"score":2,"_director":{"mine":{"a":true}}}`)); w.action != remove {
		t.Errorf("got action %d", w.action)
	}
}
