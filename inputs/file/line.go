package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// checkEncoding refuses a file in which no line could be read, with one message instead of a dead letter for each.
func checkEncoding(file *os.File) error {
	var buffer [4]byte
	n, err := file.ReadAt(buffer[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch head := buffer[:n]; {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return sdk.Fatalf("%s is compressed with gzip; unpack it, or leave it out of path", file.Name())
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")),
		bytes.HasPrefix(head, []byte("{\x00")), bytes.HasPrefix(head, []byte("\x00{")):
		return sdk.Fatalf("%s is UTF-16 text; save it as UTF-8, for example with iconv -f UTF-16 -t UTF-8", file.Name())
	}
	return nil
}

// trim removes white space, and the byte order mark that any line can have once files are joined.
func trim(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
}

// faultOf says what keeps a trimmed line from being a record, or nothing.
func faultOf(line []byte) string {
	switch {
	case !utf8.Valid(line):
		return "the line is not UTF-8 text; save the file as UTF-8"
	case !isJSON(line):
		return syntaxFault(line)
	case line[0] == '[':
		return "the line is a JSON array; put one object on each line, as jq -c '.[]' does"
	case line[0] != '{':
		return "the line is a single JSON value; put one object on each line"
	}
	return ""
}

func syntaxFault(line []byte) string {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(line, new(json.RawMessage)))
	if !ok {
		return "the line is not JSON; put one whole object on each line"
	}
	switch rest := line[max(syntax.Offset-1, 0):]; {
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(rest, []byte("Infinity")):
		return "the line holds NaN or Infinity, which JSON lacks; have its writer put null there"
	case bytes.Contains(line, []byte("}\r{")):
		return "the lines end with a carriage return alone; save the file with LF or CRLF line ends"
	case line[0] == '#', line[0] == '/':
		return "the line is a comment, which JSON lacks; remove it"
	}
	return fmt.Sprintf("the line is not JSON (%v, at byte %d); correct it, and keep each object whole on one line", syntax, syntax.Offset)
}

// isJSON leaves what might be nested very deeply to the standard library, which is slower but bounds its depth.
func isJSON(line []byte) bool {
	const safeDepth = 10_000
	if len(line) > safeDepth && bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) > safeDepth {
		return json.Valid(line)
	}
	return gjson.ValidBytes(line)
}
