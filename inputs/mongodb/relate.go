package mongodb

import (
	"slices"
	"strings"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Relation is one entry of relate.
type Relation struct {
	From         string `json:"from" required:"true" doc:"The collection whose changes matter, as db.collection. It is watched, and delivered only if namespaces names it."`
	ForeignField string `json:"foreign_field" default:"_id" doc:"The field of the changed document that holds the value, or an array of them."`
	Namespace    string `json:"namespace" required:"true" doc:"The collection or view whose documents are sent again. They count as changed for the other entries."`
	LocalField   string `json:"local_field" default:"_id" doc:"Their field that holds the same value, as text, a number or an ObjectId."`
	MaxDepth     int    `json:"max_depth" min:"0" max:"1000000" doc:"Applies this entry only within so many steps of a real change. 0 is no limit; a cycle ends by itself."`
}

func (in *input) checkRelations() (problems settings.Problems) {
	for i, r := range in.Relate {
		at := func(key string) string { return settings.Join(settings.Item("relate", i), key) }
		for key, path := range map[string]string{"foreign_field": r.ForeignField, "local_field": r.LocalField} {
			if slices.Contains(strings.Split(path, "."), "") || strings.HasPrefix(path, "$") || strings.Contains(path, "\x00") {
				problems.Add(at(key), "%q is not a field; write it like brand.id", path)
			}
		}
		if err := checkCollection(r.From); err != nil {
			problems.Add(at("from"), "%v", err)
		}
		if err := checkCollection(r.Namespace); err != nil {
			problems.Add(at("namespace"), "%v", err)
		} else if !in.selection.matches(r.Namespace) && !slices.ContainsFunc(in.Relate, func(next Relation) bool { return next.From == r.Namespace }) {
			problems.Add(at("namespace"), "this input does not read %s, so nothing would be sent again; add it to namespaces", r.Namespace)
		}
	}
	if len(in.Relate) > 0 && !in.Follow {
		problems.Warn("relate", "relate has no effect while follow is false; remove it")
	}
	return problems
}

func (in *input) relations() (all []*sdk.Relation) {
	for _, r := range in.Relate {
		all = append(all, &sdk.Relation{From: r.From, ForeignField: r.ForeignField, Namespace: r.Namespace, LocalField: r.LocalField, MaxDepth: uint32(r.MaxDepth)})
	}
	return all
}
