package processors

import (
	"errors"
	"strings"
	"time"

	"github.com/datastream-director/datastream/pipelines/dates"
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type dateSettings struct {
	fieldSettings
	Formats      []string `json:"formats" required:"true" min:"1" doc:"The formats to try, in order: ISO8601, UNIX, UNIX_MS, TAI64N, or a Java pattern such as dd/MMM/yyyy:HH:mm:ss Z."`
	TargetField  string   `json:"target_field" default:"@timestamp" doc:"Where the result goes, as text."`
	Timezone     string   `json:"timezone" default:"UTC" doc:"The zone of the result, and of a time that names none: a name such as Europe/Oslo, or an offset. It may hold placeholders."`
	Locale       string   `json:"locale" default:"en" doc:"The language of the names of months and days, which must be English."`
	OutputFormat string   `json:"output_format" default:"yyyy-MM-dd'T'HH:mm:ss.SSSXXX" doc:"The format of the result."`
}

func declareDate() Declaration {
	return editor(dateSettings.build, Declaration{
		Name:    "date",
		Summary: "Reads a time in one of several formats, and writes it in one.",
		Example: Example{
			`{ field: at, formats: ["dd/MMM/yyyy:HH:mm:ss Z"] }`,
			`{"at":"31/Jan/2026:13:00:05 +0100"}`,
			`{"at":"31/Jan/2026:13:00:05 +0100","@timestamp":"2026-01-31T12:00:05.000Z"}`,
		},
		Differences: []string{
			"A pattern has the letters `y u M L d D E a H h m s S X x Z z VV`, text in quotes and optional parts in `[ ]`. Years run from 0 to 9999.",
			"Names are English, and four letters always spell one out.",
			"Of the named formats there are `epoch_millis`, `epoch_second`, `iso8601`, `date_optional_time`, `strict_date_optional_time` and `strict_date_optional_time_nanos`.",
			"A time without a year takes that of `$time`, not of the clock, and keeps its own offset.",
			"An offset in the text always counts, as in Elasticsearch. OpenSearch lets `timezone` replace it.",
		},
	})
}

func (s dateSettings) build(b *builder) edit {
	zones := new(dates.Zones)
	format := func(key, source string) dates.Format {
		f, err := dates.Compile(source, zones)
		if err != nil {
			b.refuse(key, "%v", err)
		}
		return f
	}
	formats := make([]dates.Format, len(s.Formats))
	for i, source := range s.Formats {
		formats[i] = format(settings.Item("formats", i), source)
	}
	if language, _, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(s.Locale, "_", "-")), "-"); language != "en" && language != "english" && language != "root" {
		b.refuse("locale", "only English names are known; remove locale, and replace other names with gsub first")
	}
	zoneName := b.snippet("timezone", s.Timezone)
	if _, known := zones.Find(s.Timezone); !known && !hasPlaceholder(s.Timezone) {
		b.refuse("timezone", "unknown time zone %q; write it like Europe/Oslo or +01:00", s.Timezone)
	}
	output, target, clock := format("output_format", s.OutputFormat), b.target("target_field", s.TargetField), b.source("field", "$time")
	return s.read(b, func(it *item.Item, v value) error {
		zone, known := zones.Find(zoneName.render(it))
		if !known {
			return errors.New("timezone names no known zone; test its placeholders in an if")
		}
		now, _ := clock.Get(it).Time()
		t, ok := parseDate(formats, v.Text(), dates.Defaults{Zone: zone, Year: now.Year()})
		if !ok {
			return inField(s.Field, errors.New("has none of the formats; add its format, or add on_failure"))
		}
		return target.Set(it, document.Text(it.Arena().Keep(output.Append(it.Arena().Scratch(), t))))
	})
}

func parseDate(formats []dates.Format, text string, defaults dates.Defaults) (time.Time, bool) {
	for _, format := range formats {
		t, ok := format.Parse(text, defaults)
		if t = t.In(defaults.Zone); ok && t.Year() >= 0 && t.Year() <= 9999 {
			return t, true
		}
	}
	return time.Time{}, false
}
