package dates

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // small containers have no zone files
)

// Zones finds time zones by name, and remembers those that exist. The zero value is ready for concurrent use.
type Zones struct{ known sync.Map }

// Find takes a name such as Europe/Oslo, UTC or PST, or an offset such as +01:00.
func (z *Zones) Find(name string) (*time.Location, bool) {
	if name == "UTC" || name == "Z" {
		return time.UTC, true
	}
	if zone, ok := z.known.Load(name); ok {
		return zone.(*time.Location), true
	}
	name = strings.Clone(name) // it may lie in a record's memory
	zone, ok := loadZone(name)
	if ok {
		z.known.Store(name, zone)
	}
	return zone, ok
}

func loadZone(name string) (*time.Location, bool) {
	const longestName = 40
	offset := strings.TrimPrefix(strings.TrimPrefix(name, "UTC"), "GMT")
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, offset); err == nil {
			_, seconds := t.Zone()
			return time.FixedZone(name, seconds), max(seconds, -seconds) <= 18*3600
		}
	}
	// Dots and doubled slashes would give one zone endless names, and "Local" differs between machines.
	if name == "" || name == "Local" || len(name) > longestName || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil, false
	}
	zone, err := time.LoadLocation(region(name))
	return zone, err == nil
}

// region returns the place that a common abbreviation stands for, as it does in Java, or else the name.
func region(name string) string {
	switch name {
	case "EST", "EDT":
		return "America/New_York"
	case "CST", "CDT":
		return "America/Chicago"
	case "MST", "MDT":
		return "America/Denver"
	case "PST", "PDT":
		return "America/Los_Angeles"
	case "CET", "CEST":
		return "Europe/Paris"
	case "EET", "EEST":
		return "Europe/Bucharest"
	case "JST":
		return "Asia/Tokyo"
	}
	return name
}
