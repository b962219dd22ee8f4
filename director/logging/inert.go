package logging

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// InertJSON passes on JSON with an escape for each character that could steer a terminal or reorder its text.
// Encoders leave some as they are, and so does a record that came as JSON. Each write must be of whole characters.
func InertJSON(w io.Writer) io.Writer { return inertJSON{w} }

type inertJSON struct{ io.Writer }

func (w inertJSON) Write(data []byte) (int, error) {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := w.Writer.Write(out)
	return len(data), err
}
