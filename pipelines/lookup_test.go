package pipelines_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/plugins/record"
)

// shop is the source of the tests' lookups.
type shop struct{}

func (shop) Find(j *join.Join, value record.Key) (found []document.Value, ready bool, err error) {
	collection := map[string]string{
		"shop.brands": `[{"_id":7,"name":"Acme","maker":1},{"_id":8,"name":"Bolt","maker":2},{"_id":"0123456789abcdef01234567","name":"Hex"}]`,
		"shop.makers": `[{"_id":1,"city":"Oslo"}]`,
		"shop.notes":  `[{"_id":1,"on":[{"id":7},{"id":8}]},{"_id":2,"on":{"id":7}}]`,
	}[j.Namespace]
	if j.Namespace == "shop.broken" {
		return nil, true, errors.New("refused")
	}
	for _, d := range document.FromJSON(collection).Members {
		join.Values(d, j.Field, func(v document.Value) {
			if held, _ := v.AppendTyped(nil); bytes.Equal(join.AppendSpelling(nil, held), join.AppendSpelling(nil, value)) {
				found = append(found, d)
			}
		})
	}
	return found, j.Namespace != "shop.slow", nil
}

func (shop) Query(string, []byte) ([]document.Value, error) {
	return nil, errors.New("the shop answers only lookups")
}

func TestLookup(t *testing.T) {
	const brand = `lookup: {from: shop.brands, local_field: b, as: brand, fields: [name]}`
	const notes = `lookup: {from: shop.notes, local_field: b, foreign_field: on.id, as: notes, fields: [_id]`
	checkSteps(t, []stepCase{
		{brand, `{"b":7.0}`, `..."brand":{"name":"Acme"}}`},
		{brand, `{"b":"7"}`, `{"b":"7"}`},
		{brand, `{"b":9,"brand":"stale"}`, `{"b":9}`},
		{brand, `{"b":null}`, `{"b":null}`},
		{brand, `{"b":[8,9,null,7]}`, `{"b":[8,9,null,7],"brand":[{"name":"Bolt"},{"name":"Acme"}]}`},
		{brand, `{"b":[]}`, `{"b":[],"brand":[]}`},
		{notes + `}`, `{"b":7}`, `{"b":7,"notes":{"_id":1}}`},
		{notes + `, many: true}`, `{"b":7}`, `{"b":7,"notes":[{"_id":1},{"_id":2}]}`},
		{notes + `, many: true}`, `{}`, `{"notes":[]}`},
		{`lookup: {from: shop.makers, local_field: m, as: m}`, `{"m":1}`, `{"m":{"_id":1,"city":"Oslo"}}`},
		{`lookup: {from: shop.brands, local_field: lines.b, as: all, fields: [_id]}`, `{"lines":[{"b":8},{"b":7}]}`, `..."all":[{"_id":8},{"_id":7}]}`},
		{
			`lookup: {from: shop.brands, local_field: o.lines.b, as: o.lines.b, fields: [maker]}, lookup: {from: shop.makers, local_field: o.lines.b.maker, as: o.lines.b.made.by, fields: [city]}`,
			`{"o":{"lines":[{"b":7},3,{"b":[8,7]},{"b":9}]}}`,
			`{"o":{"lines":[{"b":{"maker":1,"made":{"by":{"city":"Oslo"}}}},3,{"b":[{"maker":2},{"maker":1,"made":{"by":{"city":"Oslo"}}}]},{}]}}`,
		},
		{`foreach: {field: l, processor: {lookup: {from: shop.makers, local_field: _ingest._value.m, as: _ingest._value.m, fields: [city]}}}`, `{"l":[{"m":1}]}`, `{"l":[{"m":{"city":"Oslo"}}]}`},
		{`lookup: {from: shop.slow, local_field: b, as: c, ignore_failure: true}`, `{"b":7}`, `excluded`},
		{`lookup: {from: shop.broken, local_field: l.b, as: l.c}`, `{"l":[{"b":7}]}`, `...(lookup): refused`},
	})
	typed := outcome(chainOf(t, brand), update(t, record.BSON, `{"b":[{"$oid":"0123456789abcdef01234567"},{"$numberDecimal":"7.00"}]}`))
	if !strings.HasSuffix(typed, `"brand":[{"name":"Hex"},{"name":"Acme"}]}`) {
		t.Errorf("an ObjectId and a decimal joined %s", typed)
	}
}

func TestLookupProblems(t *testing.T) {
	for settings, want := range map[string]string{
		`from: brands, local_field: b, as: c`:                         "is not one collection",
		`from: "shop.*", local_field: b, as: c`:                       "is not one collection",
		`from: shop.brands, local_field: b, as: $doc`:                 "cannot replace the whole record",
		`from: shop.brands, local_field: b, as: c, foreign_field: $x`: "not a field of the joined documents",
	} {
		if _, problems := compile(t, example("lookup: {"+settings+"}")); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: want %q, got %v", settings, want, problems)
		}
	}
}
