package processors

import (
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type csvSettings struct {
	fieldSettings
	TargetFields []string        `json:"target_fields" required:"true" min:"1" doc:"A field for each column. Further columns are ignored."`
	Separator    string          `json:"separator" default:"," doc:"The character between columns."`
	Quote        string          `json:"quote" default:"\"" doc:"The character around a column. Within one, it is written twice."`
	Trim         bool            `json:"trim" doc:"Cut spaces and tabs from columns that have no quotes."`
	EmptyValue   json.RawMessage `json:"empty_value" doc:"The value of an empty column. Unset, its field is not written."`
}

func declareCSV() Declaration {
	return editor(csvSettings.build, Declaration{
		Name:    "csv",
		Summary: "Takes fields out of one line of CSV.",
		Example: Example{
			`{ field: line, target_fields: [id, name] }`,
			`{"line":"7,\"Byron, Ada\""}`,
			`{"line":"7,\"Byron, Ada\"","id":"7","name":"Byron, Ada"}`,
		},
		Differences: []string{"`trim` and `empty_value` apply to the last column as to any other."},
	})
}

func (s csvSettings) build(b *builder) edit {
	if utf8.RuneCountInString(s.Separator) != 1 {
		b.refuse("separator", `the separator is not one character; write it like ";" or "\t"`)
	}
	if utf8.RuneCountInString(s.Quote) != 1 || s.Quote == s.Separator {
		b.refuse("quote", `the quote is not one character, other than the separator; write it like "'"`)
	}
	targets := make([]item.Field, len(s.TargetFields))
	for i, name := range s.TargetFields {
		targets[i] = b.target(settings.Item("target_fields", i), name)
	}
	empty, blanks := b.given.Field("empty_value"), strings.Replace(" \t", s.Separator, "", 1)
	return s.readText(b, func(it *item.Item, line string) (err error) {
		for i, more := 0, line != ""; more && i < len(targets) && err == nil; i++ {
			var column string
			if column, line, more, err = s.next(line, blanks); err != nil {
				return inField(s.Field, err)
			}
			if column != "" {
				err = targets[i].Set(it, document.Text(column))
			} else if !empty.IsNil() {
				err = targets[i].Set(it, empty)
			}
		}
		return err
	})
}

var errStrayQuote = errors.New("has a quote or a line end out of place; correct it at the source, or set quote")

// next cuts the first column from a line. encoding/csv has one fixed quote, and reads more than it is asked for.
func (s csvSettings) next(line, blanks string) (column, rest string, more bool, err error) {
	quoted, isQuoted := strings.CutPrefix(strings.TrimLeft(line, blanks), s.Quote)
	if !isQuoted {
		if column, rest, more = strings.Cut(line, s.Separator); strings.Contains(column, s.Quote) || strings.ContainsAny(column, "\r\n") {
			return "", "", false, errStrayQuote
		}
		if s.Trim {
			column = strings.Trim(column, blanks)
		}
		return column, rest, more, nil
	}
	rest = quoted
	for doubled := true; doubled; rest, doubled = strings.CutPrefix(rest, s.Quote) {
		var closed bool
		if _, rest, closed = strings.Cut(rest, s.Quote); !closed {
			return "", "", false, errStrayQuote
		}
	}
	column = strings.ReplaceAll(quoted[:len(quoted)-len(rest)-len(s.Quote)], s.Quote+s.Quote, s.Quote)
	if rest, more = strings.CutPrefix(strings.TrimLeft(rest, blanks), s.Separator); !more && rest != "" {
		return "", "", false, errStrayQuote
	}
	return column, rest, more, nil
}
