package state_test

import (
	"testing"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/director/state/storetest"
)

func openMemory(t *testing.T) state.Store {
	s, err := state.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// The store in MongoDB meets the same suite in cmd/director/tests/chaos, which has servers.
func TestPebble(t *testing.T) { storetest.Run(t, openMemory(t)) }

func TestShardsKeepApart(t *testing.T) {
	s := openMemory(t)
	for _, shard := range append(state.Shards("in", 2), state.Shard{Input: "in"}) {
		storetest.Run(t, shard.Scope(s))
	}
}

func TestAURIIsShownWithoutItsSecrets(t *testing.T) {
	if got := state.Printable("mongodb://me:p%40ss@a:1,b:2/db?tlsCertificateKeyFilePassword=x"); got != "mongodb://a:1,b:2/db" {
		t.Errorf("got %s", got)
	}
}
