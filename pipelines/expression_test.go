package pipelines_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

const order = `{"status":"paid","total":12.5,"n":7,"big":9007199254740993,"gift":false,"none":null,"type":"t","count":2,` +
	`"date":"2026-01-30T23:30:00.000Z","first":"Åse","customer":{"name":"Ada","len":3},"a.b":1,"odd-name":2,"tags":["x","y"],` +
	`"lines":[{"sku":"a","qty":2},{"sku":"b","qty":1}]}`

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		// What is missing is nil, at any depth.
		`nothing`:                           `null`,
		`nothing.at.all == nil`:             `true`,
		`status.inner[3].x`:                 `null`,
		`lines[9].sku ?? none ?? "default"`: `"default"`,
		`len(nothing)`:                      `0`,
		`upper(nothing)`:                    `null`,
		`nothing.Year()`:                    `null`,
		`[nothing < 1, nothing >= 1, 1 > none, none <= nothing]`:         `[false,false,false,false]`,
		`["x" in nothing, nothing contains "x", nothing matches "x"]`:    `[false,false,false]`,
		`[!nothing, nothing || true, any(nothing, # > 1), nothing != 1]`: `[true,true,false,true]`,
		// Fields may be named like functions.
		`[type, count + 1, first, customer.len, date != nil]`:                 `["t",3,"Åse",3,true]`,
		`[type(type), count(lines, .qty > 1), first(tags), date(date).Day()]`: `["string",1,"x",30]`,

		`[a.b, $doc["a.b"], $doc["odd-name"], tags[-1], customer?.name]`: `[1,1,2,"y","Ada"]`,
		`[$op, $key, $typed_key, $namespace, $database, $collection, $input, $meta.shard, $time, $before, $changed]`: `["update","7",` +
			`"string:7","shop.orders","shop","orders","in","a","2026-01-31T12:00:00.000Z",null,[]]`,
		`[n + 1, n - 8, n * 2, n / 2, n % 4, 2 ** 3, -n, total * 2, big + 1]`: `[8,-1,14,3.5,3,8.0,-7,25.0,9007199254740994]`,
		`[n == 7.0, big == 9007199254740992.0, n == "7", tags == ["x", "y"]]`: `[true,false,false,true]`,
		`customer == {len: 3, name: "Ada"}`:                                   `true`,
		`[n in 1..9, "name" in customer, status not in ["draft"]]`:            `[true,true,true]`,
		`[first[0:2], tags[1:], len(first), status startsWith "p"]`:           `["Ås",["y"],3,true]`,
		`[date < $time, $time > date("2026-01-31"), ($time - date).Hours()]`:  `[true,true,12.5]`,
		`date + duration("1h")`:                                                                        `"2026-01-31T00:30:00.000Z"`,
		`date.In(timezone("Asia/Tokyo")).Format("Jan 2")`:                                              `"Jan 31"`,
		`let double = n * 2; gift ? 0 : double + 1`:                                                    `15`,
		`map(filter(lines, .qty > 1), ({id: .sku, at: #index}))`:                                       `[{"id":"a","at":0}]`,
		`map(lines, let l = #; map(tags, l.sku + #))`:                                                  `[["ax","ay"],["bx","by"]]`,
		`[sum(lines, .qty), reduce(tags, #acc + #, ">")]`:                                              `[3,">xy"]`,
		`[sortBy(lines, .qty)[0].sku, find(lines, .qty < 9).sku]`:                                      `["b","a"]`,
		`[all(lines, .qty > 0), none(tags, # == "x"), one(tags, # == "x"), findLastIndex(tags, true)]`: `[true,false,true,1]`,
		`keys(groupBy(lines, .qty))`:                                                                   `["2","1"]`,
		`[join(split("a,b", ","), "+"), max(n, 9), string(total), toJSON(customer)]`:                   `["a+b",9,"12.5","{\"name\":\"Ada\",\"len\":3}"]`,

		`[status matches "^p.+d$", status matches type + "$", none ?: 1]`: `[true,false,1]`,
		`[duration("1s") * 2, duration("1s") - duration("1ms")]`:          `[2000000000,999000000]`,
		`status matches "(" + type`:                                       `...is not a regular expression`,
		`nothing + 1`:                                                     `...an operand of + is missing or null; give it a default`,
		`status + 1`:                                                      `...+ does not apply to text and a number`,
		`status < 1`:                                                      `...< does not apply to text and a number`,
		`big * big`:                                                       `...overflows 64 bits`,
		`n % 0`:                                                           `...the right of % is zero`,
		`int(status)`:                                                     `...int cannot take what it was given (text)`,
		`n && true`:                                                       `...a number stands where true or false is needed`,
		`map(n, # +1)`:                                                    `...map needs an array`,
	} {
		if !strings.HasPrefix(want, "...") {
			want = `{"result":` + want + `}`
		}
		checkSteps(t, []stepCase{{`set: {field: result, expr: ` + strconv.Quote(source) + `}, keep: {field: result}`, order, want}})
	}
}

func TestBSONTypesReadAsTheirJSONForm(t *testing.T) {
	rec := update(t, record.BSON, `{"id":{"$oid":"0123456789abcdef01234567"},"at":{"$date":"2026-01-02T03:04:05Z"},"price":{"$numberDecimal":"1.50"}}`)
	condition, problems := libraryOf(t, "[]").Condition(`id == "0123456789abcdef01234567" && at startsWith "2026-01-02T" && price == 1.5`)
	if verdict, err := condition.Test(begin(rec)); verdict != pipelines.Passed || err != nil || problems != nil {
		t.Errorf("got %v, %v, %v", verdict, err, problems)
	}
}

func TestFaultsHaveTheirColumn(t *testing.T) {
	for _, c := range []struct{ before, from, message string }{
		{`status `, `= "paid"`, `write ==`},
		{`"é" == "é" && `, `$colection == "a"`, `did you mean "$collection"?`},
		{`total >`, ``, `ends too early`},
		{`a && `, `lowr(b) == "c"`, `did you mean "lower"?`},
		{`a matches `, `"(?=x)"`, `no lookaround`},
		{`$time > `, `date("soon")`, `is not a date`},
		{`a || `, `"text"`, `is not true or false`},
		{`1 < `, `len(a, b)`, `cannot take 2 arguments`},
		{``, `ctx.status == "a"`, `write status`},
		{``, ` `, `is empty`},
	} {
		_, problems := libraryOf(t, "[]").Condition(c.before + c.from)
		if len(problems) != 1 || problems[0].Offset != len([]rune(c.before)) || !strings.Contains(problems[0].Message, c.message) {
			t.Errorf("%s%s: got %#v", c.before, c.from, problems)
		}
	}
}

func TestConditionsHaveThreeValues(t *testing.T) {
	const passed, skipped, excluded = pipelines.Passed, pipelines.Skipped, pipelines.Excluded
	library := libraryOf(t, example(`set: {field: $meta.tier, copy_from: status}`))
	for _, c := range []struct {
		source             string
		onUpdate, onDelete pipelines.Verdict
	}{
		{`status == "paid"`, passed, passed},
		{`status == "draft"`, excluded, passed},
		{`!(status == "paid")`, excluded, passed},
		{`$collection == "users"`, skipped, skipped},
		{`$op != "delete"`, passed, skipped},
		{`status == "paid" && $collection == "users"`, skipped, skipped},
		{`status == "draft" && $collection == "orders"`, excluded, passed},
		{`status == "draft" || $collection == "users"`, excluded, passed},
		{`not (status == "draft" or $collection == "orders")`, skipped, skipped},
		{`$meta.shard == "b"`, skipped, skipped},
		{`$meta.tier == "gold"`, excluded, passed},
		{`now() < $time`, excluded, passed},
	} {
		condition, _ := library.Condition(c.source)
		onUpdate, updateErr := condition.Test(begin(update(t, record.JSON, order)))
		onDelete, deleteErr := condition.Test(begin(deletion(t)))
		if err := errors.Join(updateErr, deleteErr); onUpdate != c.onUpdate || onDelete != c.onDelete || err != nil {
			t.Errorf("%s: update %v, delete %v, %v", c.source, onUpdate, onDelete, err)
		}
	}
}

func TestConditionsKnowTheirNamespaces(t *testing.T) {
	condition, _ := libraryOf(t, "[]").Condition(`($namespace in ["a.b", "a.z"] || $collection in ["c", "d"]) && $collection in ["b", "c", "d"] && total > 1`)
	namespaces, collections, ok := condition.Pins()
	if !ok || !slices.Equal(namespaces, []string{"a.b"}) || !slices.Equal(collections, []string{"c", "d"}) {
		t.Errorf("pins %v, %v, %v", namespaces, collections, ok)
	}
	if !condition.Admits("in", "x.c") || condition.Admits("in", "x.b") {
		t.Error("only x.c should be admitted")
	}
	if want := pipelines.ReadsNamespace | pipelines.ReadsCollection | pipelines.ReadsBody; condition.Reads() != want {
		t.Errorf("reads %b, want %b", condition.Reads(), want)
	}
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		`plain`:                             `plain`,
		`{$namespace}/{$key}/{$typed_key}`:  `shop.orders/7/string:7`,
		`{customer.name}-{a.b}-{tags.1}`:    `Ada-1-y`,
		`{big} {total} {gift}`:              `9007199254740993 12.5 false`,
		`{date:%Y.%m.%d}_{$time:%H}_{n:%Y}`: `2026.01.30_12_1970`,
		`x{nothing}`:                        `...field "nothing" has no value`,
		`{none}`:                            `...field "none" has no value`,
		`{customer}`:                        `...field "customer" has no value`,
		`{status:%Y}`:                       `...field "status" has no value`,
	} {
		template, problems := libraryOf(t, "[]").Template(source)
		for _, format := range formats() {
			got, err := template.Append(nil, begin(update(t, format, order)))
			if missing, ok := errors.AsType[*pipelines.MissingFieldError](err); ok {
				got = append(got, missing.Error()...)
			}
			if !matches(string(got), want) || problems != nil {
				t.Errorf("%s in format %d: got %s, want %s; %v", source, format, got, want, problems)
			}
		}
	}
}

func TestTemplateDefault(t *testing.T) {
	template, _ := libraryOf(t, "[]").Template("{status}-{nothing}")
	if got, err := template.WithDefault("none").Append(nil, begin(update(t, record.JSON, order))); string(got) != "paid-none" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTemplateFaults(t *testing.T) {
	for source, offset := range map[string]int{"é{a": 1, "ab}": 2, "a{}": 1, "{a}{$kye}": 3, "{a:YYYY}": 0} {
		if _, problems := libraryOf(t, "[]").Template(source); len(problems) != 1 || problems[0].Offset != offset {
			t.Errorf("%s: got %#v", source, problems)
		}
	}
}
