package mongoconn

import (
	"errors"
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestAServerBeforeVersion5IsRefused(t *testing.T) {
	for wireVersion, want := range map[int]error{8: ErrTooOld, 9: ErrTooOld, 13: nil} {
		address := serveWire(t, func(bson.Raw) bson.M { return bson.M{"ok": 1, "ismaster": true, "maxWireVersion": wireVersion} })
		c, _ := parse(t, fmt.Sprintf(`uri: "mongodb://%s"`, address))
		client, err := c.Client()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Hello(t.Context(), client); !errors.Is(err, want) {
			t.Errorf("wire version %d: got %v, want %v", wireVersion, err, want)
		}
		_ = client.Disconnect(t.Context())
	}
}
