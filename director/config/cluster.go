package config

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/state"
)

const shortestLease = 2 * time.Second

// checkCluster takes the entries that set state and lease, if any do.
func (l *loader) checkCluster(location, lease *entry) {
	if uri := string(l.config.State); location != nil && state.IsURI(uri) {
		if err := state.CheckURI(uri); err != nil {
			l.fault(location, "state", "%v", err)
		}
	}
	if lease != nil && l.config.Lease.Duration < shortestLease {
		l.fault(lease, "lease", "lease is so short that a busy member would lose its work; make it at least %s", shortestLease)
	}
}

// checkShards refuses shards where the records of one would depend on those of another.
func (l *loader) checkShards() {
	for _, in := range l.config.Inputs {
		if in.allTargets = l.config.Targets; in.Options.Shards < 2 || in.unstartable || in.entry.broken() {
			continue
		}
		refuse := func(format string, args ...any) { l.fault(in.entry, "properties.shards", format, args...) }
		if !in.Traits.Shardable {
			refuse("an input of type %s cannot be split; remove shards, and divide its work among several inputs", in.Type)
		}
		for _, link := range in.Links {
			switch t := link.Target; {
			case t.entry.broken():
			case t.Traits.Sequential:
				refuse("target %q takes one write at a time, so shards cannot share it; remove shards, or feed it from another input", t.Name)
			case link.Contested:
				refuse("in target %q an id can pass from a document of one shard to one of another, which could then be removed; put {$key} into its id, or remove shards", t.Name)
			case t.Queued() && len(l.config.feedersOf(t)) > 1:
				refuse("target %q has a queue, which an input with shards cannot share with others; give this input a target of its own, or remove shards", t.Name)
			}
		}
	}
}

func (c *Config) feedersOf(t *Target) []*Input {
	return slices.DeleteFunc(slices.Clone(c.Inputs), func(in *Input) bool { return in.linkTo(t) == nil })
}

func (in *Input) linkTo(t *Target) *Link {
	if at := slices.IndexFunc(in.Links, func(link *Link) bool { return link.Target == t }); at >= 0 {
		return in.Links[at]
	}
	return nil
}

// Beside reports whether the whole config, of which the input may run in a part, has a target.
func (in *Input) Beside(target string) bool {
	return slices.ContainsFunc(in.allTargets, func(t *Target) bool { return t.Name == target })
}

// Parts divides the config as finely as it can be run by different directors. Inputs stay together if they feed a
// target that has a queue, takes one write at a time, or has ids that can pass from one document to another.
func (c *Config) Parts() []*Config {
	leader := map[*Input]*Input{}
	for _, in := range c.Inputs {
		leader[in] = in
	}
	for _, t := range c.Targets {
		feeders := c.feedersOf(t)
		if !t.Queued() && !t.Traits.Sequential && !slices.ContainsFunc(feeders, func(in *Input) bool { return in.linkTo(t).Contested }) {
			continue
		}
		for _, in := range feeders {
			old := leader[in]
			for other := range leader {
				if leader[other] == old {
					leader[other] = leader[feeders[0]]
				}
			}
		}
	}
	var parts []*Config
	for _, first := range c.Inputs {
		if leader[first] == first {
			parts = append(parts, c.Only(func(in *Input) bool { return leader[in] == first }))
		}
	}
	return parts
}

// Only returns the config with just some of its inputs, and the targets that they feed.
func (c *Config) Only(keep func(*Input) bool) *Config {
	part := *c
	part.Inputs = slices.DeleteFunc(slices.Clone(c.Inputs), func(in *Input) bool { return !keep(in) })
	part.Targets = slices.DeleteFunc(slices.Clone(c.Targets), func(t *Target) bool { return len(part.feedersOf(t)) == 0 })
	return &part
}

// TargetNames returns the names of the targets.
func (c *Config) TargetNames() (names []string) {
	for _, t := range c.Targets {
		names = append(names, t.Name)
	}
	return names
}

// Digest differs whenever the inputs, pipelines, targets or routes do. Secrets do not count.
func (c *Config) Digest() string {
	bare := *c
	bare.merged = maps.Clone(c.merged)
	bare.merged["director"], bare.merged["tests"] = []json.RawMessage{[]byte("{}")}, nil
	return digest(string(bare.Masked()))[:8]
}
