package config

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/settings"
)

type pipeline struct {
	used bool
	// logic is a digest of its steps and of those that it calls.
	logic string
}

func (l *loader) compilePipelines(ctx context.Context, ps *plugins) {
	entries := l.entries["pipelines"]
	l.pipelines = newRegistry[*pipeline]("pipeline")
	schema := l.schemaOf("pipelines")
	external := l.processorPlugins(ctx, ps)
	if len(entries) > 0 {
		schema.Definitions = pipelines.Definitions(external...)
	}
	specs := make([]pipelines.Spec, len(entries))
	for i, e := range entries {
		specs[i] = decode[pipelines.Spec](l, e, schema)
		l.pipelines.add(l, e, specs[i].Name, new(pipeline))
	}
	var problems settings.Problems
	l.library, problems = pipelines.Compile(specs, external...)
	byEntry := make([]settings.Problems, len(entries))
	for _, p := range problems {
		number, field, _ := strings.Cut(p.Field, ".")
		i, _ := strconv.Atoi(number)
		p.Field = field
		byEntry[i] = append(byEntry[i], p)
	}
	for i, e := range entries {
		l.report(e, "", byEntry[i])
		for _, f := range l.library.Files(specs[i].Name) {
			l.config.Watched = append(l.config.Watched, f.Path)
		}
	}
}

// chain returns the pipelines that an entry lists, and a digest of what they do.
func (l *loader) chain(e *entry, names []string, fieldFormat string) (*pipelines.Chain, string) {
	logic := []string{fieldFormat}
	for i, name := range names {
		if _, ok := l.pipelines.find(l, e, settings.Item("pipelines", i), name); ok {
			logic = append(logic, l.use(name))
			e.processors = append(e.processors, l.pipelines.entries[name].processors...)
		}
	}
	return l.library.Chain(names, fieldFormat), digest(logic...)
}

// use marks a pipeline and those that it calls, and returns its digest.
func (l *loader) use(name string) string {
	p := l.pipelines.values[name]
	if p == nil {
		return ""
	}
	if !p.used {
		p.used = true
		e := l.pipelines.entries[name]
		parts := []string{string(fieldsOf(e.data)["processors"])}
		for _, f := range l.library.Files(name) {
			parts = append(parts, f.Content)
		}
		for _, called := range l.library.Calls(name) {
			parts = append(parts, l.use(called))
			e.processors = distinct(e.processors, l.pipelines.entries[called].processors)
		}
		p.logic = digest(parts...)
	}
	return p.logic
}

func (l *loader) warnOfUnusedPipelines() {
	for _, name := range l.pipelines.order {
		if !l.pipelines.values[name].used {
			l.warn(l.pipelines.entries[name], "name", "nothing uses pipeline %q; list it in the pipelines of an input, a route or a target, or remove it", name)
		}
	}
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", xxh3.HashString128(fmt.Sprintf("%q", parts)).Bytes())
}
