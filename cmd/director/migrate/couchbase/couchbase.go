// Package couchbase imports the config of Couchbase's Elasticsearch connector.
package couchbase

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// Tool returns the importer. checkpoints is the path of the connector's checkpoint backup, if there is one.
func Tool(checkpoints string) m.Tool {
	return m.Tool{Name: "couchbase", Title: "Couchbase's Elasticsearch connector", Options: options(), Convert: func(im *m.Import, text string) error {
		file, err := im.ParseTOML(im.File, withVariables(text))
		if err != nil {
			return err
		}
		c := converter{im, options(), file}
		if file.Get("couchbase") == nil || len(file.Get("elasticsearch.type").Items()) == 0 {
			return file.Errorf("there is no [couchbase] or no [[elasticsearch.type]]; name the connector's config")
		}
		c.director()
		c.routes(c.input(checkpoints), c.search())
		c.options.Audit(file, "")
		return nil
	}}
}

type converter struct {
	*m.Import
	options m.Options
	file    *m.Setting
}

var placeholder = regexp.MustCompile(`\$\$\{|\$\{(\w+)(?::([^}\n]*))?\}`)

// withVariables marks the connector's ${NAME} and ${NAME:default}.
func withVariables(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		switch parts := placeholder.FindStringSubmatch(found); {
		case parts[1] == "":
			return "${"
		case strings.Contains(found, ":"):
			return m.VariableOr(parts[1], parts[2])
		default:
			return m.Variable(parts[1])
		}
	})
}

func (c converter) director() {
	switch port := c.file.Get("metrics.httpPort"); port.Written() {
	case "", "0":
	case "-1":
		c.Director.Text("listen", "off")
	default:
		c.Director.Set("listen", m.String(":"+port.Written()).From(port))
	}
	c.options.Copy(c.file, "", m.OfDirector, c.Director)
}

func (c converter) input(checkpoints string) string {
	section := c.file.Get("couchbase")
	input := c.Input(cmp.Or(c.file.Get("group.name").Written(), "bucket"), "couchbase")
	input.Set("pipelines", m.Strings(c.Pipeline("structure", c.structure()...)...))
	p := input.Properties()
	setHosts(p, section.Get("hosts"))
	p.Set("bucket", cmp.Or(m.AsText(section.Get("bucket")), m.String("default")))
	if section.Get("secureConnection").Bool(false) {
		p.Flag("tls.status", true)
		c.certificates(p.At("tls"), section)
		if verification := section.Get("hostnameVerification"); !verification.Bool(true) {
			verification.Gap("cannot be turned off alone; use the names in the certificates as hosts, or set tls.verify: false, which checks nothing")
		}
	}
	if !section.Get("clientCertificate.use").Bool(false) {
		p.Set("username", m.AsText(section.Get("username"))).Set("password", c.password("couchbase-password", section))
	}
	if network := section.Get("network"); network.Text() != "" && network.Text() != "auto" {
		network.Gap("is always chosen by the addresses in hosts; list that network's there")
	}
	if scope := section.Get("scope"); scope.Written() != "" {
		p.Set("collections", m.Strings(scope.Written()+".*").From(scope))
	}
	p.Set("collections", m.AsTexts(section.Get("collections")))
	if strings.EqualFold(section.Get("defaultCheckpoint").Text(), "now") {
		p.Text("start_at", "now")
	}
	c.options.Copy(c.file, "", m.OfInput, p)
	if p.Text("checkpoint_backup", checkpoints); checkpoints == "" {
		c.Advice = append(c.Advice, "To go on where the connector stopped, save its position with cbes-checkpoint-backup and import with --checkpoints FILE.")
	} else {
		c.Advice = append(c.Advice, "Stop the connector and start director. Then run director verify --repair, which mends what the connector missed.")
	}
	c.Advice = append(c.Advice, "A repair or a drop leaves what only the connector has written. To have that removed too, set exclusive: true on each target whose indexes have no other writer.")
	return input.Name
}

var hostForm = regexp.MustCompile(`^(?:couchbases?://)?(.*?)(?::(\d+))?(?:=(\w+))?$`)

// setHosts tells the ports of the two services apart, which the connector takes in one list.
func setHosts(input *m.Node, hosts *m.Setting) {
	list, management := m.Sequence().From(hosts), ""
	listed := map[string]bool{}
	var portless []string
	for _, item := range hosts.Items() {
		parts := hostForm.FindStringSubmatch(strings.Join(strings.Fields(item.Written()), ""))
		switch host, port, service := parts[1], parts[2], parts[3]; {
		case service == "manager" || service == "http" || service == "" && (port == "8091" || port == "18091"):
			management, portless = port, append(portless, host)
		case port == "":
			portless = append(portless, host)
		default:
			listed[host] = true
			list.Append(m.String(host + ":" + port))
		}
	}
	for _, host := range portless {
		if !listed[host] {
			listed[host] = true
			list.Append(m.String(host))
		}
	}
	input.Set("hosts", list)
	if port, err := strconv.ParseInt(management, 10, 64); err == nil {
		input.Set("management_port", m.Int(port).From(hosts))
	}
}

// structure returns the steps that give a document the connector's shape.
func (c converter) structure() (steps []m.Step) {
	section := c.file.Get("elasticsearch.docStructure")
	if c.wrapped() {
		steps = append(steps, m.NewStep("set", "field", "doc", "expr", "$doc"), m.NewStep("keep", "field", "doc"))
	}
	if name := section.Get("metadataFieldName"); strings.ContainsAny(name.Text(), "{$") {
		name.Gap("cannot be written as the name of a field; choose one without { and $")
	} else if name.Text() != "" {
		steps = append(steps, m.NewStep("set", "field", name.Text(), "expr", "$meta").With("override", m.Bool(false)))
	}
	return steps
}

func (c converter) wrapped() bool {
	return !c.file.Get("elasticsearch.docStructure.documentContentAtTopLevel").Bool(false)
}

// search returns what the targets have in common.
func (c converter) search() *m.Node {
	section, p, scheme := c.file.Get("elasticsearch"), m.Mapping(), "http"
	secure := section.Get("secureConnection").Bool(false)
	if secure {
		scheme = "https"
	}
	c.SetURLs(p, section.Get("hosts"), func(written, now string) string { return m.CompleteURL(written, now, scheme) })
	switch region := m.AsText(section.Get("aws.region")); {
	case region != nil:
		p.Set("aws.region", region).Text("aws.credentials", "chain")
	case section.Get("elasticCloud.enabled").Bool(false):
		p.Set("api_key", c.password("search-api-key", section))
	case !section.Get("clientCertificate.use").Bool(false) && section.Get("username").Written() != "":
		p.Set("username", m.AsText(section.Get("username"))).Set("password", c.password("search-password", section))
	}
	if secure {
		c.certificates(p.At("tls"), section)
	}
	c.options.Copy(c.file, "", m.OfTarget, p)
	return p.Set("id", m.String("{$key}").Remark("As with the connector, equal keys from two collections are one document in an index."))
}

func (c converter) certificates(tls *m.Node, section *m.Setting) {
	if ca := section.Get("pathToCaCertificate"); ca.Text() != "" {
		tls.Set("ca_name", m.String(c.locate(ca)).From(ca))
	} else if store := c.file.Get("truststore.path"); store.Text() != "" {
		m.TrustStore(tls, store, c.locate(store))
	}
	if section.Get("clientCertificate.use").Bool(false) {
		if store := section.Get("clientCertificate.path"); store != nil {
			m.KeyStore(tls, store, c.locate(store))
		}
	}
}

// password reads a section's password file. No message says what is in it.
func (c converter) password(name string, section *m.Setting) *m.Node {
	setting := section.Get("pathToPassword")
	if setting.Text() == "" {
		return nil
	}
	path := c.locate(setting)
	text, err := m.ReadFile(path)
	if err != nil {
		setting.Gap("leads to %s, which cannot be read; set CBES_HOME and import again, or write the secret %s yourself", path, name)
		return c.Secret(name, setting.Place, "")
	}
	file, _ := c.ParseTOML(path, withVariables(text))
	password := file.Get("password")
	if password == nil {
		setting.Gap("leads to %s, which is not TOML with the key password; correct it, or write the secret %s yourself", path, name)
		return c.Secret(name, setting.Place, "")
	}
	return m.AsSecret(name)(password)
}

// locate finds a path, which starts where the connector is installed. That is usually above the config's folder.
func (c converter) locate(setting *m.Setting) string {
	path, beside := setting.Text(), filepath.Dir(c.File)
	if filepath.IsAbs(path) {
		return path
	}
	likeliest := filepath.Join(cmp.Or(c.Env["CBES_HOME"], filepath.Join(beside, "..")), path)
	for _, candidate := range []string{likeliest, filepath.Join(beside, path), path} {
		if _, err := os.Stat(candidate); err == nil {
			return candidate
		}
	}
	return likeliest
}
