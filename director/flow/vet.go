package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
)

// Vet checks the plugins that a config would start in place of another's, and names what would change. It serves a
// member of a cluster, which must be able to run all of a config, whatever part it runs now.
func Vet(ctx context.Context, log *slog.Logger, old, next *config.Config) (Changes, error) {
	before, fresh := componentsOf(old), map[*config.Component]*host.Supervisor{}
	for _, c := range componentsOf(next) {
		if !slices.ContainsFunc(before, func(other *config.Component) bool { return other.Name == c.Name && other.Fingerprint == c.Fingerprint }) {
			fresh[c] = host.Supervise(c.Spec, log.With(c.Kind, c.Name))
			defer fresh[c].Close()
		}
	}
	if err := checkAll(ctx, fresh); err != nil {
		return Changes{}, err
	}
	return changesBetween(old, next, fresh), nil
}

func componentsOf(cfg *config.Config) []*config.Component {
	if cfg == nil {
		return nil
	}
	all := cfg.Processors()
	for _, in := range cfg.Inputs {
		all = append(all, &in.Component)
	}
	for _, t := range cfg.Targets {
		all = append(all, &t.Component)
	}
	return all
}

// Routing is a digest of all in a config that decides which records go where. Directors that agree on it can work
// side by side, and take over from each other, whatever else differs.
func Routing(cfg *config.Config) string {
	var lines []string
	for _, in := range cfg.Inputs {
		lines = append(lines, fmt.Sprintf("%q %s %d %q %q", in.Name, in.Type, in.Options.Shards, in.Traits.Watches, in.Traits.Excludes))
		for _, l := range in.Links {
			served, _ := json.Marshal(copies.CoveredBy(l)) // it always has a JSON form
			lines = append(lines, fmt.Sprintf("%q %q %s %t %t", in.Name, l.Target.Name, served, l.Target.Queued(), l.Target.Options.Debug.DontSendLogs))
		}
	}
	slices.Sort(lines)
	return state.Number(xxh3.HashString(fmt.Sprint(lines)))
}
