package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
)

const jsonSpace = " \t\r\n"

// A jsonFramer takes objects from lines, from concatenated values and from arrays.
type jsonFramer struct {
	*workspace
	// midLine spares each value of a long line the search for that line's end.
	midLine bool
}

func (j *jsonFramer) next(data []byte, final bool) frame {
	if !j.midLine && !j.Inside {
		if end := bytes.IndexByte(data, '\n'); end >= 0 {
			if line := trim(data[:end]); len(line) > 0 && line[0] == '{' && isOneLine(line) && isJSON(line) {
				return frame{size: end + 1, lines: 1, text: line, body: line}
			}
		}
	}
	f := j.piece(data, final)
	if f.size > 0 {
		f.lines, j.midLine = countLines(data[:f.size]), data[f.size-1] != '\n'
	}
	return f
}

// piece takes the next value or punctuation, whatever the lines are.
func (j *jsonFramer) piece(data []byte, final bool) frame {
	start := valueStart(data)
	if start == len(data) {
		if final && j.Inside {
			return frame{size: start, text: []byte("["), fault: "the array is not closed, so its end may be missing; replace it with a whole copy"}
		} else if final {
			return frame{size: start}
		}
		return frame{}
	}
	switch c := data[start]; {
	case c == '\n', c == ',':
		return frame{size: start + 1}
	case c == ']' && j.Inside:
		j.Inside = false
		return frame{size: start + 1}
	case c == '{', j.Inside && c != '/' && c != '#':
		return j.value(data, start, final)
	case c == '[':
		rest := bytes.TrimLeft(data[start+1:], jsonSpace)
		if len(rest) == 0 && !final {
			return frame{}
		} else if j.Inside = len(rest) == 0 || rest[0] == '{' || rest[0] == ']'; j.Inside {
			return frame{size: start + 1}
		}
	}
	return badLine(data, final)
}

func (j *jsonFramer) value(data []byte, start int, final bool) frame {
	n, outcome := new(scanner).scan(data[start:])
	if outcome == open && !final {
		return frame{}
	}
	if n = max(n, 1); outcome == whole {
		text := bytes.TrimSpace(data[start : start+n])
		oneLine := isOneLine(text)
		switch {
		case data[start] == '{' && isJSON(text):
			f := frame{size: start + n, text: text, body: text}
			if !oneLine {
				compact := bytes.NewBuffer(j.bodies)
				_ = json.Compact(compact, text) // it is valid
				f.body, j.bodies = compact.Bytes()[len(j.bodies):], compact.Bytes()
			}
			return f
		case oneLine, j.Inside, isIndented(data[start:]):
			return frame{size: start + n, text: text, fault: jsonFault(text)}
		}
	}
	if isIndented(data[start:]) {
		return badBlock(data, start, final)
	}
	return badLine(data, final)
}

func (j *jsonFramer) skipper(data []byte) skipper {
	start := valueStart(data)
	if start == len(data) || data[start] != '{' && !j.Inside {
		return skipLine
	}
	s, failed := &scanner{oneLine: !j.Inside && !isIndented(data[start:])}, false
	return func(data []byte) (int, bool) {
		n := 0
		if !failed {
			var outcome outcome
			if n, outcome = s.scan(data); outcome != broken {
				return n, outcome == whole
			}
			failed = true
		}
		rest, done := skipLine(data[n:])
		return n + rest, done
	}
}

// valueStart counts the spaces and byte order marks before anything else in a line.
func valueStart(data []byte) int {
	return len(data) - len(bytes.TrimLeft(data, " \t\r\f\v"+byteOrderMark))
}

func trim(line []byte) []byte { return bytes.TrimSpace(withoutMark(line)) }

func isOneLine(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0
}

// isIndented reports whether an object's brace has a line to itself.
func isIndented(value []byte) bool {
	return value[0] == '{' && bytes.HasPrefix(bytes.TrimLeft(value[1:], " \t\r"), []byte("\n"))
}

// badLine gives up one line only, since the lines after a torn one are usually sound.
func badLine(data []byte, final bool) frame {
	size := bytes.IndexByte(data, '\n') + 1
	if size == 0 && final {
		size = len(data)
	}
	return badText(data[:size])
}

// badBlock gives up an indented object up to the next that is indented no deeper, lest its members pass for records.
func badBlock(data []byte, indent int, final bool) frame {
	size := 0
	for line := range bytes.Lines(data) {
		if start := valueStart(line); size > 0 && start <= indent && bytes.HasPrefix(line[start:], []byte("{")) {
			return badText(data[:size])
		}
		size += len(line)
	}
	if !final {
		return frame{}
	}
	return badText(data)
}

func badText(data []byte) frame {
	f := frame{size: len(data), text: trim(data)}
	if len(f.text) > 0 {
		f.fault = jsonFault(f.text)
	}
	return f
}

// jsonFault says why some text is not an object.
func jsonFault(text []byte) string {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok && text[0] == '[' {
		return "the line is a JSON array of other values than objects; make each record an object"
	} else if !ok {
		return "the line is a single JSON value; make each record an object"
	}
	switch rest := text[max(syntax.Offset-1, 0):]; {
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		return "the line holds NaN or Infinity, which JSON lacks; have its writer put null there"
	case text[0] == '#', text[0] == '/':
		return "the line is a comment, which JSON lacks; remove it"
	}
	return fmt.Sprintf("the line is not JSON (%v, at byte %d); correct it, or set codec to the format that it has", syntax, syntax.Offset)
}

// isJSON leaves what might be nested very deeply to the standard library, which is slower but bounds its depth.
func isJSON(text []byte) bool {
	const safeDepth = 10_000
	if len(text) > safeDepth && bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > safeDepth {
		return json.Valid(text)
	}
	return gjson.ValidBytes(text)
}
