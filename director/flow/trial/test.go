// Package trial takes given records through the routes of a config, with no target and an empty state. [RunTest] serves
// director test, and [Play] the console's playground.
package trial

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// RunTest runs one of a config's tests, and says how the outcome differs from what it expects.
func RunTest(ctx context.Context, cfg *config.Config, test config.Test) (differences []string, err error) {
	in := cfg.Inputs[slices.IndexFunc(cfg.Inputs, func(in *config.Input) bool { return in.Name == test.Input })]
	records := make([]record.Record, len(test.Records))
	for i, r := range test.Records {
		records[i] = testRecord(in, r, i+1)
	}
	outcomes, err := simulate(ctx, in, records, test.Joined)
	for _, target := range slices.Sorted(maps.Keys(test.Expect)) {
		want, got := test.Expect[target], outcomes[target]
		for i := range max(len(want), len(got)) {
			var lines []string
			switch {
			case i >= len(got):
				lines = []string{"is missing"}
			case i >= len(want):
				lines = []string{"is one too many: " + got[i].String()}
			default:
				lines = got[i].differences(want[i])
			}
			for _, line := range lines {
				differences = append(differences, fmt.Sprintf("target %s, record %d: %s", target, i+1, line))
			}
		}
	}
	return differences, err
}

func testRecord(in *config.Input, given config.TestRecord, number int) record.Record {
	r := record.Record{Namespace: given.Namespace, Version: int64(number), Meta: given.Meta}
	if in.Traits.Changes {
		r.Op = record.Insert
	}
	_ = r.Op.UnmarshalText([]byte(given.Op)) // unset leaves the default
	if r.Namespace == "" {
		if r.Namespace = in.Name; len(in.Traits.Namespaces) == 1 {
			r.Namespace = in.Traits.Namespaces[0]
		}
	}
	if at, err := time.Parse(time.RFC3339, given.Time); err == nil {
		r.Time = at.UnixMilli()
	}
	if r.Op.HasBody() {
		r.Body = []byte(cmp.Or(string(given.Body), "{}"))
	}
	key := gjson.Parse(cmp.Or(string(given.Key), gjson.GetBytes(given.Body, "_id").Raw, strconv.Itoa(number)))
	switch n, err := strconv.ParseInt(key.Raw, 10, 64); {
	case r.Op == record.Drop:
	case err == nil:
		r.Key = binary.LittleEndian.AppendUint64([]byte{byte(rawbson.Int64)}, uint64(n))
	default:
		r.Key = record.StringKey(key.String())
	}
	return r
}

func (o outcome) String() string {
	if o.reason != "" {
		return "a dead letter: " + o.reason
	}
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", o.Op, o.Container, o.ID)), " ") + strings.TrimRight(" "+string(o.Body), " ")
}

func (o outcome) differences(want config.Expected) (lines []string) {
	switch {
	case want.Error != "" && strings.Contains(o.reason, want.Error):
		return nil
	case want.Error != "":
		return []string{fmt.Sprintf("want a dead letter with %q, got %s", want.Error, o)}
	case o.reason != "":
		return []string{"got " + o.String()}
	}
	compare := func(part string, want *string, got string) {
		if want != nil && *want != got {
			lines = append(lines, fmt.Sprintf("%s: want %q, got %q", part, *want, got))
		}
	}
	if want.Op != "" {
		compare("op", &want.Op, o.Op.String())
	}
	compare("container", want.Container, o.Container)
	compare("id", want.ID, string(o.ID))
	compare("routing", want.Routing, string(o.Routing))
	if want.Body != nil {
		lines = appendDifferences(lines, "body", gjson.ParseBytes(want.Body), gjson.ParseBytes(o.Body))
	}
	return lines
}

// appendDifferences adds a line for each path at which two values differ.
func appendDifferences(lines []string, path string, want, got gjson.Result) []string {
	switch {
	case want.IsObject() && got.IsObject():
		wanted, found := want.Map(), got.Map()
		for _, name := range sorted.Union(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(found))) {
			lines = appendDifferences(lines, path+"."+name, wanted[name], found[name])
		}
		return lines
	case want.IsArray() && got.IsArray() && len(want.Array()) == len(got.Array()):
		found := got.Array()
		for i, item := range want.Array() {
			lines = appendDifferences(lines, fmt.Sprintf("%s[%d]", path, i), item, found[i])
		}
		return lines
	case want.Exists() == got.Exists() && want.Type == got.Type && want.Type != gjson.JSON && want.Str == got.Str && want.Num == got.Num && want.Int() == got.Int():
		return lines
	}
	return append(lines, fmt.Sprintf("%s: want %s, got %s", path, spell(want), spell(got)))
}

func spell(value gjson.Result) string {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(value.Raw)) != nil {
		return "nothing"
	}
	return compact.String()
}
