package monstache

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// inputs returns their names.
func (c *converter) inputs(selections []*selection) (names []string) {
	shared, aggregations := c.Pipeline("documents", c.steps()...), c.aggregations()
	for _, s := range selections {
		name := "mongodb"
		if !s.copies && len(selections) > 1 {
			name = "changes"
		}
		input, p := c.Input(name, "mongodb"), m.Mapping()
		if name == "changes" {
			input.Remark("Monstache follows these too, and does not copy them.")
		}
		p.Set("uri", c.uri())
		var own []m.Step
		if refused := s.write(p, c.text("config-database-name", "monstache")); refused != nil {
			own = append(own, m.NewStep("drop", "if", strings.Join(refused, " || ")))
		}
		if !s.copies {
			p.Set("copy", m.Bool(false))
		}
		if c.on("disable-change-events") {
			p.Set("follow", m.Bool(false))
		} else {
			p.Set("start_at", c.start()).Set("relate", c.relate(s))
		}
		p.Set("aggregate", c.aggregate(aggregations, s)).Flag("cluster_time", c.on("index-oplog-time") || c.timeMachine() != nil)
		c.gridFS(p, s)
		c.takeOver(p)
		if c.options.Copy(c.file, "", m.OfInput, p); c.text("mongo-x509-settings.client-cert-pem-file", "") != "" {
			p.Text("auth_mechanism", "x509")
		}
		input.Set("pipelines", m.Strings(slices.Concat(c.Pipeline(input.Name+"-namespaces", own...), shared)...))
		input.Properties().Merge(p)
		names = append(names, input.Name)
	}
	return names
}

func (c *converter) start() *m.Node {
	if replay, earliest := c.on("replay"), c.on("resume-from-earliest-timestamp"); replay || earliest {
		return m.String("earliest")
	}
	setting := c.file.Get("resume-from-timestamp")
	timestamp := setting.Int()
	if timestamp <= 0 {
		return nil
	} else if timestamp <= math.MaxInt32 {
		timestamp <<= 32
	}
	return m.String(strconv.FormatInt(timestamp, 10)).From(setting)
}

func (c *converter) takeOver(input *m.Node) {
	workers := c.file.Get("workers")
	if count := len(workers.Items()); count > 1 && (c.file.Peek("relate") != nil || c.file.Peek("script") != nil || c.file.Peek("filter") != nil) {
		workers.Note("gives no shards, since a script or relate may join documents. One director works, and the others stand by.")
	} else if count > 1 {
		workers.Note("gives no shards yet, since a take-over needs the whole input. To share the work, set shards on the input once director has run.")
	}
	takeOver := input.At("take_over").Text("from", "monstache")
	takeOver.Set("cluster_name", m.AsText(c.file.Get("cluster-name"))).Set("workers", m.AsTexts(workers))
	if c.resumes() {
		takeOver.Remark("Starts an hour before Monstache's saved position, or afresh if there is none.")
	} else {
		takeOver.Set("resume", m.Bool(false)).Remark("Monstache has no position to go on from. This keeps director's versions above its own.")
	}
}

func (c *converter) resumes() bool {
	return !c.on("disable-change-events") && (c.on("resume") || c.text("cluster-name", "") != "")
}

// advise says how to switch over.
func (c *converter) advise(selections []*selection) {
	c.Advice = []string{
		m.Either(c.resumes(), "Stop Monstache and start director.", "Start director, and stop Monstache once director is ready."),
		m.Either(slices.ContainsFunc(selections, func(s *selection) bool { return !s.copies }),
			"Then run director verify. It counts the older documents of the input with copy: false as missing, so narrow that "+
				"input's namespaces to what should be indexed before you add --repair, which mends what Monstache missed.",
			"Then run director verify --repair, which mends what Monstache missed."),
	}
}

// files returns the collections whose documents get their file's content.
func (c *converter) files() []string {
	if !c.on("index-files") {
		return nil
	}
	return c.file.Get("file-namespaces").Texts()
}

func (c *converter) gridFS(input *m.Node, s *selection) {
	const largest = 64 << 20
	names := slices.DeleteFunc(c.files(), func(name string) bool { return !s.has(name) })
	if len(names) == 0 {
		return
	}
	limit := c.file.Get("max-file-size")
	size := m.AsLimit(limit)
	if limit.Int() > largest {
		limit.Gap("is over director's limit, so files above 64 MiB are indexed without content; lower it if that will do")
		size = nil
	}
	input.Set("gridfs.namespaces", spelledAll(names)).Set("gridfs.max_size", cmp.Or(size, m.String("64MiB").Remark("The most that director takes. A larger file has no content.")))
}

// relation is a [[relate]].
type relation struct {
	*m.Setting
	from, to string
	kept     bool
}

type relations []relation

func (c *converter) relations() (all relations) {
	for _, s := range c.file.Get("relate").Items() {
		r := relation{s, s.Get("namespace").Text(), s.Get("with-namespace").Text(), s.Get("keep-src").Bool(false)}
		if !isCollection(r.from) || !isCollection(r.to) {
			c.Fault(s.Place, "relate needs namespace and with-namespace; give each as database.collection")
		}
		all = append(all, r)
	}
	return all
}

// keeps reports whether a namespace's own changes are indexed.
func (all relations) keeps(namespace string) bool {
	return !slices.ContainsFunc(all, func(r relation) bool { return r.from == namespace }) ||
		slices.ContainsFunc(all, func(r relation) bool { return r.from == namespace && r.kept })
}

// relate returns the relations that lead to a selection, through any number of others.
func (c *converter) relate(s *selection) *m.Node {
	all, sources, leads := c.relations(), map[string][]string{}, map[string]bool{}
	var open []string
	for _, r := range all {
		if sources[r.to] = append(sources[r.to], r.from); s.has(r.to) {
			open = append(open, r.to)
		}
	}
	for ; len(open) > 0; open = open[1:] {
		if !leads[open[0]] {
			leads[open[0]], open = true, append(open, sources[open[0]]...)
		}
	}
	var entries []*m.Node
	for _, r := range all {
		if leads[r.to] {
			entries = append(entries, c.options.Copy(r.Setting, "relate", ofRelation, m.Mapping()))
		}
	}
	if entries == nil {
		return nil
	}
	return m.Sequence(entries...)
}
