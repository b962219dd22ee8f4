package rawbson

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// AppendBinaryText appends a Binary as text: a dashed UUID or hex for the UUID subtypes, and otherwise base64.
func AppendBinaryText(dst []byte, v Value) []byte {
	subtype, data := v.Bytes()
	switch {
	case subtype != 3 && subtype != 4:
		return base64.StdEncoding.AppendEncode(dst, data)
	case len(data) != 16:
		return hex.AppendEncode(dst, data)
	}
	for _, group := range [...][]byte{data[:4], data[4:6], data[6:8], data[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, data[10:])
}

// DateHasText reports whether a date lies in the years 0 to 9999, which RFC 3339 can spell.
func DateHasText(millis int64) bool { return millis >= -62167219200000 && millis <= 253402300799999 }

// AppendDateText appends a date as 2006-01-02T15:04:05.000Z. It reports false, and appends nothing, for a year
// outside 0 to 9999.
func AppendDateText(dst []byte, millis int64) ([]byte, bool) {
	if !DateHasText(millis) {
		return dst, false
	}
	t := time.UnixMilli(millis).UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	ms := t.Nanosecond() / 1e6
	digit := func(n int) byte { return '0' + byte(n%10) }
	return append(dst,
		digit(year/1000), digit(year/100), digit(year/10), digit(year), '-',
		digit(int(month)/10), digit(int(month)), '-', digit(day/10), digit(day), 'T',
		digit(hour/10), digit(hour), ':', digit(minute/10), digit(minute), ':', digit(second/10), digit(second), '.',
		digit(ms/100), digit(ms/10), digit(ms), 'Z'), true
}

// AppendFloatText appends a finite number so that it reads back as floating point: 5 is 5.0. A search engine
// maps a new field by the first value that it sees, and would cut every later fraction from an integer field.
func AppendFloatText(dst []byte, f float64) []byte {
	abs := math.Abs(f)
	// Most numbers have two decimals or fewer, and with 15 digits or fewer that spelling is the shortest.
	if hundredths := int64(abs*100 + 0.5); abs >= 0.01 && abs < 1e12 && float64(hundredths)/100 == abs {
		if f < 0 {
			dst = append(dst, '-')
		}
		dst = append(strconv.AppendInt(dst, hundredths/100, 10), '.', '0'+byte(hundredths/10%10))
		if last := byte(hundredths % 10); last > 0 {
			dst = append(dst, '0'+last)
		}
		return dst
	}
	if abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// DecimalText returns a Decimal in its canonical spelling, and whether it is finite.
func DecimalText(v Value) (text string, finite bool) {
	low, high := binary.LittleEndian.Uint64(v.Data), binary.LittleEndian.Uint64(v.Data[8:])
	sign := ""
	if high>>63 == 1 {
		sign = "-"
	}
	switch high >> 58 & 0x1F {
	case 0x1F:
		return "NaN", false
	case 0x1E:
		return sign + "Infinity", false
	}
	digits, exponent := decimalParts(high, low)
	point := len(digits) + exponent
	switch {
	case exponent > 0 || point < -5:
		if len(digits) > 1 {
			digits = digits[:1] + "." + digits[1:]
		}
		if point > 0 {
			return sign + digits + "E+" + strconv.Itoa(point-1), true
		}
		return sign + digits + "E" + strconv.Itoa(point-1), true
	case exponent == 0:
		return sign + digits, true
	case point > 0:
		return sign + digits[:point] + "." + digits[point:], true
	}
	return sign + "0." + strings.Repeat("0", -point) + digits, true
}

func decimalParts(high, low uint64) (digits string, exponent int) {
	const bias, exponentMask = 6176, 1<<14 - 1
	if high>>61&3 == 3 { // this form holds only coefficients beyond 34 digits, which count as zero
		return "0", int(high>>47&exponentMask) - bias
	}
	exponent = int(high>>49&exponentMask) - bias
	if high &= 1<<49 - 1; high == 0 {
		return strconv.FormatUint(low, 10), exponent
	}
	n := new(big.Int).SetUint64(high)
	return n.Lsh(n, 64).Or(n, new(big.Int).SetUint64(low)).String(), exponent
}
