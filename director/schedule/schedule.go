// Package schedule works out when an interval or a cron expression is next due.
package schedule

import (
	"context"
	"strings"
	"time"
	_ "time/tzdata" // small containers have no zone files

	"github.com/robfig/cron/v3"

	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/wait"
)

// Settings are the keys of a schedule.
type Settings struct {
	Interval settings.Duration `json:"interval" min:"0.1" doc:"Runs on a schedule, with this much time from one run's start to the next."`
	Cron     string            `json:"cron" doc:"Runs on a schedule: 5 fields, 6 with seconds first, or a descriptor such as @hourly."`
	Timezone string            `json:"timezone" doc:"The zone of cron, such as Europe/Berlin. Unset, it is UTC."`
}

// Schedule tells the first run after a time.
type Schedule = cron.Schedule

// Parse returns nil if the settings name no schedule.
func (s Settings) Parse() (Schedule, settings.Problems) {
	var problems settings.Problems
	zone, err := time.LoadLocation(s.Timezone)
	if err != nil {
		problems.Add("timezone", "unknown time zone %q; use a name such as UTC or Europe/Berlin", s.Timezone)
		zone = time.UTC
	}
	switch {
	case s.Cron != "" && s.Interval.Duration != 0:
		problems.Add("cron", "cron and interval are both set; keep one")
	case s.Cron != "":
		schedule, cronProblems := parseCron(strings.TrimSpace(s.Cron), zone)
		return schedule, append(problems, cronProblems...)
	case s.Timezone != "":
		problems.Warn("timezone", "timezone has no effect without cron; remove it")
	}
	if s.Interval.Duration != 0 {
		return interval(s.Interval.Duration), problems
	}
	return nil, problems
}

func parseCron(text string, zone *time.Location) (Schedule, settings.Problems) {
	var problems settings.Problems
	if strings.Contains(text, "TZ=") {
		problems.Add("cron", "cron names a time zone; move it to the timezone setting")
		return nil, problems
	}
	const fields = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor
	parsed, err := cron.NewParser(fields).Parse(text)
	if err != nil {
		problems.Add("cron", `cron is not valid (%v); write it like "*/5 * * * *" or "@hourly", with Sunday as 0`, err)
		return nil, problems
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		// The library takes any shorter time, even a negative one, for a second.
		if d, _ := time.ParseDuration(strings.TrimPrefix(text, "@every ")); d != parsed.(cron.ConstantDelaySchedule).Delay {
			problems.Add("cron", "@every takes whole seconds, and at least one; correct it, or use interval")
		}
		return parsed, problems
	}
	// The library's own way through a zone's changes skips runs and doubles others, so it sees only UTC.
	switch spec.Location = time.UTC; {
	case min(spec.Second, spec.Minute, spec.Hour) == 0: // the library would search five years for it, second by second
		problems.Add("cron", "cron has a field with no value; write * for any")
	case spec.Next(time.Now()).IsZero():
		problems.Add("cron", "cron names a day that never comes; correct its day or month")
	case spec.Hour&everyHour == everyHour:
		return steady{spec, zone}, nil
	default:
		return wallClock{spec, zone}, nil
	}
	return nil, problems
}

const everyHour = 1<<24 - 1

type interval time.Duration

func (d interval) Next(after time.Time) time.Time { return after.Add(time.Duration(d)) }

// steady runs whenever a zone's clock shows a matching reading, and so keeps its pace when the clock is changed.
type steady wallClock

func (s steady) Next(after time.Time) time.Time {
	for period := after.In(s.zone); ; {
		_, seconds := period.Zone()
		offset := time.Duration(seconds) * time.Second
		reading := s.readings.Next(after.UTC().Add(offset))
		_, end := zoneBounds(period)
		if reading.IsZero() {
			return reading
		} else if instant := reading.Add(-offset); end.IsZero() || instant.Before(end) {
			return instant.In(after.Location())
		}
		period, after = end, end.Add(-time.Nanosecond).In(after.Location())
	}
}

// wallClock runs once for each matching reading of a zone's clock, also one that summer time jumps over or that comes twice.
type wallClock struct {
	readings Schedule // in UTC, which stands for a clock that never changes
	zone     *time.Location
}

func (w wallClock) Next(after time.Time) time.Time {
	for reading := w.readingAt(after); ; {
		if reading = w.readings.Next(reading); reading.IsZero() {
			return reading
		}
		if instant := w.firstInstant(reading); instant.After(after) {
			return instant.In(after.Location())
		}
	}
}

func (w wallClock) readingAt(instant time.Time) time.Time {
	_, offset := instant.In(w.zone).Zone()
	return instant.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstant returns when the clock first shows a reading, or jumps past it.
func (w wallClock) firstInstant(reading time.Time) time.Time {
	for period := reading.Add(-24 * time.Hour).In(w.zone); ; {
		_, offset := period.Zone()
		start, end := zoneBounds(period)
		instant := reading.Add(-time.Duration(offset) * time.Second)
		switch {
		case instant.Before(start):
			return start
		case end.IsZero() || instant.Before(end):
			return instant
		}
		period = end
	}
}

// zoneBounds makes up for Go, which ends a year that it works out by rule after 365 days, even a leap year.
func zoneBounds(t time.Time) (start, end time.Time) {
	if start, end = t.ZoneBounds(); !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

// Wait blocks until the first run after last is due, and returns the time to count that run at. However many
// were missed, one run makes up for them.
func Wait(ctx context.Context, s Schedule, last time.Time) (time.Time, error) {
	due := s.Next(last.Round(0))
	for time.Until(due) > 0 {
		if err := wait.For(ctx, min(time.Until(due), 10*time.Second)); err != nil { // timers do not notice when the clock is set
			return last, err
		}
	}
	if now := time.Now(); s.Next(due).Before(now) {
		return now, nil
	}
	return due, nil
}
