package monitor

import (
	"reflect"
	"testing"
)

func TestMergeMakesOneOfShards(t *testing.T) {
	shard := func(c Component, input string) Status {
		c.Name, c.Records, c.Rate, c.Counters = "shop", Records{In: 3, Written: 2}, 1.5, map[string]uint64{"own": 1}
		return Status{Inputs: []Component{c, {Name: input}}, Routes: []Route{{Name: "all", Inputs: []string{input}, In: 3}}, DeadLetters: Stock{1, 10, 100}}
	}
	first := shard(Component{Condition: Copying, Lag: 9, Progress: &Progress{Done: 1, Total: 4}}, "z")
	whole := Merge(first, shard(Component{Condition: Failing, Trouble: "away", Lag: 2}, "a"))
	want := Status{
		Inputs: []Component{{Name: "a"}, {
			Name: "shop", Condition: Failing, Trouble: "away", Records: Records{In: 6, Written: 4}, Rate: 3, Lag: 9,
			Counters: map[string]uint64{"own": 2}, Progress: &Progress{Done: 1, Total: 4},
		}, {Name: "z"}},
		Routes: []Route{{Name: "all", Inputs: []string{"a", "z"}, In: 6}}, Targets: []Component{}, DeadLetters: Stock{2, 20, 100},
	}
	if !reflect.DeepEqual(whole, want) || first.Inputs[0].Counters["own"] != 1 {
		t.Errorf("got  %+v\nwant %+v", whole, want)
	}
}
