package mongoconn

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

func TestAnAbsentServerGetsItsRemedy(t *testing.T) {
	c := &Connection{hosts: []string{"localhost"}}
	for want, seen := range map[string]description.Topology{
		"that the server is up": {SetName: "rs", Servers: []description.Server{{Addr: "localhost:27017"}}},
		"rs.initiate()":         {Servers: []description.Server{{Addr: "localhost:27017", Kind: description.ServerKindRSGhost}}},
		"directConnection":      {SetName: "rs", Servers: []description.Server{{Addr: "mongo:27017"}}},
	} {
		if err := c.ExplainAbsence(topology.ServerSelectionError{Desc: seen}); !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
