package codec

import "github.com/datastream-director/datastream/plugins/rawbson"

type outcome int

const (
	open outcome = iota
	whole
	broken
)

// A scanner finds the end of a JSON value by its brackets, without validating it.
type scanner struct {
	// oneLine takes a line end within the value for a fault.
	oneLine bool

	depth             int
	inString, escaped bool
	last              byte
}

// scan goes on with the value, and returns how many bytes of data belong to it.
func (s *scanner) scan(data []byte) (int, outcome) {
	for i, c := range data {
		if s.inString {
			if c == '\n' {
				return i, broken
			}
			s.inString, s.escaped = s.escaped || c != '"', !s.escaped && c == '\\'
			continue
		}
		switch c {
		case ' ', '\t', '\r':
			continue
		case '\n':
			if s.depth == 0 {
				return i, whole
			} else if s.oneLine || s.depth > rawbson.MaxDepth { // or each of many torn lines would be followed to the end
				return i, broken
			}
			continue
		case '"':
			s.inString = true
		case '{':
			// No object can stand here, so this is the next record after a torn one.
			if s.depth > 0 && s.last != '[' && s.last != ',' && s.last != ':' {
				return i, broken
			}
			s.depth++
		case '[':
			s.depth++
		case ',', '}', ']':
			if s.depth == 0 {
				return i, whole
			} else if c != ',' {
				if s.depth--; s.depth == 0 {
					return i + 1, whole
				}
			}
		}
		s.last = c
	}
	return len(data), open
}
