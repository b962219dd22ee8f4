package couchbase

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// destination is what sets one target apart from the others.
type destination struct {
	index, pipeline, routing string
	keepsDeleted             bool
}

// rule is a type definition, with its defaults.
type rule struct {
	own, defaults *m.Setting
}

func (r rule) get(key string) *m.Setting {
	fallback := r.defaults.Get(key)
	return cmp.Or(r.own.Get(key), fallback)
}

// routes gives each rule a route. The first that matches takes the record, as in the connector.
func (c converter) routes(input string, search *m.Node) {
	targets, anyTarget := map[destination]string{}, ""
	var ignoring []m.Component
	for _, own := range c.file.Get("elasticsearch.type").Items() {
		r := rule{own, c.file.Get("elasticsearch.typeDefaults")}
		subject := "$key"
		if r.get("matchOnQualifiedKey").Bool(false) {
			subject = `$collection + "." + $key`
		}
		to := destination{r.get("index").Written(), r.get("pipeline").Written(), c.routing(own.Get("routing")), r.get("ignoreDeletes").Bool(false)}
		ignored := r.get("ignore").Bool(false)
		condition, steps, ok := c.match(own, subject)
		name := to.index
		switch {
		case !ok:
			continue
		case ignored:
			name = "ignored"
		case steps != nil:
			name, to.index = "index-from-key", "{$meta.index}"
		case to.index == "":
			c.Fault(own.Place, "this type has no index; set one, or give its regex a group named index")
		case strings.ContainsAny(to.index, "{}"): // which a template would take for a field
			steps, to.index = []m.Step{m.NewStep("set", "field", "$meta.index", "expr", m.Quote(r.get("index").Text()))}, "{$meta.index}"
		}
		route := c.Route(name, input)
		route.Remark(fmt.Sprint("The type on line ", own.Line)).From(own).Text("if", condition).Flag("final", true)
		if ignored {
			ignoring = append(ignoring, route)
			continue
		}
		if targets[to] == "" {
			targets[to] = c.target(name, to, search, own)
		}
		anyTarget = cmp.Or(anyTarget, targets[to])
		route.Set("pipelines", m.Strings(c.Pipeline(name, steps...)...)).Set("targets", m.Strings(targets[to]))
	}
	if ignoring == nil {
		return
	}
	pipeline := c.Pipeline("ignore", m.NewStep("drop"))
	for _, route := range ignoring {
		route.Set("pipelines", m.Strings(pipeline...)).Set("targets", m.Strings(anyTarget))
	}
}

func (c converter) target(name string, to destination, search *m.Node, origin *m.Setting) string {
	target := c.Target(name, "elasticsearch", search)
	p := target.Properties().From(origin).Text("index", to.index).Text("routing", to.routing).Text("ingest_pipeline", to.pipeline)
	if to.keepsDeleted {
		p.Text("deletes", "ignore").Text("drops", "ignore")
	}
	return target.Name
}

var (
	namedGroup    = regexp.MustCompile(`\\.|\(\?P?<\w+>|%\{`)
	grokSpellings = map[string]string{"(?<index>": "(?<$meta.index>", "%{": `\x25{`}
)

// match returns a rule's condition, and the steps that take the index from the key if it has a group for that.
func (c converter) match(own *m.Setting, subject string) (condition string, steps []m.Step, ok bool) {
	prefix, regex := own.Get("prefix"), own.Get("regex")
	switch {
	case (prefix == nil) == (regex == nil):
		c.Fault(own.Place, "this type must have either prefix or regex; give it one of them")
		return "", nil, false
	case regex == nil && prefix.Text() == "":
		return "", nil, true
	case regex == nil:
		return subject + " startsWith " + m.Quote(prefix.Text()), nil, true
	}
	pattern, err := m.Java.Translate(regex.Text())
	if err != nil {
		regex.Gap("gets no route, so its documents go to the later ones: %v; rewrite it, or put a type before it for the keys that it leaves out", err)
		return "", nil, false
	}
	pattern = `^(?:` + pattern + `)$`
	if strings.Contains(pattern, "(?<index>") {
		grok := namedGroup.ReplaceAllStringFunc(pattern, func(token string) string {
			if token[0] == '\\' {
				return token
			}
			return cmp.Or(grokSpellings[token], "(?:")
		})
		steps = []m.Step{
			m.NewStep("set", "field", "$meta.index", "expr", subject),
			m.NewStep("grok", "field", "$meta.index").With("patterns", m.Strings(grok).From(regex)),
			m.NewStep("gsub", "field", "$meta.index", "pattern", "^[_-]", "replacement", "@"),
		}
	}
	return subject + " matches " + m.Quote(pattern), steps, true
}

// routing turns a JSON pointer into a template.
func (c converter) routing(pointer *m.Setting) string {
	if pointer.Text() == "" {
		return ""
	}
	path, rooted := strings.CutPrefix(pointer.Text(), "/")
	if !rooted || strings.ContainsAny(path, "{}:") {
		pointer.Gap("is no JSON pointer that a template can name; set the target's routing yourself")
		return ""
	}
	path = strings.NewReplacer("/", ".", "~1", "/", "~0", "~").Replace(path)
	switch {
	case c.wrapped():
		path = "doc." + path
	case strings.HasPrefix(path, "$"):
		path = "$doc." + path
	}
	return "{" + path + "}"
}
