package monstache

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/robertkrimen/otto/underscore"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// aggregation is a [[pipeline]], whose function has been loaded.
type aggregation struct {
	script
	vm *goja.Runtime
}

// aggregations returns the pipelines by namespace. One for all namespaces hides the others.
func (c *converter) aggregations() map[string]aggregation {
	all := map[string]aggregation{}
	for _, s := range c.scripts("pipeline") {
		if _, hidden := all[""]; hidden {
			s.Note("is hidden by the one with no namespace, as in Monstache.")
			continue
		}
		a := aggregation{s, goja.New()}
		a.vm.SetMaxCallStackSize(1000)
		a.vm.SetTimeSource(func() time.Time {
			s.Gap("reads the clock, and its stages now hold the time of the import; use $$NOW in them")
			return time.Now()
		})
		text, err := s.text()
		if err == nil {
			_, err = a.run(underscore.Source(), "var module = {}", text)
		}
		if err != nil {
			c.Fault(s.Place, "the pipeline cannot be loaded (%v); correct it", err)
			continue
		}
		all[s.namespace] = a
	}
	return all
}

func (a aggregation) run(sources ...string) (result goja.Value, err error) {
	defer time.AfterFunc(10*time.Second, func() { a.vm.Interrupt(errors.New("it takes more than 10 s")) }).Stop()
	for _, source := range sources {
		if result, err = a.vm.RunScript("script", source); err != nil {
			break
		}
	}
	return result, err
}

// asExtendedJSON calls the function, and writes the values that JSON lacks as MongoDB does.
const asExtendedJSON = `JSON.stringify(module.exports(importing[0], importing[1]), function (key, value) {
	var own = this[key];
	if (key === "" && !Array.isArray(own)) throw new TypeError("the result is no array");
	if (own instanceof Date) return {$date: value};
	if (own instanceof RegExp) return {$regularExpression: {pattern: own.source, options: own.flags.replace(/[^ims]/g, "")}};
	return value;
})`

func (c *converter) stages(a aggregation, stream bool) *m.Node {
	_ = a.vm.Set("importing", []any{a.namespace, stream}) // which fails only for a constant of that name
	result, err := a.run(asExtendedJSON)
	var stages *m.Node
	if err == nil {
		stages, err = m.ParseJSON(result.String())
	}
	if err != nil {
		c.Fault(a.Place, "the pipeline gives no stages (%v); correct it", err)
		return nil
	}
	return stages.From(a.Setting)
}

// aggregate returns an input's entries. Monstache asks a pipeline for the stages of a copy under the collection's
// name, and for those of a stream under its entry in change-stream-namespaces.
func (c *converter) aggregate(all map[string]aggregation, s *selection) *m.Node {
	var names []string
	for name := range all {
		if !isCollection(name) || s.has(name) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(b, a) }) // a collection before its database
	var entries []*m.Node
	for _, name := range names {
		entry := m.Mapping()
		if name != "" {
			entry.Set("namespaces", spelledAll([]string{name}))
		}
		if s.copies && (name == "" || isCollection(name)) {
			entry.Set("stages", c.stages(all[name], false))
		}
		for _, stream := range c.streams() {
			if a, ok := all[m.Either(name == "", "", stream)]; ok && covers(a.namespace, name) {
				entry.Set("stream", c.stages(a, true))
			}
		}
		if entry.Has("stages") && !entry.Has("stream") {
			entry.Set("stream", m.Sequence())
		}
		if entry.Has("stream") {
			entries = append(entries, entry)
		} else if !slices.ContainsFunc(c.file.Get("direct-read-namespaces").Texts(), func(entry string) bool { return covers(entry, name) }) {
			all[name].Note("has no effect, as in Monstache: its namespace is no entry of change-stream-namespaces.")
		}
	}
	if entries == nil {
		return nil
	}
	return m.Sequence(entries...)
}
