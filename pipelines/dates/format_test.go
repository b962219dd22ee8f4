package dates

import (
	"strings"
	"testing"
	"time"
)

func TestFormatsReadWhatTheyWrite(t *testing.T) {
	zones := new(Zones)
	zone, _ := zones.Find("Asia/Kolkata")
	instant := time.Date(2026, time.July, 4, 0, 5, 6, 250e6, zone)
	for source, want := range map[string]string{
		"ISO8601":                               "2026-07-04T00:05:06.250+05:30",
		"strict_date_optional_time_nanos":       "2026-07-04T00:05:06.250000000+05:30",
		"epoch_second":                          "1783103706.25",
		"epoch_millis":                          "1783103706250",
		"TAI64N":                                "@400000006a4800e40ee6b280",
		"EEEE d MMMM ''yy, h:mm:ss.SS a x":      "Saturday 4 July '26, 12:05:06.25 AM +0530",
		"uuuuDDD'T'HHmmssSSS[ 'it''s' ][VV]'!'": "2026185T000506250 it's Asia/Kolkata!",
	} {
		format, err := Compile(source, zones)
		if err != nil {
			t.Fatal(err)
		}
		text := string(format.Append(nil, instant))
		if read, ok := format.Parse(text, Defaults{Zone: time.UTC}); text != want || !ok || !read.Equal(instant) {
			t.Errorf("%s wrote %s, want %s, and read %v, %v", source, text, want, read, ok)
		}
		if _, ok := format.Parse(text+"?", Defaults{Zone: time.UTC}); ok {
			t.Errorf("%s took text after the time", source)
		}
	}
}

func TestInvalidPatterns(t *testing.T) {
	for _, source := range []string{"", "yyyy]", "'open", "ddd", "[ww]", "basic_date", strings.Repeat("[", 1000)} {
		if _, err := Compile(source, new(Zones)); err == nil {
			t.Errorf("%q compiles", source)
		}
	}
}

func TestUnknownZones(t *testing.T) {
	for _, name := range []string{"", "Local", "Moon/Base", "Europe//Oslo", "./UTC", "+19:00"} {
		if _, known := new(Zones).Find(name); known {
			t.Errorf("%q is known", name)
		}
	}
}
