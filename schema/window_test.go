package schema

import (
	"testing"
	"time"
)

func TestWindow(t *testing.T) {
	night := Window{Days: []time.Weekday{time.Saturday}, Start: 23 * time.Hour, Duration: 4 * time.Hour, TimeZone: "Europe/Berlin"}
	daily := Window{Start: 2*time.Hour + 30*time.Minute, Duration: time.Hour, TimeZone: "Europe/Berlin"}
	for _, c := range []struct {
		name   string
		window Window
		now    string
		open   bool
		next   string
	}{
		{"before", night, "2026-01-03T22:59:59+01:00", false, "2026-01-03T23:00:00+01:00"},
		{"at the start", night, "2026-01-03T23:00:00+01:00", true, "2026-01-10T23:00:00+01:00"},
		{"past midnight", night, "2026-01-04T02:59:59+01:00", true, "2026-01-10T23:00:00+01:00"},
		{"at the end", night, "2026-01-04T03:00:00+01:00", false, "2026-01-10T23:00:00+01:00"},
		{"from another zone", night, "2026-01-04T07:30:00+09:00", true, "2026-01-10T23:00:00+01:00"},
		{"into summer time", night, "2026-03-29T03:30:00+02:00", true, "2026-04-04T23:00:00+02:00"},
		{"a start that the clock skips", daily, "2026-03-29T00:00:00+01:00", false, "2026-03-29T03:30:00+02:00"},
		{"no zone", Window{Duration: time.Hour}, "2026-12-31T00:30:00Z", true, "2027-01-01T00:00:00Z"},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		if err != nil {
			t.Fatal(err)
		}
		if open, next := c.window.Open(now), c.window.Next(now).Format(time.RFC3339); open != c.open || next != c.next {
			t.Errorf("%s: open %v, next %s", c.name, open, next)
		}
	}
}
