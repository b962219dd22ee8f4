package schedule

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/datastream-director/datastream/plugins/settings"
)

func parse(t *testing.T, text string) (Schedule, settings.Problems) {
	t.Helper()
	s, problems := settings.Parse[Settings](text)
	if problems != nil {
		t.Fatal(problems)
	}
	return s.Parse()
}

// In Berlin, 02:00 becomes 03:00 on 28 March 2027, and 03:00 becomes 02:00 on 31 October.
func TestClockChangesNeitherSkipNorDoubleARun(t *testing.T) {
	for _, c := range []struct {
		cron, after string
		want        []string
	}{
		{"30 2 * * *", "2027-03-27T00:00:00Z", []string{"03-27T01:30", "03-28T01:00", "03-29T00:30"}},
		{"30 2 * * *", "2027-10-30T00:00:00Z", []string{"10-30T00:30", "10-31T00:30", "11-01T01:30"}},
		{"30 2 * * *", "2027-10-31T01:10:00Z", []string{"11-01T01:30"}},
		{"@hourly", "2027-10-30T23:30:00Z", []string{"10-31T00:00", "10-31T01:00", "10-31T02:00"}},
		{"0 30 * * * *", "2027-03-28T00:00:00Z", []string{"03-28T00:30", "03-28T01:30", "03-28T02:30"}},
	} {
		s, _ := parse(t, `{timezone: Europe/Berlin, cron: "`+c.cron+`"}`)
		at, _ := time.Parse(time.RFC3339, c.after)
		var got []string
		for range c.want {
			at = s.Next(at)
			got = append(got, at.UTC().Format("01-02T15:04"))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s after %s: got %v, want %v", c.cron, c.after, got, c.want)
		}
	}
}

// Cairo and Santiago change their clocks at midnight, and Lord Howe by half an hour. 2040 is a leap year that Go works out by rule.
func TestEachWeekdayOfAYearGetsItsRunsInEveryKindOfZone(t *testing.T) {
	for _, name := range []string{"Africa/Cairo", "America/Santiago", "Australia/Lord_Howe", "Europe/Berlin"} {
		zone, _ := time.LoadLocation(name)
		for day := range time.Weekday(7) {
			hourly, _ := parse(t, fmt.Sprintf(`{timezone: %s, cron: "0 * * * %d"}`, name, day))
			daily, _ := parse(t, fmt.Sprintf(`{timezone: %s, cron: "0 0 * * %d"}`, name, day))
			start := time.Date(2040, 1, 15, 12, 0, 0, 0, zone)
			lastHour, lastDay := start, start
			for now := start.Add(30 * time.Minute); now.Before(start.AddDate(1, 0, 0)); now = now.Add(30 * time.Minute) {
				expect := func(s Schedule, last *time.Time) {
					if got := s.Next(*last); !got.Equal(now) {
						t.Fatalf("%s: after %s came %s, not %s", name, *last, got, now)
					}
					*last = now
				}
				if now.Weekday() == day && now.Minute() == 0 {
					expect(hourly, &lastHour)
				}
				if now.Weekday() == day && now.Add(-time.Second).Weekday() != day {
					expect(daily, &lastDay)
				}
			}
		}
	}
}

func TestMissedTicksAreMadeUpOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := parse(t, `cron: "@hourly"`)
		start := time.Now()
		last := start.Add(-10 * time.Hour)
		for _, want := range []time.Duration{0, time.Hour, 2 * time.Hour} {
			var err error
			if last, err = Wait(t.Context(), s, last); err != nil || time.Since(start) != want {
				t.Errorf("a run came after %s, not %s: %v", time.Since(start), want, err)
			}
		}
	})
}

func TestFaultySchedulesNameTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		`{cron: "* * * * *", interval: 1s}`:     "keep one",
		`cron: "* * *"`:                         "write it like",
		`cron: ", * * * * *"`:                   "no value",
		`cron: "@every -5m"`:                    "whole seconds",
		`cron: "0 0 30 2 *"`:                    "never comes",
		`cron: "TZ=UTC * * * * *"`:              "timezone setting",
		`{cron: "@daily", timezone: Mars/Base}`: "unknown time zone",
	} {
		if _, problems := parse(t, text); problems.Err() == nil || !strings.Contains(problems.Err().Error(), want) {
			t.Errorf("%s: got %v", text, problems)
		}
	}
}
