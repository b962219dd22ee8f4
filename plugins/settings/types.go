package settings

import (
	"errors"
	"log/slog"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// The formats of strings that Conform knows.
const (
	FormatDuration = "director-duration"
	FormatSize     = "director-size"
	FormatPath     = "director-path"
	FormatSecret   = "password"
	FormatURI      = "director-uri"
)

// Mask stands where a secret would.
const Mask = "******"

// Secret is text that prints as a mask. director also removes it from every log line and error.
type Secret string

func (Secret) String() string { return Mask }

// GoString masks %#v.
func (Secret) GoString() string { return Mask }

// LogValue masks structured logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(Mask) }

// Schema implements Describer.
func (Secret) Schema() *Schema { return &Schema{Type: "string", Format: FormatSecret, WriteOnly: true} }

// URI is a server's address. A password in it is treated as a Secret.
type URI string

// Schema implements Describer.
func (URI) Schema() *Schema { return &Schema{Type: "string", Format: FormatURI} }

// Path names a file. A relative one reaches the plugin made absolute, from the YAML file that holds it. "-", a URI
// and PEM text are left as they are.
type Path string

// Schema implements Describer.
func (Path) Schema() *Schema { return &Schema{Type: "string", Format: FormatPath} }

// Duration is written as 30s, 1h30m, 2d or whole seconds. It reaches a plugin in Go's spelling.
type Duration struct{ time.Duration }

// Schema implements Describer.
func (Duration) Schema() *Schema { return textOrInteger(FormatDuration) }

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	s, days := string(text), 0
	if _, err := strconv.Atoi(s); err == nil {
		s += "s"
	} else if m := leadingDays.FindStringSubmatch(s); m != nil {
		days, _ = strconv.Atoi(m[1])
		s = "0s" + m[2]
	}
	parsed, err := time.ParseDuration(s)
	if d.Duration = parsed + time.Duration(days)*24*time.Hour; err != nil || d.Duration < 0 {
		return errors.New("is not a duration; write it like 30s, 1h30m, 2d or whole seconds")
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Size is written as 10MB, 16MiB or bytes. It reaches a plugin in bytes.
type Size int64

// Schema implements Describer.
func (Size) Schema() *Schema { return textOrInteger(FormatSize) }

func (s Size) String() string { return humanize.Bytes(uint64(s)) }

func parseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64 {
		return 0, errors.New("is not a size; write it like 10MB, 16MiB or a number of bytes")
	}
	return Size(n), nil
}

func textOrInteger(format string) *Schema {
	return &Schema{Format: format, AnyOf: []*Schema{{Type: "string"}, {Type: "integer"}}}
}
