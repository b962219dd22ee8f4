package mongodb

import (
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestPositionsOfStateFormat1AreRead(t *testing.T) {
	p := positions{}
	for key, text := range map[string]string{
		"watch":  `{"source":{"name":"rs0","id":{"$oid":"6b3bd38c6851e0248a52f142"}},"namespaces":["a.b"],"exclude":null,"joined":["a.c"],"round":{"$numberLong":"2"}}`,
		"stream": `{"token":{"_data":"82"},"time":{"$numberLong":"4294967297"}}`,
		"copy/1": `{"namespace":"a.b","from":{"_id":4},"to":{"_id":9},"copied":{"$numberLong":"3"},"estimate":{"$numberLong":"5"}}`,
	} {
		var stored bson.Raw
		if err := bson.UnmarshalExtJSON([]byte(text), false, &stored); err != nil {
			t.Fatal(err)
		}
		p[key] = stored
	}
	w, at, _, err := standing(p)
	if err != nil || w.Source.Name != "rs0" || w.Source.ID.IsZero() || !slices.Equal(slices.Concat(w.Namespaces, w.Joined), []string{"a.b", "a.c"}) || w.Round != 2 ||
		at.Time != 1<<32+1 || at.Token == nil {
		t.Errorf("got %+v and %+v, %v", w, at, err)
	}
	if c, err := get[task](p, p.keysWith(taskPrefix)[0]); err != nil || c.Namespace != "a.b" || c.From == nil || c.To == nil || c.Copied != 3 || c.Estimate != 5 {
		t.Errorf("got %+v, %v", c, err)
	}
}
