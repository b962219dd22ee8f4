package oss

import "testing"

func TestNewShardsListFromTheEarliestPlaceAndKeepTheirOwnBookmarks(t *testing.T) {
	const listing, object = backfillPrefix + "oss://logs/", "oss://logs/a.log"
	shards, err := new(input).Reshard([]map[string][]byte{
		{listing: []byte(`{"after":"m"}`), object: []byte("mark")},
		{listing: []byte(`{"after":"c"}`)},
		{listing: []byte(`{"after":"a","done":true}`)},
	}, 2)
	if err != nil || len(shards) != 2 {
		t.Fatalf("got %d shards: %v", len(shards), err)
	}
	for i, positions := range shards {
		if string(positions[listing]) != `{"after":"c","done":false}` || (positions[object] != nil) != (i == ownerOf(object, 2)) {
			t.Errorf("shard %d has %s", i, positions)
		}
	}
}
