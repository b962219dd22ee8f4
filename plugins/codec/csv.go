package codec

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// A csvFramer finds where a row ends, and leaves its fields to the standard library.
type csvFramer struct {
	*workspace
	delimiter []byte
	totals    string
	row       bytes.Reader
	input     *bufio.Reader
	parser    *csv.Reader
}

func newCSVFramer(w *workspace, delimiter rune, totals string) *csvFramer {
	c := &csvFramer{workspace: w, delimiter: utf8.AppendRune(nil, delimiter), totals: totals, input: bufio.NewReader(nil)}
	c.parser = csv.NewReader(c.input)
	c.parser.Comma, c.parser.FieldsPerRecord, c.parser.ReuseRecord = delimiter, -1, true
	return c
}

func (c *csvFramer) next(data []byte, final bool) frame {
	first, firstSize := cutLine(data, final)
	if firstSize == 0 || isBlank(first) {
		return frame{size: firstSize, lines: 1}
	}
	f := frame{size: firstSize, lines: 1, text: first}
	for quoted := c.endsQuoted(first, false); quoted && (f.size < len(data) || !final); f.lines++ {
		line, size := cutLine(data[f.size:], final)
		if size == 0 {
			return frame{}
		}
		quoted, f.size = c.endsQuoted(line, true), f.size+size
		f.text = bytes.TrimRight(withoutMark(data[:f.size]), "\r\n")
	}
	fields, err := c.parse(f.text)
	switch {
	case err != nil:
		// A stray quote must not take the sound rows after it along.
		f = frame{size: firstSize, lines: 1, text: first, fatal: c.Columns == nil}
		f.fault = fmt.Sprintf(`the row is not CSV (%v); check delimiter, put such a field in quotes, and double each " within it`, err)
	case !slices.ContainsFunc(fields, hasText), c.isHeader(fields), c.Columns == nil && string(first) == "sep="+string(c.delimiter):
		f.text = nil
	case c.Columns == nil:
		f.fault = c.takeHeader(fields)
		f.text, f.fatal = nil, f.fault != ""
	case bytes.IndexByte(f.text, 0) >= 0:
		f.fault = binaryFault
	case c.totals == keepTotals || !isTotals(fields):
		f.body, f.fault = c.object(fields)
	case c.totals == skipTotals:
		f.text = nil
	default:
		f.fault = totalsFault
	}
	return f
}

func (*csvFramer) skipper([]byte) skipper { return skipLine }

// endsQuoted reports whether a line ends within a quoted field. A stray quote ends the row, which the parser will refuse.
func (c *csvFramer) endsQuoted(line []byte, quoted bool) bool {
	closed := -1
	for i, b := range line {
		switch {
		case b != '"':
		case quoted:
			quoted, closed = false, i
		default:
			before := line[:i]
			if c.Spaced {
				before = bytes.TrimRight(before, " ")
			}
			if quoted = i == closed+1 || len(before) == 0 || bytes.HasSuffix(before, c.delimiter); !quoted {
				return false
			}
		}
	}
	return quoted
}

func (c *csvFramer) parse(text []byte) ([]string, error) {
	c.row.Reset(text)
	c.input.Reset(&c.row)
	c.parser.TrimLeadingSpace = c.Spaced
	fields, err := c.parser.Read()
	if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
		err = syntax.Err // its line numbers are not the source's
	}
	return fields, err
}

func hasText(field string) bool { return strings.TrimSpace(field) != "" }

// withoutPadding drops the empty cells with which spreadsheets fill a row.
func withoutPadding(fields []string, least int) []string {
	for len(fields) > least && !hasText(fields[len(fields)-1]) {
		fields = fields[:len(fields)-1]
	}
	return fields
}

// isHeader knows the header when it comes again, as it does once files are joined.
func (c *csvFramer) isHeader(fields []string) bool {
	return len(c.Columns) > 1 && slices.EqualFunc(withoutPadding(fields, 0), c.Columns, func(field, column string) bool {
		return strings.TrimSpace(field) == column
	})
}

func (c *csvFramer) takeHeader(fields []string) (fault string) {
	columns, seen := slices.Clone(withoutPadding(fields, 0)), map[string]bool{}
	spaced := len(columns) > 1 && !isBlank(c.delimiter)
	for i := range columns {
		spaced = spaced && (i == 0 || strings.HasPrefix(columns[i], " "))
		name := strings.TrimSpace(columns[i])
		switch other := strings.IndexAny(name, ",;\t|"); {
		case !utf8.ValidString(name) || strings.ContainsRune(name, utf8.RuneError):
			return "the header is in another encoding; set charset to the one that it has"
		case name == "":
			return fmt.Sprintf("column %d of the header has no name; name it, and remove any rows above the header", i+1)
		case seen[name]:
			return fmt.Sprintf("the header names %q twice; rename one, or add a header if there is none", name)
		case len(columns) == 1 && other >= 0:
			return fmt.Sprintf("the header is one column that holds %[1]q; set delimiter: %[1]q, or remove any rows above the header", name[other:other+1])
		}
		columns[i], seen[name] = name, true
	}
	c.Columns, c.Spaced = columns, spaced
	return ""
}

func (c *csvFramer) object(fields []string) (body []byte, fault string) {
	if fields = withoutPadding(fields, len(c.Columns)); len(fields) != len(c.Columns) {
		return nil, fmt.Sprintf("the row has %d fields and the header has %d; quote fields that hold the delimiter, and remove any rows above the header",
			len(fields), len(c.Columns))
	}
	start, separator := len(c.bodies), byte('{')
	for i, field := range fields {
		c.bodies = append(rawbson.AppendQuoted(append(c.bodies, separator), []byte(c.Columns[i])), ':')
		c.bodies, separator = rawbson.AppendQuoted(c.bodies, []byte(field)), ','
	}
	c.bodies = append(c.bodies, '}')
	return c.bodies[start:], ""
}
