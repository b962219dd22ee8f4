package logstash

import (
	"slices"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// otherFilters has the remedies for common filters that are not converted.
var otherFilters = map[string]string{
	"ruby":        "write it in JavaScript as a script step",
	"geoip":       "put a geoip processor in an ingest pipeline on the server, and name that in the target's ingest_pipeline",
	"useragent":   "put a user_agent processor in an ingest pipeline on the server, and name that in the target's ingest_pipeline",
	"fingerprint": "director's fingerprint step gives other hashes, and a record needs none to be safe against replays",
	"prune":       "name the fields in a keep or remove step",
	"translate":   "look the value up in a set step, as in expr: '{\"a\": \"b\"}[field]'",
}

func options() m.Options {
	same := func(name string, form m.Form) m.Option { return m.Copied(name, m.OfInput, name, form) }
	metrics := m.Needless("enable_metric", "director's metrics are always on")
	failure := m.Converted("tag_on_failure", "An `append` to `tags` in `on_failure`")
	addField := m.Converted("add_field", "`append` if the field is there, and else `set`")
	const bySteps = "Do its work in further steps"
	return m.Options{
		{Title: "The `oss` input", Prefix: "oss", Options: []m.Option{
			same("endpoint", m.AsText),
			same("bucket", m.AsText),
			m.Copied("access_key_id", m.OfInput, "access_key_id", m.AsSecret("oss-key-id")),
			m.Copied("access_key_secret", m.OfInput, "access_key_secret", m.AsSecret("oss-key-secret")),
			same("prefix", m.AsText),
			same("exclude_pattern", asPattern),
			same("mns_settings.endpoint", m.AsText),
			same("mns_settings.queue", m.AsText),
			same("mns_settings.wait_seconds", m.AsInt),
			same("mns_settings.poll_interval_seconds", m.AsLimit),
			same("additional_oss_settings.secure_connection_enabled", m.AsBool),
			same("additional_oss_settings.max_connections_to_oss", m.AsLimit),
			same("include_object_properties", m.AsBool),
			same("delete", m.AsBool),
			same("backup_to_bucket", m.AsText),
			same("backup_add_prefix", m.AsText),
			same("backup_to_dir", m.AsText),
			m.Converted("codec", "The input's `codec`: `json` for `json` and `json_lines`, and `lines` for `plain` and `line`"),
			m.Copied("codec.charset", m.OfInput, "charset", m.AsText),
			m.Converted("id", "The input's `name`"),
			m.Converted("type", "`set`, unless the record has one"),
			m.Converted("tags", "`append` to `tags`"),
			addField, metrics,
		}},
		{Title: "Every filter", Prefix: "filter", Options: []m.Option{
			addField,
			m.Converted("remove_field", "`remove`"),
			m.Converted("add_tag", "`append` to `tags`"),
			m.Converted("remove_tag", "`set` with an expression"),
			m.Needless("id", "A dead letter names its pipeline and step"),
			m.Needless("periodic_flush", "No step holds records back"),
			m.Converted("ecs_compatibility", "Decides which names the stock patterns of `grok` write"),
			metrics,
		}},
		{Title: "`mutate`", Prefix: "mutate", Options: slices.Concat(
			m.Each(m.Converted, "`set`", "coerce", "update", "replace", "capitalize", "copy"),
			m.Each(m.Converted, "The step of that name", "rename", "convert", "gsub", "uppercase", "lowercase", "split", "join"),
			[]m.Option{
				m.Converted("strip", "`trim`"),
				m.Converted("merge", "`append`, which joins lists and not hashes"),
				m.Needless("tag_on_failure", "A step that fails makes a dead letter"),
			},
		)},
		{Title: "`grok`", Prefix: "grok", Options: slices.Concat(
			m.Each(m.Converted, "The step's `field` and `patterns`: one field, by the first pattern that fits", "match", "break_on_match"),
			m.Each(m.Converted, "The step's `pattern_definitions`", "pattern_definitions", "patterns_dir", "patterns_files_glob"),
			[]m.Option{
				m.Converted("overwrite", "A capture always replaces its field"),
				m.Converted("keep_empty_captures", "Unless it is set, a `remove` for each capture that can be empty"),
				failure,
				m.Lost("target", "Name each capture in full"),
				m.Needless("named_captures_only", "Only named captures are kept"),
			},
			m.Each(m.Needless, "Go's regular expressions take linear time", "timeout_millis", "timeout_scope", "tag_on_timeout"),
		)},
		{Title: "`date`", Prefix: "date", Options: []m.Option{
			m.Converted("match", "The step's `field` and `formats`"),
			m.Converted("target", "The step's `target_field`"),
			m.Converted("timezone", "The step's `timezone`"),
			m.Copied("locale", m.OfStep, "locale", m.AsText),
			failure,
		}},
		{Title: "`json`", Prefix: "json", Options: []m.Option{
			m.Converted("source", "The step's `field`"),
			m.Converted("target", "The step's `target_field`, or else `add_to_root`"),
			m.Converted("skip_on_invalid_json", "`ignore_failure`"),
			failure,
		}},
		{Title: "`kv`", Prefix: "kv", Options: slices.Concat(
			m.Each(m.Converted, "A `gsub` that finds the pairs, before the `kv` step", "source", "field_split", "value_split", "include_brackets"),
			[]m.Option{
				m.Converted("target", "The step's `target_field`"),
				m.Copied("prefix", m.OfStep, "prefix", m.AsText),
				m.Copied("include_keys", m.OfStep, "include_keys", m.AsTexts),
				m.Copied("exclude_keys", m.OfStep, "exclude_keys", m.AsTexts),
				m.Copied("trim_key", m.OfStep, "trim_key", m.AsText),
				m.Copied("trim_value", m.OfStep, "trim_value", m.AsText),
				failure,
			},
			m.Each(m.Lost, bySteps, "field_split_pattern", "value_split_pattern", "remove_char_key", "remove_char_value",
				"transform_key", "transform_value", "default_keys", "recursive", "allow_empty_values"),
		)},
		{Title: "`csv`", Prefix: "csv", Options: []m.Option{
			m.Converted("source", "The step's `field`"),
			m.Converted("columns", "The step's `target_fields`"),
			m.Converted("target", "The step's `target_fields`"),
			m.Copied("separator", m.OfStep, "separator", m.AsText),
			m.Copied("quote_char", m.OfStep, "quote", m.AsText),
			m.Needless("skip_empty_columns", "An empty column is always left out"),
			m.Converted("skip_header", "`drop`"),
			m.Converted("convert", "`convert`"),
			m.Needless("skip_empty_rows", "The input passes over blank lines"),
			m.Lost("autodetect_column_names", "Give the input `codec: csv`"),
			m.Lost("autogenerate_column_names", "Name every column"),
		}},
		{Title: "`dissect`, `drop`, `split` and `urldecode`", Options: []m.Option{
			m.Converted("dissect.mapping", "`dissect`"),
			m.Converted("dissect.convert_datatype", "`convert`"),
			m.Converted("drop.percentage", "`drop`, if it is 100"),
			m.Converted("split.field", "`split` and `unwind`"),
			m.Converted("split.terminator", "`split` and `unwind`"),
			m.Lost("split.target", "Each part takes the field's place, so rename it after the split"),
			m.Converted("urldecode.field", "`urldecode`"),
			m.Lost("urldecode.all_fields", "Write a step for each field"),
			m.Converted("dissect.tag_on_failure", "An `append` to `tags` in `on_failure`"),
			m.Converted("urldecode.tag_on_failure", "An `append` to `tags` in `on_failure`"),
		}},
		{Title: "The `elasticsearch` and `opensearch` outputs", Prefix: "elasticsearch", Options: outputOptions(metrics)},
	}
}

func outputOptions(metrics m.Option) []m.Option {
	return slices.Concat(
		m.Each(m.Converted, "The target's `urls`", "hosts", "path", "ssl", "ssl_enabled"),
		[]m.Option{
			m.Copied("cloud_id", m.OfTarget, "cloud_id", m.AsText),
			m.Converted("cloud_auth", "The target's `username` and `password`"),
			m.Copied("user", m.OfTarget, "username", m.AsText),
			m.Copied("password", m.OfTarget, "password", m.AsSecret("search-password")),
			m.Copied("api_key", m.OfTarget, "api_key", m.AsSecret("search-api-key")),
			m.Converted("custom_headers", "The target's `headers`, as secrets"),
			m.Copied("timeout", m.OfTarget, "timeout", m.AsLimit),
			m.Converted("id", "The target's `name`"),
			m.Converted("document_id", "The target's `id`"),
			m.Converted("routing", "The target's `routing`"),
			m.Converted("pipeline", "The target's `ingest_pipeline`"),
			m.Converted("action", "`index`, or `create` with no id, needs no setting. Others are reported"),
			m.Copied("ssl_certificate", m.OfTarget, "tls.cert_name", m.AsText),
			m.Copied("ssl_key", m.OfTarget, "tls.key_name", m.AsText),
		},
		m.Each(m.Converted, "The target's `index`. An alias must be there already", "index", "ilm_enabled", "ilm_rollover_alias"),
		m.Each(m.Converted, "The target's `data_stream` and `index`", "data_stream", "data_stream_type", "data_stream_dataset", "data_stream_namespace"),
		m.Each(m.Converted, "The target's `compress`", "http_compression", "compression_level"),
		m.Each(m.Converted, "The target's `tls.ca_name`", "cacert", "ssl_certificate_authorities"),
		m.Each(m.Converted, "The target's `tls.verify`", "ssl_certificate_verification", "ssl_verification_mode"),
		m.Each(m.Converted, "The target's `tls`, once the store is made PEM by the command that import gives", "truststore", "ssl_truststore_path", "keystore", "ssl_keystore_path"),
		m.Each(m.Needless, "The command that makes PEM asks for what it needs",
			"truststore_password", "ssl_truststore_password", "ssl_truststore_type", "keystore_password", "ssl_keystore_password", "ssl_keystore_type"),
		m.Each(m.Needless, "What Logstash installed on the server stays in force",
			"manage_template", "template", "template_name", "template_overwrite", "template_api", "ilm_pattern", "ilm_policy", "ecs_compatibility"),
		m.Each(m.Needless, "director retries for as long as an outage lasts, among the nodes that answer",
			"retry_initial_interval", "retry_max_interval", "retry_on_conflict", "resurrect_delay", "sniffing", "sniffing_delay", "healthcheck_path", "validate_after_inactivity"),
		m.Each(m.Needless, "The target's `concurrency` and `batch_size` size its requests", "pool_max", "pool_max_per_route", "workers", "flush_size", "idle_flush_time"),
		[]m.Option{
			m.Needless("document_type", "Elasticsearch has had no types since version 7"),
			m.Needless("codec", "This output does not use it"),
			metrics,
			m.Lost("proxy", "Set `HTTPS_PROXY` or `HTTP_PROXY` for director"),
			m.Lost("parent", "Set the join field in a step, and the target's `routing`"),
		},
		m.Each(m.Lost, "See whether the target's `mode: merge` will do", "doc_as_upsert", "upsert", "script", "script_lang", "script_type", "scripted_upsert"),
		m.Each(m.Lost, "director sets the versions of what it writes", "version", "version_type"),
	)
}
