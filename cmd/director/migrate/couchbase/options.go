package couchbase

import (
	"regexp"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

func options() m.Options {
	const (
		noMetadata = "Positions are kept in `director.state`, and nothing is written to Couchbase"
		noTypes    = "Elasticsearch has had no types since version 7"
	)
	clientCertificate := func(owner m.Owner) []m.Option {
		here := string(owner) + "`tls.cert_name` and `tls.key_name`, once the store is [made PEM](#certificates)"
		return []m.Option{
			m.Converted("clientCertificate.use", here),
			m.Converted("clientCertificate.path", here),
			m.Needless("clientCertificate.pathToPassword", "The command that makes PEM asks for it"),
		}
	}
	rule := []m.Option{
		m.Converted("index", "The target's `index`"),
		m.Converted("pipeline", "The target's `ingest_pipeline`"),
		m.Converted("ignore", "A route that drops its records"),
		m.Converted("ignoreDeletes", "The target's `deletes: ignore` and `drops: ignore`"),
		m.Converted("matchOnQualifiedKey", "`$collection + \".\" + $key` in place of `$key`"),
		m.Needless("typeName", noTypes),
	}
	return m.Options{
		{Title: "Group, logs and trust store", Options: []m.Option{
			m.Converted("group.name", "The input's `name`"),
			m.Copied("group.static.memberNumber", m.OfInput, "group.member_number", unlessOne),
			m.Copied("group.static.totalMembers", m.OfInput, "group.total_members", unlessOne),
			m.Converted("metrics.httpPort", "Under `director`, `listen`"),
			m.Copied("metrics.logInterval", m.OfDirector, "log.stats_interval", asInterval),
			m.Needless("logging.logDocumentLifecycle", "`director tap` shows the records as they pass"),
			m.Needless("logging.redactionLevel", "director does not tag its log for Couchbase's redaction tool"),
			m.Converted("truststore.path", "`tls.ca_name`, once the store is [made PEM](#certificates)"),
			m.Needless("truststore.pathToPassword", "The command that makes PEM asks for it"),
		}},
		{Title: "`[couchbase]`", Prefix: "couchbase", Options: append([]m.Option{
			m.Converted("hosts", "The input's `hosts` and `management_port`"),
			m.Converted("network", "`auto` needs no setting, and any other network is reported"),
			m.Converted("bucket", "The input's `bucket`"),
			m.Needless("metadataBucket", noMetadata),
			m.Needless("metadataCollection", noMetadata),
			m.Converted("username", "The input's `username`"),
			m.Converted("pathToPassword", "The input's `password`, as a secret"),
			m.Converted("secureConnection", "The input's `tls.status`"),
			m.Converted("pathToCaCertificate", "The input's `tls.ca_name`"),
			m.Converted("hostnameVerification", "Always on; `false` is reported"),
			m.Converted("scope", "The input's `collections`"),
			m.Converted("collections", "The input's `collections`"),
			m.Converted("defaultCheckpoint", "The input's `start_at`"),
			m.Copied("dcp.compression", m.OfInput, "compression", m.AsBool),
			m.Copied("dcp.flowControlBuffer", m.OfInput, "flow_control_buffer", asSize),
			m.Copied("dcp.persistencePollingInterval", m.OfInput, "persistence_polling_interval", asDuration),
			m.Needless("dcp.connectTimeout", "director tries to connect for as long as it takes"),
			m.Needless("env", "These tune the Java client, which director does not use"),
		}, clientCertificate(m.OfInput)...)},
		{Title: "`[elasticsearch]`", Prefix: "elasticsearch", Options: append([]m.Option{
			m.Converted("hosts", "The target's `urls`"),
			m.Converted("secureConnection", "The target's `urls`"),
			m.Converted("username", "The target's `username`"),
			m.Converted("pathToPassword", "The target's `password`, as a secret"),
			m.Converted("pathToCaCertificate", "The target's `tls.ca_name`"),
			m.Converted("elasticCloud.enabled", "The target's `api_key`, in place of the password"),
			m.Converted("aws.region", "The target's `aws.region`, with `aws.credentials: chain`"),
			m.Copied("bulkRequestLimits.bytes", m.OfTarget, "max_bytes", asSize),
			m.Copied("bulkRequestLimits.actions", m.OfTarget, "batch_size", m.AsLimit),
			m.Copied("bulkRequestLimits.timeout", m.OfTarget, "timeout", asDuration),
			m.Copied("bulkRequestLimits.concurrentRequests", m.OfTarget, "concurrency", m.AsLimit),
			m.Converted("docStructure.metadataFieldName", "A pipeline of the input"),
			m.Converted("docStructure.documentContentAtTopLevel", "A pipeline of the input"),
			m.Copied("docStructure.wrapCounters", m.OfInput, "wrap_counters", m.AsBool),
			m.Copied("rejectionLog.index", m.OfTarget, "rejection_index", m.AsText),
			m.Needless("rejectionLog.typeName", noTypes),
		}, clientCertificate(m.OfTarget)...)},
		{Title: "`[[elasticsearch.type]]`", Prefix: "elasticsearch.type", Options: append([]m.Option{
			m.Converted("prefix", "A route with `if: $key startsWith` and `final: true`"),
			m.Converted("regex", "A route with `if: $key matches` and `final: true`. A group named `index` goes to `$meta.index` by `grok`"),
			m.Converted("routing", "The target's `routing`"),
		}, rule...)},
		{Title: "`[elasticsearch.typeDefaults]`", Prefix: "elasticsearch.typeDefaults", Options: rule},
	}
}

func unlessOne(s *m.Setting) *m.Node {
	if s.Written() == "1" {
		return nil
	}
	return m.AsInt(s)
}

var size = regexp.MustCompile(`^(\d+)\s*([KMGT])I?B?$`)

// asSize says that the connector's units are binary.
func asSize(s *m.Setting) *m.Node {
	if s == nil {
		return nil
	}
	return m.String(size.ReplaceAllString(strings.ToUpper(strings.TrimSpace(s.Text())), "${1}${2}iB")).From(s)
}

func asDuration(s *m.Setting) *m.Node {
	if s == nil {
		return nil
	}
	return m.String(strings.NewReplacer(" ", "", "nanos", "ns", "micros", "us").Replace(strings.ToLower(s.Text()))).From(s)
}

// asInterval leaves out a duration of zero, which means never.
func asInterval(s *m.Setting) *m.Node {
	if !strings.ContainsAny(s.Text(), "123456789") {
		return nil
	}
	return asDuration(s)
}
