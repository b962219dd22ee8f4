package logstash

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// outputs gives each output a route, with the conditions that lead to it.
func (c *converter) outputs(statements []statement, conditions []string) {
	for _, s := range statements {
		switch {
		case s.plugin == nil:
			c.outputBranches(usable(s.branches), slices.Clone(conditions))
		case s.plugin.Key == "elasticsearch" || s.plugin.Key == "opensearch":
			target := c.target(s.plugin)
			route := c.Route(target, c.inputs...)
			route.Remark(fmt.Sprint("The output on line ", s.plugin.Line)).From(s.plugin)
			route.Text("if", strings.Join(conditions, " && ")).Set("targets", m.Strings(target))
		case s.plugin.Key == "stdout":
			s.plugin.Note("needs no setting. director tap shows the records as they pass.")
		default:
			s.plugin.Gap("is an output that is not carried over; import knows only elasticsearch, and director plugin list shows director's targets")
		}
	}
}

func (c *converter) outputBranches(branches []branch, conditions []string) {
	const mostConditions = 128
	for _, b := range branches {
		switch {
		case b.condition == "":
			c.outputs(b.body, conditions)
		case len(conditions) >= mostConditions:
			c.Fault(b.origin.Place, "more than %d conditions lead to this branch; compute the index in a filter", mostConditions)
			return
		default:
			c.outputs(b.body, append(conditions, m.Either(strings.Contains(b.condition, "||"), "("+b.condition+")", b.condition)))
			conditions = append(conditions, not(b.condition))
		}
	}
}

func (c *converter) target(plugin *m.Setting) string {
	p, s, get := m.Mapping(), &steps{converter: c, plugin: plugin}, plugin.Get
	c.connect(p, plugin)
	index := get("index").Written()
	switch stream := get("data_stream"); {
	case stream.Text() == "true":
		p.Flag("data_stream", true)
		parts := []string{"type", "logs", "dataset", "generic", "namespace", "default"}
		var name []string
		for part := range slices.Chunk(parts, 2) {
			name = append(name, cmp.Or(get("data_stream_"+part[0]).Written(), part[1]))
			s.add("set", "field", "data_stream."+part[0], "value", name[len(name)-1]).With("override", m.Bool(false))
		}
		index = "%{[data_stream][type]}-%{[data_stream][dataset]}-%{[data_stream][namespace]}"
	case get("ilm_enabled").Text() != "false" && (get("ilm_rollover_alias") != nil || get("ilm_enabled").Text() == "true"):
		index = cmp.Or(get("ilm_rollover_alias").Written(), "logstash")
	case index == "":
		index = "logstash-%{+yyyy.MM.dd}"
		if get("ilm_enabled").Text() != "false" {
			plugin.Gap("names no index, and Logstash's default depends on its version and the server's; check that the target's is the one in use")
		}
	}
	p.Set("index", m.String(s.template(index)).From(cmp.Or(get("index"), plugin)))
	p.Text("id", s.template(get("document_id").Written())).Text("routing", s.template(get("routing").Written()))
	if pipeline := get("pipeline"); sprintf.MatchString(pipeline.Written()) {
		pipeline.Gap("has a placeholder, and a target has one ingest_pipeline; write a target for each")
	} else {
		p.Set("ingest_pipeline", m.AsText(pipeline))
	}
	switch action := get("action"); {
	case action.Text() == "create" && p.Has("id") && !p.Has("data_stream"):
		action.Gap("create keeps the first record of an id, and director the last; remove it if that will do")
	case !slices.Contains([]string{"", "index", "create"}, action.Text()):
		action.Gap("is not carried over, so each record replaces its document; remove it if that will do, or see the target's mode")
	}
	c.options.Copy(plugin, "elasticsearch", m.OfTarget, p)
	name, _, _ := strings.Cut(index, "%{")
	target := c.Target(cmp.Or(get("id").Written(), name, "search"), "elasticsearch", p)
	target.From(plugin).Set("pipelines", m.Strings(c.Pipeline(target.Name+"-address", s.list...)...))
	c.options.Audit(plugin, "elasticsearch")
	return target.Name
}

func (c *converter) connect(p *m.Node, plugin *m.Setting) {
	get, scheme, path := plugin.Get, "http", ""
	if cmp.Or(get("ssl_enabled"), get("ssl")).Bool(false) {
		scheme = "https"
	}
	if trimmed := strings.Trim(get("path").Written(), "/"); trimmed != "" {
		path = "/" + trimmed
	}
	if get("cloud_id") == nil {
		p.Set("urls", m.Strings(scheme+"://127.0.0.1:9200"+path))
	}
	c.SetURLs(p, get("hosts"), func(written, now string) string { return m.CompleteURL(written, now, scheme) + path })
	if auth := get("cloud_auth"); auth != nil {
		user, password, _ := strings.Cut(auth.Text(), ":")
		if password == "" { // so it may be the password alone
			user = ""
		}
		p.Text("username", user).Set("password", c.Secret("search-password", auth.Place, password))
	}
	for name, value := range c.members(get("custom_headers")) {
		p.At("headers").Put(name, m.AsSecret("search-header")(value))
	}
	if authorities := cmp.Or(get("ssl_certificate_authorities"), get("cacert")); len(authorities.Items()) > 0 {
		if p.Set("tls.ca_name", m.AsText(authorities.Items()[0])); len(authorities.Items()) > 1 {
			authorities.Gap("has several files, and tls.ca_name takes one; join them into the first")
		}
	}
	if store := cmp.Or(get("ssl_truststore_path"), get("truststore")); !store.Empty() {
		m.TrustStore(p.At("tls"), store, store.Text())
	}
	if store := cmp.Or(get("ssl_keystore_path"), get("keystore")); !store.Empty() {
		m.KeyStore(p.At("tls"), store, store.Text())
	}
	if get("ssl_verification_mode").Text() == "none" || !get("ssl_certificate_verification").Bool(true) {
		p.Set("tls.verify", m.Bool(false))
	}
	p.Flag("compress", get("http_compression").Bool(false) || get("compression_level").Int() > 0)
}
