package mongodb

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func FuzzConverterAgreesWithTheDriver(f *testing.F) {
	f.Add(logLine(1))
	f.Add([]byte(`{"a":[-0,1e9,2147483648,"\ud83d\ude00\ud83d\t",{"$numberLong":"7"},{"$code":"f","$scope":{}},{"$gt":[]}]}`))
	f.Add([]byte(`{"a":{"$binary":{"base64":"AQID","subType":"80"}},"b":{"$date":"2026-01-02T03:04:05+01:00"},"c":{"$timestamp":{"t":5,"i":6}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := appendBSON(nil, text)
		switch {
		case err != nil && !strings.Contains(err.Error(), "; "):
			t.Fatalf("%v has no remedy", err)
		case err == nil && bson.Raw(got).Validate() != nil:
			t.Fatalf("%x is not BSON", got)
		case !json.Valid(text) || !bytes.HasPrefix(text, []byte("{")) || len(text) > 2*maxDepth && err != nil:
			return // the driver lets some bad JSON pass, and nests deeper
		}
		var want bson.Raw
		if wantErr := bson.UnmarshalExtJSON(text, false, &want); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %s, %v; the driver gives %s, %v", bson.Raw(got), err, want, wantErr)
		}
	})
}
