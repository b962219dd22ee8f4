package rawbson

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// AppendQuoted appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func AppendQuoted(dst, text []byte) []byte { return append(appendEscaped(append(dst, '"'), text), '"') }

func appendEscaped(dst, text []byte) []byte {
	for {
		var n int
		if dst, n = appendPlain(dst, text); n == len(text) {
			return dst
		}
		dst, text = appendSpecial(dst, text[n:])
	}
}

// appendPlain appends and counts the leading bytes that are ASCII and need no escape. It moves eight at a time, and
// to do so looks past the end of text where that has the capacity, and writes past the end of what it returns.
func appendPlain(dst, text []byte) ([]byte, int) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	n := 0
	for roomy := text[:cap(text)]; n < len(text) && n+8 <= len(roomy); n += 8 {
		w := binary.LittleEndian.Uint64(roomy[n:])
		dst = binary.LittleEndian.AppendUint64(dst, w)
		if special := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & tops; special != 0 || n+8 > len(text) {
			plain := min(bits.TrailingZeros64(special)/8, len(text)-n)
			return dst[:len(dst)-8+plain], n + plain
		}
	}
	for ; n < len(text); n++ {
		if c := text[n]; c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			break
		}
		dst = append(dst, text[n])
	}
	return dst, n
}

// appendSpecial appends the escape, or the run of characters beyond ASCII, that text starts with.
func appendSpecial(dst, text []byte) (out, rest []byte) {
	switch c := text[0]; {
	case c == '"' || c == '\\':
		return append(dst, '\\', c), text[1:]
	case c == '\n':
		return append(dst, `\n`...), text[1:]
	case c == '\r':
		return append(dst, `\r`...), text[1:]
	case c == '\t':
		return append(dst, `\t`...), text[1:]
	case c < ' ':
		return append(dst, '\\', 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&0xF]), text[1:]
	}
	n := 0
	for n < len(text) && text[n] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(text[n:])
		if size == 1 {
			return utf8.AppendRune(append(dst, text[:n]...), utf8.RuneError), text[n+1:]
		}
		n += size
	}
	return append(dst, text[:n]...), text[n:]
}
