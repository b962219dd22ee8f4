package pipelines_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
)

const (
	webECS = `{"@timestamp":"2026-01-02T03:04:05.000Z","message":"hi","tags":["t"],"event":{"category":["web"],"outcome":"failure","duration":2000000},
		"source":{"ip":"10.0.0.7","port":5000},"http":{"request":{"method":"POST"},"response":{"status_code":403}},"url":{"path":"/a"},
		"host":{"name":"h"},"log":{"level":"WARN"},"own":{"x":1.5}}`
	dnsECS = `{"@timestamp":"2026-01-02T03:04:05.000Z","event":{"category":["network"]},"source":{"ip":"::1"},
		"dns":{"type":"answer","question":{"name":"example.com"},"answers":[{"ttl":1,"data":"10.0.0.1"}]},
		"network":{"iana_number":"17","direction":"outbound"}}`
	processECS = `{"@timestamp":"2026-01-02T03:04:05.000Z","event":{"category":["process"],"type":["start"]},"host":{"id":"h"},
		"process":{"pid":9,"name":"sh","executable":"/bin/sh","parent":{"pid":1}}}`
	stamp = `"metadata":{"version":"1.8.0","product":{"name":"director"}}`
)

func convert(t *testing.T, name string, op record.Op, format record.Format, input string) string {
	rec := update(t, format, input)
	rec.Op = op
	return outcome(libraryOf(t, "[]").Chain(nil, name), rec)
}

func decoded(t *testing.T, text string) (document map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return document
}

func TestFieldFormats(t *testing.T) {
	for _, c := range []struct {
		name        string
		op          record.Op
		input, want string
	}{
		{"ecs", record.Append, `{"a":1}`, `{"a":1,"@timestamp":"2026-01-31T12:00:00.000Z","ecs":{"version":"8.17.0"}}`},
		{"ecs", record.Append, `{"@timestamp":5,"ecs.version":"1.0","rt":7}`, `{"@timestamp":5,"ecs.version":"1.0","rt":7}`},
		{"ecs", record.Append, `{"rt":"fast","src":"a"}`, `{"rt":"fast","src":"a","@timestamp":"2026-01-31T12:00:00.000Z","ecs":{"version":"8.17.0"}}`},
		{"ecs", record.Append, `{"rt":"1000","src":"::1","spt":"80","dpt":"web","msg":"a","message":"b"}`,
			`{"@timestamp":"1970-01-01T00:00:01.000Z","source":{"ip":"::1","port":80},"dpt":"web","msg":"a","message":"b","ecs":{"version":"8.17.0"}}`},
		{"ecs", record.Append, `{"_time":1.5,"user":"ada"}`, `{"@timestamp":"1970-01-01T00:00:01.500Z","user":{"name":"ada"},"ecs":{"version":"8.17.0"}}`},
		{"ecs", record.Append, `{"class_uid":3002,"time":1000,"user":{"uid":"7","name":"ada"},"status_id":99,"unmapped":{"a":1,"status_id":2}}`,
			`{"class_uid":3002,"@timestamp":"1970-01-01T00:00:01.000Z","user":{"id":"7","name":"ada"},"status_id":99,"a":1,
			"unmapped":{"status_id":2},"event":{"category":["authentication"]},"ecs":{"version":"8.17.0"}}`},

		{"ocsf", record.Append, `{"a":1,"message":{"b":2},"host":{"mac":"m"}}`,
			`{"class_uid":0,"category_uid":0,"activity_id":0,"type_uid":0,"severity_id":0,"time":1769860800000,` + stamp + `,
			"unmapped":{"a":1,"message":{"b":2},"host":{"mac":"m"}}}`},
		{"ocsf", record.Append, `{"event.category":"authentication","event.action":"peek","event.duration":1500000,"user.name":"ada"}`,
			`{"class_uid":0,"category_uid":0,"activity_id":99,"activity_name":"peek","type_uid":99,"severity_id":0,"time":1769860800000,"duration":1,` +
				stamp + `,"unmapped":{"event.category":"authentication","event.duration":1500000,"user.name":"ada"}}`},
		{"ocsf", record.Append, `{"class_uid":4001,"activity_id":6,"time":5,"own":1}`,
			`{"class_uid":4001,"category_uid":4,"activity_id":6,"type_uid":400106,"severity_id":0,"time":5,"own":1,` + stamp + `}`},
		{"ocsf", record.Update, `{"total":5}`,
			`{"class_uid":6005,"category_uid":6,"activity_id":2,"type_uid":600502,"severity_id":0,"time":1769860800000,` + stamp + `,
			"actor":{"app_name":"director"},"src_endpoint":{"name":"in"},"database":{"name":"shop","type_id":6},"table":{"name":"orders"},"unmapped":{"total":5}}`},
		{"ocsf", record.Append, webECS,
			`{"class_uid":4002,"category_uid":4,"activity_id":6,"type_uid":400206,"severity_id":3,"time":1767323045000,"message":"hi","status_id":2,
			"duration":2,"src_endpoint":{"ip":"10.0.0.7","port":5000},"http_request":{"http_method":"POST","url":{"path":"/a"}},"http_response":{"code":403},
			"device":{"name":"h","type_id":0},"metadata":{"version":"1.8.0","product":{"name":"director"},"labels":["t"],"log_level":"WARN","profiles":["host"]},
			"unmapped":{"event":{"category":["web"]},"own":{"x":1.5}}}`},
		{"ocsf", record.Append, dnsECS,
			`{"class_uid":4003,"category_uid":4,"activity_id":2,"type_uid":400302,"severity_id":0,"time":1767323045000,` + stamp + `,
			"src_endpoint":{"ip":"::1"},"query":{"hostname":"example.com"},"answers":[{"ttl":1,"rdata":"10.0.0.1"}],
			"connection_info":{"protocol_num":17,"direction_id":2},"unmapped":{"event":{"category":["network"]},"dns":{"type":"answer"}}}`},
		{"ocsf", record.Append, processECS,
			`{"class_uid":1007,"category_uid":1,"activity_id":1,"type_uid":100701,"severity_id":0,"time":1767323045000,
			"metadata":{"version":"1.8.0","product":{"name":"director"},"profiles":["host"]},"device":{"uid":"h","type_id":0},"actor":{"process":{"pid":1}},
			"process":{"pid":9,"name":"sh","file":{"name":"sh","path":"/bin/sh","type_id":0},"parent_process":{"pid":1}},
			"unmapped":{"event":{"category":["process"],"type":["start"]}}}`},
	} {
		for _, format := range formats() {
			if got := convert(t, c.name, c.op, format, c.input); !reflect.DeepEqual(decoded(t, got), decoded(t, c.want)) {
				t.Errorf("%s of %s in format %d\n got %s\nwant %s", c.name, c.input, format, got, c.want)
			}
		}
	}
}

func TestOCSFGivesBackEveryECSField(t *testing.T) {
	for _, input := range []string{webECS, dnsECS, processECS} {
		back := convert(t, "ecs", record.Append, record.BSON, convert(t, "ocsf", record.Append, record.BSON, input))
		if !includes(decoded(t, back), decoded(t, input)) {
			t.Errorf("%s\ncame back as %s", input, back)
		}
	}
}

func includes(whole, part any) bool {
	members, isObject := part.(map[string]any)
	if !isObject {
		return reflect.DeepEqual(whole, part)
	}
	object, _ := whole.(map[string]any)
	for name, member := range members {
		if !includes(object[name], member) {
			return false
		}
	}
	return true
}

func TestFieldFormatRunsLastAndPassesDeletes(t *testing.T) {
	chain := libraryOf(t, example(`set: {field: ecs, value: 1}`)).Chain([]string{"example"}, "ecs")
	if got := outcome(chain, update(t, record.JSON, `{}`)); !matches(got, `...field_format ecs: cannot set "ecs.version"`) {
		t.Errorf("update: %s", got)
	}
	if got := outcome(chain, deletion(t)); got != "null" {
		t.Errorf("delete: %s", got)
	}
}
