package monstache

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// sortedKey is a document's id as Monstache spells it.
const sortedKey = "{$sorted_key}"

// search returns what the targets have in common.
func (c *converter) search() *m.Node {
	p := m.Mapping().Set("urls", m.Strings("http://localhost:9200"))
	c.SetURLs(p, c.file.Get("elasticsearch-urls"), func(written, _ string) string { return written })
	c.options.Copy(c.file, "", m.OfTarget, p)

	aws, kinds := c.file.Get("aws-connect"), []string{"static", "profile", "environment", "instance", "chain", "web_identity"}
	switch strategy := aws.Get("strategy").Int(); {
	case strategy < 0 || strategy >= int64(len(kinds)):
		c.Fault(aws.Get("strategy").Place, "strategy is not one of Monstache's; use 0 to %d", len(kinds)-1)
	case strategy == 0 && aws.Peek("access-key").Empty():
	case strategy == 0:
		p.Set("aws.region", m.AsText(aws.Get("region"))).At("aws").From(aws).
			Set("access_key_id", m.AsSecret("aws-key-id")(aws.Get("access-key"))).
			Set("secret_access_key", m.AsSecret("aws-secret-key")(aws.Get("secret-key")))
	default:
		p.Set("aws.region", m.AsText(aws.Get("region"))).At("aws").From(aws).Text("credentials", kinds[strategy])
		if kind := kinds[strategy]; kind == "profile" || kind == "chain" {
			p.Set("aws.profile", m.AsText(aws.Get("profile"))).Set("aws.credentials_file", m.AsText(aws.Get("credentials-file")))
		} else if kind == "instance" {
			aws.Get("strategy").Note("became credentials: instance, for EC2. On ECS, write container.")
		}
	}
	return p
}

// destination is what sets one target apart from the others.
type destination struct {
	index          string // empty for the namespace's name
	patches, files bool
}

// mappings returns the indexes that are not named for their namespaces.
func (c *converter) mappings() map[string]string {
	indexes := map[string]string{}
	for _, s := range c.file.Get("mapping").Items() {
		namespace, index := s.Get("namespace").Text(), s.Get("index").Written()
		if indexes[namespace] = index; namespace == "" || index == "" {
			c.Fault(s.Place, "mapping needs namespace and index; give it both")
		}
	}
	return indexes
}

// routes gives a route and a target to each set of namespaces that are written alike.
func (c *converter) routes(inputs []string, selections []*selection, search *m.Node) {
	indexes, special := c.mappings(), map[string]destination{}
	var patched []string
	if c.on("enable-patches") {
		patched = c.file.Get("patch-namespaces").Texts()
	}
	files := c.files()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(indexes)), patched, files) {
		if slices.ContainsFunc(selections, func(s *selection) bool { return s.has(name) }) {
			special[name] = destination{indexes[name], slices.Contains(patched, name), slices.Contains(files, name)}
		} else {
			c.Note(c.file.Place, "%s is not read, so what is set for it has no effect.", name)
		}
	}
	c.history(inputs, indexes, search)
	var order []destination
	groups := map[destination][]string{}
	for _, name := range slices.Sorted(maps.Keys(special)) {
		if groups[special[name]] = append(groups[special[name]], name); len(groups[special[name]]) == 1 {
			order = append(order, special[name])
		}
	}
	others := slices.ContainsFunc(selections, func(s *selection) bool {
		return !s.listed() || slices.ContainsFunc(s.names, func(name string) bool { return special[name] == destination{} })
	})
	for _, to := range order {
		target := c.mirror(cmp.Or(to.index, groups[to][0]), to, search)
		c.Route(target, inputs...).Text("if", among(groups[to])).Flag("final", others).Set("targets", m.Strings(target))
	}
	if others {
		target := c.mirror("search", destination{}, search)
		c.Route(m.Either(order == nil, "all", "others"), inputs...).Set("targets", m.Strings(target))
	}
}

func (c *converter) mirror(name string, to destination, search *m.Node) string {
	target := c.Target(name, "elasticsearch", search)
	if strings.ContainsAny(to.index, "{}") { // which a template would take for a field
		target.Set("pipelines", m.Strings(c.Pipeline(name, m.NewStep("set", "field", "$meta.index", "expr", m.Quote(c.Now(to.index))))...))
		to.index = "{$meta.index}"
	}
	p := target.Properties().Text("index", cmp.Or(to.index, "{$namespace}")).Text("id", sortedKey)
	if c.on("index-as-update") && !to.files {
		p.Text("mode", "merge")
	}
	if c.file.Get("delete-strategy").Int() == 2 {
		p.Text("deletes", "ignore")
	}
	collections, databases := c.file.Get("dropped-collections"), c.file.Get("dropped-databases")
	if !collections.Bool(true) {
		if p.Text("drops", "ignore"); databases.Bool(true) {
			collections.Gap("also keeps the documents of a dropped database, which Monstache removes; set dropped-databases = false if that will do")
		}
	}
	if to.patches {
		p.Flag("patches", true).Set("patches_field", m.AsText(c.file.Get("merge-patch-attribute")))
	}
	if to.files {
		if p.Text("ingest_pipeline", "attachment"); !c.on("disable-file-pipeline-put") {
			p.Set("ingest_processors", m.Sequence(m.Mapping().Text("attachment.field", "file")))
		}
	}
	return target.Name
}

func (c *converter) timeMachine() []string { return c.file.Get("time-machine-namespaces").Texts() }

// history adds the time machine's route, which must come before any that is final.
func (c *converter) history(inputs []string, indexes map[string]string, search *m.Node) {
	namespaces := c.timeMachine()
	if namespaces == nil {
		return
	}
	var steps []m.Step
	if !c.on("index-oplog-time") {
		steps = c.oplogTime()
	}
	own := "$namespace"
	for _, name := range namespaces {
		if indexes[name] != "" {
			own = among([]string{name}) + " ? " + m.Quote(c.Now(indexes[name])) + " : " + own
		}
	}
	if c.steered {
		own = "$meta.address.index ?? (" + own + ")"
	}
	index, naming := dated(&[2]string{c.text("time-machine-index-prefix", "log"), own}, c.text("time-machine-index-suffix", "2006-01-02"))
	target := c.Target("time-machine", "elasticsearch", search)
	target.Set("pipelines", m.Strings(c.Pipeline(target.Name, append(steps, naming...)...)...))
	target.Properties().Text("mode", "history").Text("index", index).Text("id", sortedKey).Text("routing", sortedKey)
	ops := m.Either(c.on("time-machine-direct-reads"), `["copy", "insert", "update"]`, `["insert", "update"]`)
	c.Route(target.Name, inputs...).Text("if", among(namespaces)+" && $op in "+ops).Set("targets", m.Strings(target.Name))
}

// dated returns the template of an index whose name ends in a layout of Go's, with the steps that it needs. Before
// that there may be a prefix and an expression.
func dated(before *[2]string, layout string) (template string, steps []m.Step) {
	spec := strings.NewReplacer("2006", "%Y", "01", "%m", "02", "%d", "15", "%H").Replace(layout)
	sample := time.Date(2031, 11, 28, 19, 47, 39, 0, time.UTC)
	fixed, _, timed := strings.Cut(spec, "%")
	template, expression := fixed+m.Either(timed, "{$time:"+spec[len(fixed):]+"}", ""), formatted(layout)
	plain := strftime.Format(spec, sample) == sample.Format(layout) && !strings.ContainsAny(layout, "{}")
	if before != nil {
		prefix, middle := before[0]+".", before[1]
		template, expression = prefix+"{$namespace}."+template, m.Quote(prefix)+" + ("+middle+`) + "." + `+expression
		plain = plain && middle == "$namespace" && !strings.ContainsAny(prefix, "{}")
	}
	if plain {
		return template, nil
	}
	return "{$meta.index}", []m.Step{m.NewStep("set", "field", "$meta.index", "expr", expression)}
}
