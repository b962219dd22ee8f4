// Package codec turns the bytes of a file or an object into records: it unpacks them, decodes their charset and
// splits them as JSON, lines, CSV or multi-line text. It works in bounded memory, and can resume from a Mark.
package codec

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/datastream-director/datastream/plugins/settings"
)

// The names of the codecs.
const (
	JSON      = "json"
	Lines     = "lines"
	CSV       = "csv"
	Multiline = "multiline"
)

// Settings are embedded in those of an input.
type Settings struct {
	Codec        string        `json:"codec" default:"json" enum:"json,lines,csv,multiline" doc:"How text becomes records: JSON objects, each line as message, CSV rows under a header, or groups of lines as message."`
	Charset      string        `json:"charset" default:"UTF-8" doc:"The text's encoding, such as GBK, UTF-16 or windows-1252."`
	Delimiter    string        `json:"delimiter" doc:"For csv: the character between fields. Unset, it is a comma."`
	Totals       string        `json:"totals" default:"dead_letter" enum:"dead_letter,skip,keep" doc:"For csv: what becomes of a row that is a label such as Total, followed by nothing but numbers."`
	Pattern      string        `json:"pattern" doc:"For multiline: a regular expression that matches the first line of a record."`
	MaxLineBytes settings.Size `json:"max_line_bytes" default:"16MiB" min:"1024" max:"134217728" doc:"A longer line or record becomes a dead letter."`
	MaxExpansion int64         `json:"max_expansion" default:"500" min:"1" max:"1000000" doc:"Compressed data is refused once it has unpacked to over 32 MiB and over this many times its size."`
}

// Codec decodes sources. It is safe for concurrent use.
type Codec struct {
	settings  Settings
	charset   encoding.Encoding // nil for UTF-8
	delimiter rune
	firstLine *regexp.Regexp
	decoders  sync.Pool
}

// New checks the settings. The codec is usable if there is no problem.
func New(s Settings) (*Codec, settings.Problems) {
	c := &Codec{settings: s, delimiter: ','}
	var problems settings.Problems
	if charset, err := htmlindex.Get(s.Charset); err != nil || charset == encoding.Replacement {
		problems.Add("charset", "charset %q is unknown; use a name such as UTF-8, UTF-16, GBK, GB18030, Big5, Shift_JIS or windows-1252", s.Charset)
	} else if charset != unicode.UTF8 {
		c.charset = charset
	}
	if delimiter := strings.ReplaceAll(s.Delimiter, `\t`, "\t"); delimiter != "" {
		c.delimiter, _ = utf8.DecodeRuneInString(delimiter)
		if s.Codec != CSV {
			problems.Add("delimiter", "delimiter applies to CSV alone; set codec: csv, or remove it")
		} else if utf8.RuneCountInString(delimiter) != 1 || strings.ContainsAny(delimiter, "\"\r\n\x00\uFFFD") {
			problems.Add("delimiter", `delimiter %q cannot separate fields; use one character, such as ";" or "\t"`, s.Delimiter)
		}
	}
	var err error
	switch c.firstLine, err = regexp.Compile(s.Pattern); {
	case s.Codec == Multiline && s.Pattern == "":
		problems.Add("codec", `multiline needs a pattern; add one that matches a record's first line, such as '^\d{4}-'`)
	case s.Codec != Multiline && s.Pattern != "":
		problems.Add("pattern", "pattern applies to multiline alone; set codec: multiline, or remove it")
	case err != nil:
		problems.Add("pattern", "pattern is not a regular expression (%v); write it in Go's syntax", err)
	}
	return c, problems
}

// A frame is the next piece of a text: a record, a fault, or filler such as a blank line.
type frame struct {
	// size counts the bytes taken, and is 0 if more are needed to tell. lines counts the line ends among them.
	size, lines int
	// text is the record as it was written, and is empty for filler.
	text []byte
	// body is the record as JSON, unless there is a fault.
	body  []byte
	fault string
	// fatal says that the fault leaves the rest of the source unreadable.
	fatal bool
}

// A framer splits text. Its answers depend on the text alone and never on how that arrived, so that keys are stable.
type framer interface {
	// next returns the frame at the start of data. If final, nothing follows data.
	next(data []byte, final bool) frame
	// skipper returns what finds the end of the oversized record that data starts with.
	skipper(data []byte) skipper
}

// A skipper is given one run of bytes after another, and says how many belong to its record.
type skipper func(data []byte) (n int, done bool)

// A workspace is what a framer may change.
type workspace struct {
	*Context
	// bodies holds the bodies that are not part of the text, until the batch is delivered.
	bodies []byte
}

func (c *Codec) framer(w *workspace) framer {
	switch c.settings.Codec {
	case Lines:
		return lineFramer{w}
	case CSV:
		return newCSVFramer(w, c.delimiter, c.settings.Totals)
	case Multiline:
		return multilineFramer{w, c.firstLine}
	}
	return &jsonFramer{workspace: w}
}
