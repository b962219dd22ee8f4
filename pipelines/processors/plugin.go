package processors

import (
	"encoding/json"
	"slices"

	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Plugin is a type of processor that runs outside this package. Its steps are served by Workspace.Ask.
type Plugin struct {
	Name, Summary string
	Schema        *settings.Schema
	// Configure takes a step's own settings, and returns the name under which Ask will be called for it.
	Configure func(pipeline string, own map[string]json.RawMessage) (step string, problems settings.Problems)
}

// tableWith adds the plugins whose names are free.
func tableWith(plugins []Plugin) []Declaration {
	table := Table()
	for _, p := range plugins {
		if slices.Contains(names(table), p.Name) {
			continue
		}
		d := router(p.build, Declaration{Name: p.Name, Summary: p.Summary})
		d.schema = func() *settings.Schema { return p.Schema }
		table = append(table, d)
	}
	return table
}

func (p Plugin) build(own map[string]json.RawMessage, b *builder) flow {
	for _, key := range settings.Keys(CommonSchema()) {
		delete(own, key)
	}
	step, problems := p.Configure(b.owner.name, own)
	b.report("", problems)
	b.step.include(Traits{Reads: item.ReadsBody, Drops: true, Excludes: true})
	return func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
		if it.HasBody() {
			if kept, err := it.Ask(step); err != nil {
				return out, item.Passed, err
			} else if !kept {
				return out, item.Excluded, nil
			}
		}
		return append(out, it), item.Passed, nil
	}
}
