package monstache

import (
	"slices"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

func options() m.Options {
	return m.Options{
		{Title: "MongoDB", Options: mongoOptions()},
		{Title: "What is read", Options: readingOptions()},
		{Title: "Positions and several processes", Options: positionOptions()},
		{Title: "Scripts and joins", Options: scriptOptions()},
		{Title: "Elasticsearch", Options: searchOptions()},
		{Title: "What is written", Options: writingOptions()},
		{Title: "The process", Options: processOptions()},
	}
}

func mongoOptions() []m.Option {
	const (
		streams = "director reads change streams, so `uri` names the mongos of a sharded cluster"
		inURI   = "Timeouts are options of `uri`, and what fails is retried"
	)
	return slices.Concat([]m.Option{
		m.Converted("mongo-url", "The input's `uri`; a secret if it holds a password").Or("MONSTACHE_MONGO_URL"),
		m.Copied("mongo-pem-file", m.OfInput, "tls.ca_name", m.AsText).Or("MONSTACHE_MONGO_PEM"),
		m.Copied("mongo-validate-pem-file", m.OfInput, "tls.verify", unless(true)).Or("MONSTACHE_MONGO_VALIDATE_PEM"),
		m.Copied("mongo-dial-settings.ssl", m.OfInput, "tls.status", unless(false)),
		m.Copied("mongo-x509-settings.client-cert-pem-file", m.OfInput, "tls.cert_name", m.AsText),
		m.Copied("mongo-x509-settings.client-key-pem-file", m.OfInput, "tls.key_name", m.AsText),
		m.Needless("mongo-config-url", streams).Or("MONSTACHE_MONGO_CONFIG_URL"),
		m.Needless("mongo-oplog-database-name", streams).Or("MONSTACHE_MONGO_OPLOG_DB"),
		m.Needless("mongo-oplog-collection-name", streams).Or("MONSTACHE_MONGO_OPLOG_COL"),
		m.Needless("enable-oplog", streams),
		m.Needless("gtm-settings", "Batches size themselves"),
	}, m.Each(m.Needless, inURI, "mongo-dial-settings.timeout", "mongo-dial-settings.read-timeout", "mongo-dial-settings.write-timeout", "mongo-session-settings"))
}

// unless is the form of a switch that is left out if it has its default.
func unless(usual bool) m.Form {
	return func(s *m.Setting) *m.Node {
		if s.Bool(usual) == usual {
			return nil
		}
		return m.Bool(!usual).From(s)
	}
}

func readingOptions() []m.Option {
	const (
		chosen = "The input's `namespaces` and `exclude`, or else a `drop` step"
		paged  = "A copy reads short pages beside the stream, and its progress is stored"
	)
	return slices.Concat([]m.Option{
		m.Converted("direct-read-namespaces", "The `namespaces` of an input that copies and follows").Or("MONSTACHE_DIRECT_READ_NS"),
		m.Converted("change-stream-namespaces", "The `namespaces` of an input with `copy: false`, for those that are not copied").Or("MONSTACHE_CHANGE_STREAM_NS"),
		m.Converted("namespace-regex", chosen).Or("MONSTACHE_NS_REGEX"),
		m.Converted("namespace-exclude-regex", chosen).Or("MONSTACHE_NS_EXCLUDE_REGEX"),
		m.Converted("direct-read-dynamic-include-regex", chosen).Or("MONSTACHE_DIRECT_READ_NS_DYNAMIC_INCLUDE_REGEX"),
		m.Converted("direct-read-dynamic-exclude-regex", chosen).Or("MONSTACHE_DIRECT_READ_NS_DYNAMIC_EXCLUDE_REGEX"),
		m.Converted("disable-change-events", "The input's `follow: false`"),
		m.Copied("direct-read-concur", m.OfInput, "copy_concurrency", m.AsLimit),
		m.Needless("direct-read-split-max", "The input's `copy_concurrency` limits the queries of a copy"),
		m.Converted("index-files", "The input's `gridfs`, and the target's `ingest_pipeline: attachment`"),
		m.Converted("file-namespaces", "The input's `gridfs.namespaces`").Or("MONSTACHE_FILE_NS"),
		m.Converted("max-file-size", "The input's `gridfs.max_size`, which is at most 64 MiB"),
		m.Converted("disable-file-pipeline-put", "Unless it is set, the target's `ingest_processors`"),
		m.Needless("file-downloaders", "Files are read with their batch"),
		m.Needless("file-highlighting", "It has no effect in Monstache 6 either; the index's mapping decides"),
	}, m.Each(m.Needless, paged, "direct-read-bounded", "direct-read-no-timeout", "direct-read-stateful"))
}

func positionOptions() []m.Option {
	const start = "The input's `start_at`"
	return []m.Option{
		m.Converted("resume", "The input's `take_over.resume`. director always stores its own position"),
		m.Copied("resume-name", m.OfInput, "take_over.resume_name", m.AsText),
		m.Copied("config-database-name", m.OfInput, "take_over.database", m.AsText),
		m.Needless("resume-strategy", "A take-over reads both timestamps and tokens"),
		m.Needless("resume-write-unsafe", "A position is stored only when all before it is confirmed"),
		m.Converted("replay", start),
		m.Converted("resume-from-earliest-timestamp", start),
		m.Converted("resume-from-timestamp", start),
		m.Converted("cluster-name", "A `director.state` in MongoDB, and the input's `take_over.cluster_name`").Or("MONSTACHE_CLUSTER"),
		m.Converted("workers", "A `director.state` in MongoDB, and the input's `take_over.workers`. Set `shards` after the first start"),
		m.Needless("worker", "The directors of a cluster share the work by themselves, and all run this config").Or("MONSTACHE_WORKER"),
	}
}

func scriptOptions() []m.Option {
	const (
		addresses = "director remembers where it wrote each document"
		backlog   = "Related documents wait in a stored backlog, which skips none"
	)
	return slices.Concat(
		m.Each(m.Converted, "A `script` step", "script.namespace", "script.script", "script.path"),
		m.Each(m.Converted, "A `script` step with `mode: filter` and `rejected: keep`", "filter.namespace", "filter.script", "filter.path"),
		m.Each(m.Converted, "The input's `aggregate`, with the stages that the function returns at import", "pipeline.namespace", "pipeline.script", "pipeline.path"),
		m.Each(m.Needless, addresses, "script.routing", "filter.routing", "pipeline.routing", "routing-namespaces", "delete-index-pattern", "disable-delete-protection"),
		[]m.Option{
			m.Needless("pipe-allow-disk", "Aggregations may always use the disk"),
			m.Copied("relate.namespace", ofRelation, "from", m.AsText),
			m.Copied("relate.src-field", ofRelation, "foreign_field", m.AsText),
			m.Copied("relate.with-namespace", ofRelation, "namespace", m.AsText),
			m.Copied("relate.match-field", ofRelation, "local_field", m.AsText),
			m.Copied("relate.max-depth", ofRelation, "max_depth", m.AsLimit),
			m.Converted("relate.keep-src", "Whether the input's `namespaces` has the source"),
			m.Needless("relate.match-field-type", "A value is looked for as text, as a number and as an ObjectId"),
			m.Needless("relate.dot-notation", "A dotted name is always a path"),
			m.Needless("relate-buffer", backlog),
			m.Needless("relate-threads", backlog),
			m.Lost("mapper-plugin-path", "Do the plugin's work in steps or a script, or port it to a processor plugin, which `director plugin new` starts"),
			m.Needless("post-processors", "A processor plugin gets whole batches"),
		})
}

const ofRelation m.Owner = "In the input's `relate`, "

func searchOptions() []m.Option {
	const (
		retried = "director retries for as long as an outage lasts, and a rejected document becomes a dead letter"
		aws     = "The target's `aws`"
	)
	return slices.Concat([]m.Option{
		m.Converted("elasticsearch-urls", "The target's `urls`").Or("MONSTACHE_ES_URLS"),
		m.Copied("elasticsearch-user", m.OfTarget, "username", m.AsText).Or("MONSTACHE_ES_USER"),
		m.Copied("elasticsearch-password", m.OfTarget, "password", m.AsSecret("search-password")).Or("MONSTACHE_ES_PASS"),
		m.Copied("elasticsearch-api-key", m.OfTarget, "api_key", m.AsSecret("search-api-key")).Or("MONSTACHE_ES_API_KEY"),
		m.Copied("elasticsearch-pem-file", m.OfTarget, "tls.ca_name", m.AsText).Or("MONSTACHE_ES_PEM"),
		m.Copied("elasticsearch-validate-pem-file", m.OfTarget, "tls.verify", unless(true)).Or("MONSTACHE_ES_VALIDATE_PEM"),
		m.Copied("elasticsearch-pki-auth.cert-file", m.OfTarget, "tls.cert_name", m.AsText).Or("MONSTACHE_ES_PKI_CERT"),
		m.Copied("elasticsearch-pki-auth.key-file", m.OfTarget, "tls.key_name", m.AsText).Or("MONSTACHE_ES_PKI_KEY"),
		m.Converted("aws-connect.strategy", aws),
		m.Converted("aws-connect.region", aws).Or("MONSTACHE_AWS_REGION"),
		m.Converted("aws-connect.access-key", aws).Or("MONSTACHE_AWS_ACCESS_KEY"),
		m.Converted("aws-connect.secret-key", aws).Or("MONSTACHE_AWS_SECRET_KEY"),
		m.Converted("aws-connect.profile", aws),
		m.Converted("aws-connect.credentials-file", aws),
		m.Copied("elasticsearch-max-conns", m.OfTarget, "concurrency", m.AsLimit),
		m.Copied("elasticsearch-max-docs", m.OfTarget, "batch_size", m.AsLimit),
		m.Copied("elasticsearch-max-bytes", m.OfTarget, "max_bytes", m.AsLimit),
		m.Copied("elasticsearch-client-timeout", m.OfTarget, "timeout", m.AsLimit),
		m.Copied("gzip", m.OfTarget, "compress", unless(false)),
		m.Needless("elasticsearch-max-seconds", "A write is sent as soon as the one before it is done"),
		m.Needless("elasticsearch-version", "The requests are the same for every version from 7"),
		m.Needless("enable-easy-json", "BSON always becomes JSON in one pass"),
	},
		m.Each(m.Needless, "Credentials are read again by themselves", "aws-connect.watch-credentials", "aws-connect.credentials-watch-dir", "aws-connect.force-expire"),
		m.Each(m.Needless, retried, "elasticsearch-retry", "elasticsearch-healthcheck-timeout", "elasticsearch-healthcheck-timeout-startup", "fail-fast"),
	)
}

func writingOptions() []m.Option {
	const (
		dropStep = "A `drop` step for drops"
		patches  = "A target with `patches: true`"
	)
	return slices.Concat(
		m.Each(m.Converted, "A route, and a target with that `index`", "mapping.namespace", "mapping.index"),
		[]m.Option{
			m.Needless("mapping.pipeline", "Monstache 6.7.17 ignores it. If yours does not, set the target's `ingest_pipeline`"),
			m.Needless("mapping.type", "Elasticsearch has had no types since version 7"),
			m.Converted("index-as-update", "The target's `mode: merge`"),
			m.Converted("delete-strategy", "2 is the target's `deletes: ignore`. The others need no setting"),
			m.Converted("dropped-collections", "The target's `drops`"),
			m.Converted("dropped-databases", "MongoDB reports a dropped database as its collections, so `dropped-collections` decides"),
			m.Converted("namespace-drop-regex", dropStep).Or("MONSTACHE_NS_DROP_REGEX"),
			m.Converted("namespace-drop-exclude-regex", dropStep).Or("MONSTACHE_NS_DROP_EXCLUDE_REGEX"),
			m.Needless("prune-invalid-json", "A value that JSON lacks always becomes null"),
			m.Converted("enable-patches", patches),
			m.Converted("patch-namespaces", patches).Or("MONSTACHE_PATCH_NS"),
			m.Converted("merge-patch-attribute", "The target's `patches_field`"),
			m.Converted("time-machine-namespaces", "A route to a target with `mode: history`").Or("MONSTACHE_TIME_MACHINE_NS"),
			m.Converted("time-machine-direct-reads", "That route's `if`"),
		},
		m.Each(m.Converted, "That target's `index`", "time-machine-index-prefix", "time-machine-index-suffix"),
		m.Each(m.Converted, "`set` steps, and the input's `cluster_time`", "index-oplog-time", "oplog-ts-field-name", "oplog-date-field-name", "oplog-date-field-format"),
	)
}

func processOptions() []m.Option {
	const file = "Under `director`, `log.file`: one file for all levels"
	return slices.Concat(
		[]m.Option{
			m.Converted("enable-http-server", "Under `director`, `listen`"),
			m.Converted("http-server-addr", "Under `director`, `listen`").Or("MONSTACHE_HTTP_ADDR"),
			m.Copied("pprof", m.OfDirector, "pprof", unless(false)),
			m.Converted("graylog-addr", "Under `director`, `log.gelf`").Or("MONSTACHE_GRAYLOG_ADDR"),
			m.Converted("logs.info", file).Or(logFolder),
		},
		m.Each(m.Converted, file, "logs.warn", "logs.error", "logs.trace", "logs.stats"),
		[]m.Option{
			m.Copied("log-rotate.max-size", m.OfDirector, "log.max_size", inUnit("MiB")).Or("MONSTACHE_LOG_MAX_SIZE"),
			m.Copied("log-rotate.max-age", m.OfDirector, "log.max_age", inUnit("d")).Or("MONSTACHE_LOG_MAX_AGE"),
			m.Copied("log-rotate.max-backups", m.OfDirector, "log.max_files", m.AsLimit).Or("MONSTACHE_LOG_MAX_BACKUPS"),
			m.Copied("log-rotate.compress", m.OfDirector, "log.compress", unless(false)),
			m.Needless("log-rotate.localtime", "Old log files are named in UTC"),
		},
		m.Each(m.Converted, "Under `director`, `log.level: debug`", "verbose", "debug"),
		m.Each(m.Converted, "Under `director`, `log.stats_interval`", "stats", "stats-duration"),
		m.Each(m.Converted, "A `stats` input, routed to an index", "index-stats", "stats-index-format"),
		[]m.Option{
			m.Needless("exit-after-direct-reads", "It is a flag here: `director run --once`"),
			m.Needless("print-config", "It is a command here: `director config`"),
		},
		m.Each(m.Converted, "Import takes it among [Monstache's flags](#variables-templates-and-flags)", "tpl", "env-delimiter"),
	)
}

func inUnit(unit string) m.Form {
	return func(s *m.Setting) *m.Node {
		if m.AsLimit(s) == nil {
			return nil
		}
		return m.String(s.Written() + unit).From(s)
	}
}
