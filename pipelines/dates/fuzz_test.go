package dates

import (
	"strings"
	"testing"
	"time"
)

func FuzzATimeIsReadAsItWasWritten(f *testing.F) {
	f.Add(int64(1783103706250), int8(22))
	f.Add(int64(1001), int8(0))
	f.Add(int64(-1), int8(-30))
	zones := new(Zones)
	f.Fuzz(func(t *testing.T, millis int64, quarters int8) {
		instant := time.UnixMilli(millis % 250e12).In(time.FixedZone("", int(quarters)%72*900))
		if instant.Year() < 0 {
			return
		}
		for _, source := range []string{"ISO8601", "UNIX", "UNIX_MS", "TAI64N", "EEE d MMMM yyyy h:mm:ss.SSS a X", "uuuuDDDHHmmssSSSZ"} {
			format, _ := Compile(source, zones)
			text := string(format.Append(nil, instant))
			if read, ok := format.Parse(text, Defaults{Zone: time.UTC}); !ok || !read.Equal(instant) {
				t.Fatalf("%s wrote %v as %s, and read %v, %v", source, instant, text, read, ok)
			}
		}
	})
}

func FuzzISOAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add("2026-07-04T00:05:06.25+05:30")
	f.Add("2024-02-29T23:59:59Z")
	format, _ := Compile("ISO8601", new(Zones))
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := format.Parse(text, Defaults{Zone: time.UTC})
		want, err := time.Parse(time.RFC3339, text)
		_, offset := want.Zone()
		if strict := want.Format(time.RFC3339Nano) == text && max(offset, -offset) <= 18*3600; err == nil && (ok || strict) && !got.Equal(want) {
			t.Fatalf("got %v, %v; want %v", got, ok, want)
		}
	})
}

func FuzzAnyFormatTakesAnyText(f *testing.F) {
	f.Add("uuuuDDD'T'HHmmssSSS[ 'it''s' ][VV]'!'", "2026185T000506250 it's UTC+01!")
	f.Add("EEEE d MMM yy, h:mm a x[xxx]z", "Saturday 4 Jul 26, 12:05 AM +0530PST")
	zones := new(Zones)
	f.Fuzz(func(t *testing.T, source, text string) {
		format, err := Compile(source, zones)
		if err != nil && !strings.Contains(err.Error(), "; ") {
			t.Fatalf("%v has no remedy", err)
		}
		if read, ok := format.Parse(text, Defaults{Zone: time.UTC, Year: 2026}); ok {
			format.Append(nil, read)
		}
	})
}
