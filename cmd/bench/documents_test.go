package main

import (
	"math"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestShapesHaveTheirStatedSize(t *testing.T) {
	for s, want := range map[shape]float64{small: 100, medium: 850, large: 12_000, wide: 30_000, deep: 2200} {
		count := min(1000, int(5e6/want))
		total := 0
		for n := range count {
			raw, err := bson.Marshal(s.document(n))
			if err != nil {
				t.Fatal(err)
			}
			total += len(raw)
		}
		if mean := float64(total) / float64(count); math.Abs(mean-want) > want/20 {
			t.Errorf("%s documents have a mean size of %.0f bytes, want %.0f", s, mean, want)
		}
	}
}
