package record

import (
	"bytes"

	"github.com/tidwall/gjson"
)

// appendJSONLine appends a JSON object on one line. Line ends can stand only between its tokens.
func appendJSONLine(dst, object []byte, omitID bool) []byte {
	start := len(dst)
	// The first search is several times faster, since it starts with a rare byte.
	if omitID && bytes.Contains(object, []byte(`_id"`)) && bytes.Contains(object, []byte(`"_id"`)) {
		dst = appendWithoutID(dst, object)
	} else {
		dst = append(dst, object...)
	}
	for line := dst[start:]; ; {
		end := bytes.IndexByte(line, '\n')
		if end < 0 {
			return dst
		}
		line[end], line = ' ', line[end:]
	}
}

func appendWithoutID(dst, object []byte) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for name, value := range gjson.ParseBytes(object).ForEach {
		if name.Str == "_id" {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, name.Raw...), ':'), value.Raw...)
	}
	return append(dst, '}')
}
