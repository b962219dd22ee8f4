package config

import (
	"fmt"
	"slices"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/settings"
)

// lonePipeline is a pipeline as it runs by itself.
type lonePipeline struct {
	chain      *pipelines.Chain
	processors []*Component
}

// keepPipelines lets each be tried, even if nothing uses it.
func (l *loader) keepPipelines() {
	l.config.Pipelines, l.config.lone = l.pipelines.order, map[string]lonePipeline{}
	for _, name := range l.pipelines.order {
		l.use(name)
		l.config.lone[name] = lonePipeline{l.library.Chain([]string{name}, ""), distinct(l.pipelines.entries[name].processors)}
	}
}

// Through returns an input like the given one, whose records go through one pipeline and no further.
func (c *Config) Through(in *Input, pipeline string) (*Input, error) {
	p, found := c.lone[pipeline]
	if !found {
		return nil, fmt.Errorf("unknown pipeline %q; %s", pipeline, settings.Suggest(pipeline, c.Pipelines))
	}
	if slices.ContainsFunc(p.processors, func(c *Component) bool { return c.unstartable }) {
		return nil, fmt.Errorf("pipeline %q needs a plugin that cannot be started; see director lint", pipeline)
	}
	alone := *in
	alone.Chain, alone.Processors, alone.Routes, alone.Links, alone.candidates = p.chain, p.processors, nil, nil, nil
	return &alone, nil
}
