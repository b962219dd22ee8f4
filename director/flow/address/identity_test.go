package address

import (
	"bytes"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/record"
)

func TestAnIdentityIsAKeyThatOnlyEqualKeysShare(t *testing.T) {
	seven, _ := bson.ParseDecimal128("7")
	nested := func(n any) bson.D {
		return bson.D{{Key: "a", Value: bson.D{{Key: "n", Value: n}}}, {Key: "b", Value: "x"}}
	}
	classes := [][]any{{int32(7), int64(7), 7.0, seven}, {7.5}, {"7", bson.Symbol("7")}, {nested(int32(1)), nested(1.0)}, {nested(2)}, {bson.ObjectID{7}}}
	seen := map[string]int{}
	for class, values := range classes {
		for _, value := range values {
			kind, data, err := bson.MarshalValue(value)
			if err != nil {
				t.Fatal(err)
			}
			key := record.Key(append([]byte{byte(kind)}, data...))
			identity := record.Key(AppendIdentity(nil, key))
			if !identity.Valid() || !bytes.Equal(identity.AppendTypedText(nil), key.AppendTypedText(nil)) {
				t.Errorf("%v became %x", value, identity)
			}
			seen[string(identity)] = class
		}
	}
	if len(seen) != len(classes) {
		t.Errorf("%d classes of keys have %d identities", len(classes), len(seen))
	}
}
