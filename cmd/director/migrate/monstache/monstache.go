// Package monstache imports the config of Monstache 6, with its variables and flags.
package monstache

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// Tool returns the importer. flags are those with which Monstache is run.
func Tool(flags []string) m.Tool {
	return m.Tool{Name: "monstache", Title: "Monstache", Options: options(), Convert: func(im *m.Import, text string) error {
		file, err := read(im, text, flags)
		if err != nil {
			return err
		}
		if len(file.Children) == 0 {
			return file.Errorf("nothing is set, here or by a variable or flag; name Monstache's config")
		}
		c := &converter{Import: im, options: options(), file: file}
		search, selections := c.search(), c.selections()
		c.routes(c.inputs(selections), selections, search)
		c.process(search)
		c.advise(selections)
		c.options.Audit(file, "")
		return nil
	}}
}

type converter struct {
	*m.Import
	options m.Options
	file    *m.Setting
	// steered says that a script may choose a document's index.
	steered bool
}

func (c *converter) on(option string) bool { return c.file.Get(option).Bool(false) }

func (c *converter) text(option, usual string) string {
	return cmp.Or(c.file.Get(option).Text(), usual)
}

var holdsSecret = regexp.MustCompile(`(?i):[^/]*@|://.*:.*@|password=|token[:%]|secret[:%]`)

// uri returns the connection string, which is a secret as a whole if it holds one.
func (c *converter) uri() *m.Node {
	s := c.file.Get("mongo-url")
	switch {
	case s.Empty():
		return m.String("mongodb://localhost:27017")
	case s.Reference != "" || holdsSecret.MatchString(s.Written()):
		return m.AsSecret("mongodb-uri")(s)
	}
	return m.AsText(s)
}

// clustered reports whether several processes run this config.
func (c *converter) clustered() bool {
	return c.text("cluster-name", "") != "" || len(c.file.Get("workers").Items()) > 0
}

var connectionString = regexp.MustCompile(`^(mongodb(\+srv)?://([^/]*@)?[^/?]*)/?([^?]*)\??(.*)$`)

// state returns the connection string of Monstache's own database, to which its user can write.
func (c *converter) state() *m.Node {
	s := cmp.Or(c.file.Get("mongo-url"), c.Setting(c.file.Place, m.Text, "mongo-url"))
	parts := connectionString.FindStringSubmatch(cmp.Or(s.Text(), "mongodb://localhost:27017"))
	if parts == nil {
		s.Gap("gives no director.state; set that to a mongodb:// URI with a database")
		return nil
	}
	server, listed, user, database, query := parts[1], parts[2] != "", parts[3] != "", parts[4], parts[5]
	// The database in the path is also the one that knows the user, unless something else says so.
	if lower := strings.ToLower(query); user && !strings.Contains(lower, "authsource=") && !strings.Contains(lower, "authmechanism=mongodb-") && (!listed || database != "") {
		query = strings.TrimPrefix(query+"&authSource="+cmp.Or(database, "admin"), "&")
	}
	uri := strings.TrimSuffix(server+"/"+url.PathEscape(c.text("config-database-name", "monstache"))+"?"+query, "?")
	if holdsSecret.MatchString(uri) {
		return c.Secret("state-uri", s.Place, uri).Remark("mongo-url, with Monstache's own database as its path")
	}
	return m.String(uri).From(s)
}

// process sets what concerns director as a whole.
func (c *converter) process(search *m.Node) {
	d := c.Director
	if c.clustered() {
		d.Set("state", c.state())
	}
	if c.on("enable-http-server") {
		d.Set("listen", cmp.Or(m.AsText(c.file.Get("http-server-addr")), m.String(":8080")))
	}
	if verbose, debug := c.on("verbose"), c.on("debug"); verbose || debug {
		d.Text("log.level", "debug")
	}
	for _, level := range []string{"trace", "stats", "error", "warn", "info"} { // the last that is set gets all
		d.Set("log.file", m.AsText(c.file.Get("logs."+level)))
	}
	if address := c.file.Get("graylog-addr"); !address.Empty() {
		d.Set("log.gelf", m.String("udp://"+address.Written()).From(address))
	}
	c.options.Copy(c.file, "", m.OfDirector, d)
	if !c.on("stats") {
		return
	}
	every := cmp.Or(m.AsText(c.file.Get("stats-duration")), m.String("30s"))
	if !c.on("index-stats") {
		d.Set("log.stats_interval", every)
		return
	}
	input := c.Input("stats", "stats")
	input.Properties().Set("every", every)
	index, steps := dated(nil, c.text("stats-index-format", "monstache.stats.2006-01-02"))
	target := c.Target("stats", "elasticsearch", search)
	target.Set("pipelines", m.Strings(c.Pipeline("stats", steps...)...)).At("properties").Text("index", index)
	c.Route("stats", input.Name).Set("targets", m.Strings(target.Name))
	c.file.Get("index-stats").Note("now indexes director's own figures, which have other fields than Monstache's.")
}
