package logstash

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// jodaToken is quoted text, a run of one letter, or any other character.
var jodaToken = regexp.MustCompile(`'[^']*'|Y+|y+|x+|w+|M+|D+|d+|E+|H+|h+|m+|s+|S+|Z+|.`)

// The runs of Joda's that a date step spells otherwise. In Joda, x is the year of the week, which it lacks.
var (
	writtenLetters = map[string]string{"YYYY": "yyyy", "YY": "yy", "Y": "y", "ZZ": "xxx", "ZZZ": "VV", "[": "'['", "]": "']'", "x": "Y", "xx": "YY", "xxxx": "YYYY"}
	// When it reads, Joda takes fewer digits than there are letters, and any form of an offset.
	readLetters = map[string]string{"Z": "[XXX][XX][X]", "ZZ": "[XXX][XX][X]", "SSS": "[SSS][SS][S]"}
	strftimes   = map[string]string{
		"YYYY": "%Y", "yyyy": "%Y", "YY": "%y", "yy": "%y", "xxxx": "%G", "ww": "%V", "MM": "%m", "dd": "%d", "DDD": "%j",
		"HH": "%H", "mm": "%M", "ss": "%S", ".": ".", "-": "-", "_": "_",
	}
)

// respell takes each token's spelling from the first table that has one.
func respell(layout string, tables ...map[string]string) string {
	return jodaToken.ReplaceAllStringFunc(layout, func(token string) string {
		for _, table := range tables {
			if table[token] != "" {
				return table[token]
			}
		}
		return token
	})
}

// strftime returns a layout for a template, or nothing if it has no such form.
func strftime(layout string) string {
	if slices.ContainsFunc(jodaToken.FindAllString(layout, -1), func(token string) bool { return strftimes[token] == "" }) {
		return ""
	}
	if spelled := respell(layout, strftimes); strings.Contains(spelled, "%") {
		return spelled
	}
	return ""
}

func (s *steps) date() guard {
	match := s.plugin.Get("match").Texts()
	if len(match) < 2 {
		s.Fault(s.plugin.Place, "date needs match; give it a field and one or more formats")
		return guard{}
	}
	formats, zoneless := match[1:], false
	for i, format := range formats {
		if !slices.Contains([]string{"ISO8601", "UNIX", "UNIX_MS", "TAI64N"}, format) {
			formats[i], zoneless = respell(format, readLetters, writtenLetters), zoneless || !strings.Contains(format, "Z")
		}
	}
	source, target := reference(match[0]), reference(cmp.Or(s.plugin.Get("target").Text(), "@timestamp"))
	zone := s.value(s.plugin.Get("timezone").Written())
	if zone == "" && zoneless {
		s.plugin.Note("has no timezone, so its times are read as UTC. Logstash took its machine's zone; set the step's timezone if that was another.")
	}
	step := s.add("date", "field", source.path()).With("formats", m.Strings(formats...))
	step.Text("target_field", target.path()).Text("timezone", zone)
	s.options.Copy(s.plugin, "date", m.OfStep, step.Node)
	if zone != "" {
		s.add("date", "field", target.path(), "formats", "ISO8601", "target_field", target.path(), "description", "Writes it in UTC")
	}
	return guard{source.present(), s.failureTags("_dateparsefailure")}
}
