package main

import "testing"

func TestCompareFindsEveryKindOfDifference(t *testing.T) {
	bowl, lamp := product{ID: "bowl", Price: 1}, product{ID: "lamp", Price: 2}
	stored := []product{bowl, lamp}
	if err := compare([]product{lamp, bowl}, stored); err != nil {
		t.Error(err)
	}
	for name, indexed := range map[string][]product{
		"missing":   {bowl},
		"stale":     {bowl, {ID: "lamp", Price: 3}},
		"left over": {bowl, lamp, {ID: "vase"}},
	} {
		if compare(indexed, stored) == nil {
			t.Errorf("a %s product went unnoticed", name)
		}
	}
}
