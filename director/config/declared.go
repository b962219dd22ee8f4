package config

import (
	"encoding/json"

	"github.com/datastream-director/datastream/director/schedule"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/settings"
)

// The sections of a file, as users write them.
type sections struct {
	Director  Settings         `json:"director" doc:"Settings of director itself."`
	Inputs    []component      `json:"inputs" doc:"Where records come from."`
	Pipelines []pipelines.Spec `json:"pipelines" doc:"Steps that filter and reshape records."`
	Targets   []component      `json:"targets" doc:"Where records go."`
	Routes    []route          `json:"routes" doc:"Which inputs feed which targets. Every route that matches takes the record."`
	Tests     []Test           `json:"tests" doc:"Examples for director test."`
}

// Settings are those of director itself.
type Settings struct {
	State           settings.Path     `json:"state" default:".director" doc:"The folder for positions, queues, dead letters and remembered addresses. Or a MongoDB URI with a database, which makes the directors that share it a cluster."`
	Lease           settings.Duration `json:"lease" default:"7s" doc:"In a cluster, how long a member may be silent before others take over its work. At least 2s."`
	Listen          string            `json:"listen" doc:"The address of the probes, the metrics and the console, or off. Unset, it is 127.0.0.1:9750, or any free port if that is taken."`
	Token           settings.Secret   `json:"token" doc:"What the console, the HTTP API and profiles ask for: 16 characters or more. Unset, director makes one, in the file token beside the state."`
	Hosts           []string          `json:"hosts" doc:"The host names by which the console may be reached, beside localhost and IP addresses."`
	Pprof           bool              `json:"pprof" doc:"Serves Go's profiles under /debug/pprof/, to whoever has the token."`
	PluginDir       settings.Path     `json:"plugin_dir" default:"plugins" doc:"The folder of third-party plugins."`
	SecretsDir      settings.Path     `json:"secrets_dir" default:"secrets" doc:"The folder whose files $secret{name} reads."`
	BatchSize       int               `json:"batch_size" min:"1" doc:"The batch size of targets that name none. Unset, each type of target has its own."`
	DeadLetterLimit settings.Size     `json:"dead_letter_limit" default:"1GB" min:"1" doc:"When dead letters take this much, an input that would add one waits."`
	Log             LogSettings       `json:"log" doc:"Where the log goes, and what it holds."`
}

type component struct {
	Name        string   `json:"name" required:"true" doc:"The name by which routes refer to it. Its stored state goes by this name too."`
	Type        string   `json:"type" required:"true" doc:"The type of plugin."`
	Description string   `json:"description" doc:"A note for readers."`
	Status      bool     `json:"status" default:"true" doc:"False switches it off."`
	Pipelines   []string `json:"pipelines" doc:"Pipelines that all its records go through, in order."`
	pin
	Properties json.RawMessage `json:"properties" doc:"The settings of its type."`
}

type pin struct {
	SHA256 string `json:"sha256" doc:"The checksum, in hex, that a third-party plugin's file must have."`
}

type route struct {
	Name        string   `json:"name" required:"true" doc:"The route's name."`
	Description string   `json:"description" doc:"A note for readers."`
	Status      bool     `json:"status" default:"true" doc:"False switches it off."`
	Inputs      []string `json:"inputs" required:"true" min:"1" doc:"The inputs whose records it takes."`
	If          *string  `json:"if" doc:"A condition. The route takes only the records for which it is true."`
	Pipelines   []string `json:"pipelines" doc:"Pipelines that its records go through, in order."`
	Targets     []string `json:"targets" required:"true" min:"1" doc:"The targets that get its records."`
	Final       bool     `json:"final" doc:"Keeps what this route takes from the routes after it."`
}

// InputOptions are the properties that the engine handles for every input.
type InputOptions struct {
	schedule.Settings
	Shards int `json:"shards" default:"1" min:"1" max:"256" doc:"Splits the input into so many parts, which a cluster's members share. It serves mongodb, couchbase and oss."`
}

// TargetOptions are the properties that the engine handles for every target.
type TargetOptions struct {
	BatchSize   int           `json:"batch_size" min:"1" doc:"The most records in one write. Unset, it is director.batch_size, or else the type's own default."`
	MaxBytes    settings.Size `json:"max_bytes" min:"1" max:"134217728" doc:"The most bytes of records in one write. A larger record is sent alone."`
	Concurrency int           `json:"concurrency" min:"1" max:"256" doc:"How many writes may be under way at once."`
	schedule.Settings
	Buffer      string        `json:"buffer" enum:"memory,disk" default:"memory" doc:"With disk, records wait in a queue in the state, so that this target does not hold up the others. A schedule implies it."`
	BufferLimit settings.Size `json:"buffer_limit" default:"10GB" min:"1" doc:"When the queue takes this much, its inputs wait."`
	FieldFormat string        `json:"field_format" enum:"ecs,ocsf" doc:"Converts each record to this schema, after the pipelines."`
	Exclusive   bool          `json:"exclusive" doc:"Promises that nothing else writes to its indexes or collections, so a drop, a copy or a repair may remove whatever the source lacks."`
	VerifyCron  string        `json:"verify_cron" doc:"Verifies the target on a schedule, written as cron is. It repairs nothing, and the result shows in the log, in status and as a metric."`
	Debug       struct {
		Status       bool `json:"status" doc:"Logs this target at the debug level."`
		DontSendLogs bool `json:"dont_send_logs" doc:"A dry run: nothing is written here, and its inputs store no position."`
	} `json:"debug" doc:"Aids for trying a config."`
}

// Test gives records to an input, and says what targets must get.
type Test struct {
	Name    string                       `json:"name" required:"true" doc:"What the test shows."`
	Input   string                       `json:"input" required:"true" doc:"The input that the records come from."`
	Records []TestRecord                 `json:"records" required:"true" min:"1" doc:"What the input sends, in order."`
	Joined  map[string][]json.RawMessage `json:"joined" doc:"By namespace, the documents that lookups find."`
	Expect  map[string][]Expected        `json:"expect" required:"true" doc:"By the name of a target, all that it must get, in order. An empty list is nothing."`

	// Place is where the test is written, as file:line:column.
	Place string `json:"-"`
}

// TestRecord is a record that an input sends in a test.
type TestRecord struct {
	Op        string          `json:"op" enum:"append,copy,insert,update,delete,drop" doc:"Unset, it is insert for an input of changes and append for any other."`
	Namespace string          `json:"namespace" doc:"Unset, it is the input's only namespace, or else the input's name."`
	Key       json.RawMessage `json:"key" doc:"Text or a whole number. Unset, it is the body's _id, or else the record's number from 1."`
	Time      string          `json:"time" doc:"The time of the change, in RFC 3339. Unset, it is the start of 1970."`
	Body      json.RawMessage `json:"body" doc:"The document."`
	Meta      json.RawMessage `json:"meta" doc:"What $meta holds."`
}

// Expected is a record that a target must get. What is unset is not compared.
type Expected struct {
	Op        string          `json:"op" enum:"append,copy,insert,update,delete,drop" doc:"The operation."`
	Container *string         `json:"container" doc:"The index, or database.collection."`
	ID        *string         `json:"id" doc:"The id in the target."`
	Routing   *string         `json:"routing" doc:"The routing value."`
	Body      json.RawMessage `json:"body" doc:"The whole document. The order of its fields does not count."`
	Error     string          `json:"error" doc:"The record must become a dead letter, with this text in its reason."`
}
