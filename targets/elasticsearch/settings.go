package elasticsearch

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/tlsconfig"
)

// Settings are the properties of the target.
type Settings struct {
	URLs     []settings.URI             `json:"urls" doc:"The addresses of nodes of one cluster, such as http://localhost:9200. Requests take turns among those that answer. Set this or cloud_id."`
	CloudID  string                     `json:"cloud_id" doc:"The Cloud ID of an Elastic Cloud deployment, in place of urls."`
	Username string                     `json:"username" doc:"The user for basic authentication."`
	Password settings.Secret            `json:"password" doc:"The password for basic authentication."`
	APIKey   settings.Secret            `json:"api_key" doc:"An API key, encoded or as id:key, in place of username and password."`
	AWS      *AWS                       `json:"aws" doc:"Signs requests with AWS Signature Version 4, for Amazon OpenSearch Service, in place of username and password."`
	TLS      tlsconfig.Settings         `json:"tls" doc:"How https addresses are trusted, and the client's certificate."`
	Headers  map[string]settings.Secret `json:"headers" doc:"HTTP headers to send with every request."`
	Compress bool                       `json:"compress" default:"false" doc:"Compresses requests and replies with gzip, which spends CPU to save bandwidth."`
	Timeout  settings.Duration          `json:"timeout" default:"1m" min:"1" max:"86400" doc:"The limit for one request, after which it is sent again."`

	Index            string            `json:"index" doc:"The template of the name of the index, alias or data stream. Unset, it is {$namespace}; in history mode it is log.{$namespace}.{$time:%Y-%m-%d}, without the date for a data stream."`
	ID               string            `json:"id" doc:"The template of the document's id. Unset, it is {$key}. An id that is empty or over 512 bytes is replaced by a hash."`
	Routing          string            `json:"routing" doc:"The template of the value that picks the document's shard, such as the parent's id in a join. Unset, the id picks it."`
	IngestPipeline   string            `json:"ingest_pipeline" doc:"An ingest pipeline on the server that every document passes through."`
	IngestProcessors []json.RawMessage `json:"ingest_processors" doc:"The server's processors with which the target installs ingest_pipeline, in place of any pipeline of that name. Unset, the pipeline must exist."`
	RejectionIndex   string            `json:"rejection_index" doc:"An index that gets an entry for each document that the server rejects, beside its dead letter."`

	Mode         string         `json:"mode" default:"replace" enum:"replace,merge,history" doc:"What a change does: replace the whole document, merge into it and keep other systems' fields, or add a document to a history."`
	Deletes      string         `json:"deletes" default:"apply" enum:"apply,ignore" doc:"Whether a delete at the source reaches the index."`
	Drops        string         `json:"drops" default:"apply" enum:"apply,ignore" doc:"Whether dropping a collection removes its documents from the index. The index itself always stays."`
	Patches      bool           `json:"patches" default:"false" doc:"Keeps a list of the document's changes in it, as JSON merge patches (RFC 7396)."`
	PatchesField string         `json:"patches_field" default:"json-merge-patches" doc:"The field that holds the patches."`
	DataStream   bool           `json:"data_stream" default:"false" doc:"Says that index names a data stream, to which records are only ever added."`
	Template     *IndexTemplate `json:"template" doc:"What each missing index or data stream is created with, before its first write. An existing one is left as it is."`
}

// IndexTemplate is the template block.
type IndexTemplate struct {
	Settings json.RawMessage `json:"settings,omitempty" doc:"The index's settings, as the server's API takes them: a mapping, or JSON text."`
	Mappings json.RawMessage `json:"mappings,omitempty" doc:"The index's mappings, as the server's API takes them: a mapping, or JSON text."`
}

const (
	modeMerge   = "merge"
	modeHistory = "history"
	ignore      = "ignore"
)

// isLog reports whether documents are only ever added.
func (s *Settings) isLog() bool { return s.Mode == modeHistory || s.DataStream }

func (s *Settings) indexTemplate() string {
	switch {
	case s.Index != "":
		return s.Index
	case s.Mode != modeHistory:
		return "{$namespace}"
	case s.DataStream:
		return "log.{$namespace}"
	}
	return "log.{$namespace}.{$time:%Y-%m-%d}"
}

// addresses returns the nodes' URLs, each with its port.
func (s *Settings) addresses(problems *settings.Problems) []*url.URL {
	switch {
	case s.CloudID != "" && len(s.URLs) > 0:
		problems.Add("cloud_id", "both urls and cloud_id are set; keep one")
	case s.CloudID != "":
		if address, ok := cloudAddress(s.CloudID); ok {
			return []*url.URL{address}
		}
		problems.Add("cloud_id", "cloud_id is not a Cloud ID; copy the whole of it, name and colon included, from the deployment's page")
	case len(s.URLs) == 0:
		problems.Add("", `"urls" is missing; add it, as in urls: [http://localhost:9200], or set cloud_id`)
	}
	var addresses []*url.URL
	for i, text := range s.URLs {
		field := settings.Item("urls", i)
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(string(text)), "/"))
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "":
			problems.Add(field, "this is not the address of one server; write it like http://localhost:9200, and list several as [a, b]")
		case u.Scheme == "http" && s.TLS.Enabled():
			problems.Add(field, "tls is set but this address is not encrypted; start it with https://, or remove tls")
		case u.User != nil && (s.Username != "" || s.APIKey != ""):
			problems.Add(field, "this address holds a user, and username or api_key is set too; keep one")
		default:
			addresses = append(addresses, u)
		}
	}
	return addresses
}

// cloudAddress reads name:base64(domain[:port]$search$kibana).
func cloudAddress(id string) (*url.URL, bool) {
	encoded := strings.TrimSpace(id[strings.LastIndexByte(id, ':')+1:])
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	parts := strings.Split(string(decoded), "$")
	if err != nil || len(parts) < 2 || parts[0] == "" || parts[1] == "" {
		return nil, false
	}
	domain, sharedPort, _ := strings.Cut(parts[0], ":")
	name, port, _ := strings.Cut(parts[1], ":")
	u, err := url.Parse("https://" + net.JoinHostPort(name+"."+domain, cmp.Or(port, sharedPort, "443")))
	return u, err == nil
}

func (s *Settings) checkCredentials(problems *settings.Problems) {
	switch {
	case s.APIKey != "" && (s.Username != "" || s.Password != ""):
		problems.Add("api_key", "both api_key and username or password are set; keep one way to sign in")
	case s.Username == "" && s.Password != "":
		problems.Add("password", "password is set without username; add username")
	case s.Username != "" && s.Password == "":
		problems.Add("username", "username is set without password; add password")
	case !httpguts.ValidHeaderFieldValue(s.encodedAPIKey()):
		problems.Add("api_key", "api_key holds a line break or control character; give it the key alone")
	}
	for name, value := range s.Headers {
		switch field := settings.Join("headers", name); {
		case !httpguts.ValidHeaderFieldName(name):
			problems.Add(field, "%q is not a header's name; use letters, digits and dashes", name)
		case !httpguts.ValidHeaderFieldValue(string(value)):
			problems.Add(field, "the header %s holds a line break or control character; write it on one line", name)
		case strings.EqualFold(name, "Authorization") && (s.Username != "" || s.APIKey != ""):
			problems.Add(field, "this header would replace username or api_key; keep one way to sign in")
		}
	}
}

func (s *Settings) encodedAPIKey() string {
	key := strings.TrimSpace(string(s.APIKey))
	if strings.Contains(key, ":") {
		return base64.StdEncoding.EncodeToString([]byte(key))
	}
	return key
}

func (s *Settings) checkMode(problems *settings.Problems) {
	switch {
	case s.DataStream && s.Mode == modeMerge:
		problems.Add("data_stream", "a data stream's documents cannot be merged into; use mode: history, or an index")
	case s.Patches && s.isLog():
		problems.Add("patches", "patches need a document that changes, and here documents are only added; remove patches")
	case s.Patches && (s.PatchesField == "" || isMetadata(s.PatchesField) || s.PatchesField == ledgerField):
		problems.Add("patches_field", "patches_field is empty or reserved; choose another name")
	case s.Patches && s.IngestPipeline != "":
		problems.Warn("patches", "each patch will also undo what ingest_pipeline changed; reshape with a pipeline of director's instead")
	}
	if t := s.Template; t != nil {
		t.Settings = objectOf(t.Settings, "settings", problems)
		t.Mappings = objectOf(t.Mappings, "mappings", problems)
	}
}

// objectOf also takes JSON text, which is what $file{} gives.
func objectOf(raw json.RawMessage, name string, problems *settings.Problems) json.RawMessage {
	switch value := gjson.ParseBytes(raw); value.Type {
	case gjson.Null:
		return nil
	case gjson.String:
		raw = json.RawMessage(strings.TrimPrefix(value.Str, "\uFEFF"))
	}
	if !json.Valid(raw) || !gjson.ParseBytes(raw).IsObject() {
		problems.Add("template."+name, "%s is not an object; write it as keys and values, or as the text of a JSON object", name)
	}
	return raw
}
