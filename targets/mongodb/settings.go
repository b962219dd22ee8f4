package mongodb

import (
	"cmp"
	"strings"
	"time"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Settings are the target's properties.
type Settings struct {
	mongoconn.Settings

	Database       string `json:"database" required:"true" doc:"The database to write to. It may be a template, such as {$database}."`
	Collection     string `json:"collection" required:"true" doc:"The collection to write to. It may be a template, such as logs_{event.dataset} or {$collection}."`
	MissingField   string `json:"collection_missing_field" default:"dead_letter" enum:"dead_letter,drop,fallback,default_value" doc:"What becomes of a record that lacks a field of the collection's name: it is kept as a dead letter, discarded, sent to collection_fallback, or named with collection_default_value."`
	Fallback       string `json:"collection_fallback" doc:"The collection for such records under fallback. It is a plain name, not a template."`
	DefaultValue   string `json:"collection_default_value" default:"unknown" doc:"Stands for each missing value under default_value."`
	MaxCollections int    `json:"max_collections" default:"1000" min:"0" doc:"No collection is created once this many fit the collection template, and a record that needs one becomes a dead letter. 0 is no limit."`

	ID      string `json:"id" doc:"A template for _id, which is then a string. Unset, a change keeps the source's _id with its type, and a log record its own _id or else a stable hash."`
	Mode    string `json:"mode" default:"replace" enum:"replace,merge,history" doc:"How changes are stored: replace overwrites the document, merge leaves the fields that others wrote, and history adds a document for each change."`
	Deletes string `json:"deletes" default:"apply" enum:"apply,ignore" doc:"Whether a delete at the source reaches the target."`
	Drops   string `json:"drops" default:"apply" enum:"apply,ignore" doc:"Whether dropping a source collection removes the documents that came from it."`

	TimeSeries TimeSeries `json:"timeseries" doc:"Makes new collections time-series collections. One that exists is used as it is."`

	Timeout        settings.Duration `json:"timeout" default:"30s" min:"1" doc:"The limit for one call to the server."`
	MaxRetries     int               `json:"max_retries" default:"3" min:"0" max:"1000" doc:"How often a document is tried again after a refusal that may pass, such as a mirror's clash in a unique index, before it becomes a dead letter. 0 means 3. An outage is retried without limit."`
	RetryDelay     settings.Duration `json:"retry_delay" default:"1s" doc:"The longest wait before the first of those tries. Each wait is random, below a limit that doubles up to 30s."`
	DisableRetries bool              `json:"disable_retries" default:"false" doc:"Makes a dead letter of a document at its first refusal."`
}

// TimeSeries is the timeseries block.
type TimeSeries struct {
	Status      bool   `json:"status" default:"false" doc:"Creates each new collection as a time-series collection."`
	TimeField   string `json:"time_field" default:"@timestamp" doc:"The top-level field with the record's time, as a date or RFC 3339 text. Anything else moves to _original_time and gives way to the time of the write."`
	MetaField   string `json:"meta_field" doc:"The top-level field that tells the series apart, such as host."`
	Granularity string `json:"granularity" default:"seconds" enum:"seconds,minutes,hours" doc:"Roughly how far apart the records of one series are."`
	ExpireAfter int64  `json:"expire_after_seconds" default:"0" min:"0" doc:"The age at which MongoDB may remove a document. 0 is never."`
}

const (
	modeMerge   = "merge"
	modeHistory = "history"

	missingDrop         = "drop"
	missingFallback     = "fallback"
	missingDefaultValue = "default_value"
)

func (s *Settings) lint() settings.Problems {
	var problems settings.Problems
	s.lintDatabase(&problems)
	s.lintCollection(&problems)
	s.lintMissingField(&problems)
	if s.Mode == modeHistory && s.ID != "" {
		problems.Add("id", "mode history gives each change an _id of its own; remove id")
	}
	if s.TimeSeries.Status {
		s.TimeSeries.lint(&problems)
		if s.Mode == modeMerge {
			problems.Add("mode", "documents in a time-series collection cannot be merged into; use mode history, or turn timeseries off")
		}
	} else if s.TimeSeries.MetaField != "" || s.TimeSeries.ExpireAfter > 0 {
		problems.Warn("timeseries", "timeseries has settings but is off, so new collections are ordinary ones; set its status to true")
	}
	return problems
}

func (t TimeSeries) lint(problems *settings.Problems) {
	for _, field := range [][2]string{{"time_field", t.TimeField}, {"meta_field", t.MetaField}} {
		key, name := field[0], field[1]
		switch {
		case name == idField, name == originalTimeField:
			problems.Add("timeseries."+key, "%s cannot be %s, which the target writes; name another field", key, name)
		case strings.HasPrefix(name, "$"), strings.ContainsAny(name, ".\x00"):
			problems.Add("timeseries."+key, "%s %q is not a plain top-level field; name one with no dot, NUL or leading $", key, name)
		}
	}
	switch t.TimeField {
	case "":
		problems.Add("timeseries.time_field", "time_field is empty; name a field, or remove it to use @timestamp")
	case t.MetaField:
		problems.Add("timeseries.meta_field", "meta_field and time_field are both %q; name the field that tells the series apart, such as host", t.MetaField)
	}
}

func (s *Settings) retries() int {
	if s.DisableRetries {
		return 0
	}
	return cmp.Or(s.MaxRetries, 3)
}

// longestWait bounds the pause before a retry, counted from 0.
func (s *Settings) longestWait(retry int) time.Duration {
	const most = 30 * time.Second
	return min(min(s.RetryDelay.Duration, most)<<min(retry, 24), most)
}
