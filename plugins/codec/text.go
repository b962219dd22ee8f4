package codec

import (
	"bytes"
	"regexp"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

const binaryFault = "the line holds a zero byte, so it is not text; remove it, or set charset to the encoding that it has"

// cutLine returns the first line, and its size with its end, which is LF, CRLF or CR. The size is 0 if there is no end yet.
func cutLine(data []byte, final bool) (line []byte, size int) {
	switch end := bytes.IndexAny(data, "\r\n"); {
	case end < 0 && final:
		return withoutMark(data), len(data)
	case end < 0, data[end] == '\r' && end+1 == len(data) && !final:
		return nil, 0
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return withoutMark(data[:end]), end + 2
	default:
		return withoutMark(data[:end]), end + 1
	}
}

// withoutMark removes the byte order mark that any line can have once files are joined.
func withoutMark(line []byte) []byte { return bytes.TrimPrefix(line, []byte(byteOrderMark)) }

func isBlank(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// skipLine leaves the line's end, which is then filler.
func skipLine(data []byte) (n int, done bool) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 {
		return end, true
	}
	return len(data), false
}

// message returns the frame of a record whose one field is text.
func (w *workspace) message(text []byte, size, lines int) frame {
	f := frame{size: size, lines: lines}
	switch {
	case isBlank(text):
	case bytes.IndexByte(text, 0) >= 0:
		f.text, f.fault = text, binaryFault
	default:
		start := len(w.bodies)
		w.bodies = append(rawbson.AppendQuoted(append(w.bodies, `{"message":`...), text), '}')
		f.text, f.body = text, w.bodies[start:]
	}
	return f
}

type lineFramer struct{ *workspace }

func (l lineFramer) next(data []byte, final bool) frame {
	line, size := cutLine(data, final)
	return l.message(line, size, 1)
}

func (lineFramer) skipper([]byte) skipper { return skipLine }

type multilineFramer struct {
	*workspace
	firstLine *regexp.Regexp
}

// matchBytes is how much of a line the pattern sees, so that an oversized line still ends the record before it.
const matchBytes = 4096

func (m multilineFramer) starts(line []byte) bool {
	return m.firstLine.Match(line[:min(len(line), matchBytes)])
}

func (m multilineFramer) next(data []byte, final bool) frame {
	line, size := cutLine(data, final)
	if size == 0 || isBlank(line) || m.Inside && !m.starts(line) {
		return frame{size: size, lines: 1}
	}
	m.Inside = false
	lines := 1
	for ; size < len(data) || !final; lines++ {
		line, n := cutLine(data[size:], final)
		if n == 0 && len(data)-size > matchBytes+len(byteOrderMark) {
			line = withoutMark(data[size:])
		}
		if (n > 0 || line != nil) && m.starts(line) {
			break
		} else if n == 0 {
			return frame{}
		}
		size += n
	}
	text := bytes.TrimRight(withoutMark(data[:size]), "\r\n")
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	return m.message(text, size, lines)
}

func (m multilineFramer) skipper([]byte) skipper {
	m.Inside = true
	return skipLine
}
