package processors

import (
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
)

type convertSettings struct {
	changeSettings
	Type string `json:"type" required:"true" enum:"integer,long,float,double,boolean,string,ip,auto" doc:"The new type. An integer has 32 bits and a long 64; ip only checks the text; auto makes a boolean or a number of text that spells one."`
}

func declareConvert() Declaration {
	return editor(convertSettings.build, Declaration{
		Name:    "convert",
		Summary: "Changes the type of a value, or of each item in an array.",
		Example: Example{`{ field: port, type: integer }`, `{"port":"8080"}`, `{"port":8080}`},
		Differences: []string{
			"`string` gives JSON for an object, and the digits as they stand for a number.",
			"`NaN`, infinities and Java's suffixes, as in `1f`, are not numbers.",
		},
	})
}

func (s convertSettings) build(b *builder) edit {
	convert := converter(s.Type)
	return s.apply(b, onEach(func(_ *document.Arena, v value) (value, error) {
		switch {
		case s.Type == "auto" && v.Kind() != document.String:
			return value{}, nil
		case !v.IsNil():
			if converted, ok := convert(v.Text()); ok {
				return converted, nil
			}
		}
		return value{}, errors.New("is not a valid " + s.Type + "; correct it first, or add on_failure")
	}))
}

// converter returns what reads text as the named type.
func converter(name string) func(string) (value, bool) {
	switch name {
	case "integer", "int":
		return func(text string) (value, bool) { return parseWhole(text, 32) }
	case "long":
		return func(text string) (value, bool) { return parseWhole(text, 64) }
	case "float":
		return func(text string) (value, bool) { return parseFloat(text, 32) }
	case "double":
		return func(text string) (value, bool) { return parseFloat(text, 64) }
	case "boolean":
		return parseBoolean
	case "ip":
		return func(text string) (value, bool) {
			_, err := netip.ParseAddr(text)
			return document.Text(text), err == nil
		}
	case "auto":
		return guess
	}
	return func(text string) (value, bool) { return document.Text(text), true }
}

func parseWhole(text string, bits int) (value, bool) {
	base := 10
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "-0x") {
		text, base = strings.Replace(text, "0x", "", 1), 16
	}
	n, err := strconv.ParseInt(text, base, bits)
	if bits == 64 {
		return document.Long(n), err == nil
	}
	return document.Int(n), err == nil
}

func parseFloat(text string, bits int) (value, bool) {
	f, err := strconv.ParseFloat(trimControls(text), bits)
	if bits == 32 { // documents hold 64 bits, in which 0.1 would show as 0.10000000149
		f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
	}
	return document.Float(f), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) && !strings.Contains(text, "_")
}

func parseBoolean(text string) (value, bool) {
	isTrue := strings.EqualFold(text, "true")
	return document.Boolean(isTrue), isTrue || strings.EqualFold(text, "false")
}

func guess(text string) (value, bool) {
	if v, ok := parseBoolean(text); ok {
		return v, true
	}
	for _, parse := range [...]func(string, int) (value, bool){parseWhole, parseFloat} {
		for _, bits := range [...]int{32, 64} {
			if v, ok := parse(text, bits); ok {
				return v, true
			}
		}
	}
	return value{}, true
}

func declareBytes() Declaration {
	build := func(s changeSettings, b *builder) edit { return s.apply(b, onEach(onText(parseBytes))) }
	return editor(build, Declaration{
		Name:        "bytes",
		Summary:     "Turns a size with a unit (b, kb, mb, gb, tb or pb, each 1024 times the last) into a number of bytes.",
		Example:     Example{`{ field: size }`, `{"size":"1.5kb"}`, `{"size":1536}`},
		Differences: []string{"A fraction is allowed, as in Elasticsearch. OpenSearch refuses it."},
	})
}

func parseBytes(_ *document.Arena, text string) (value, error) {
	text = strings.ToLower(trimControls(text))
	number, hasUnit := strings.CutSuffix(text, "b")
	shift := 0
	if number != "" {
		shift = 10 * (strings.IndexByte("kmgtp", number[len(number)-1]) + 1)
	}
	if shift > 0 {
		number, hasUnit = number[:len(number)-1], true
	}
	n, err := strconv.ParseInt(trimControls(number), 10, 64)
	switch {
	case err == nil && shift == 0 && (n == 0 || n == -1): // -1 stands for no limit
		return document.Long(n), nil
	case err == nil && hasUnit && n >= 0 && n <= math.MaxInt64>>shift:
		return document.Long(n << shift), nil
	}
	if f, ok := parseFloat(number, 64); ok && shift > 0 && f.Float() >= 0 && math.Ldexp(f.Float(), shift) < math.MaxInt64 {
		return document.Long(int64(math.Ldexp(f.Float(), shift))), nil
	}
	return value{}, errors.New("is not a size like 512b or 1.5mb; correct it first, or add on_failure")
}
