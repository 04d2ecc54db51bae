package load

import (
	"strings"
	"time"
	"unicode"

	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

func freezesOf(list *fields.Field) (freezes []schema.Freeze) {
	for _, item := range list.Items() {
		from, to, zone := item.Get("from"), item.Get("to"), zoneOf(item.Get("timeZone"))
		first, valid := dateOf(from)
		last := first
		if to.Stated() {
			var ends bool
			last, ends = dateOf(to)
			valid = valid && ends
		}
		if !valid {
			continue
		}
		if last.Before(first) {
			to.Errorf("is before from, %s; write the last day of the freeze, and mind the year", from.Text())
		}
		// The reason goes into a line of the diff.
		words := strings.FieldsFunc(item.Get("reason").Text(), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
		freezes = append(freezes, schema.Freeze{From: startOf(first, zone), Until: startOf(last.Add(day), zone), Reason: strings.Join(words, " ")})
	}
	return freezes
}

func dateOf(field *fields.Field) (time.Time, bool) {
	date, err := time.Parse(time.DateOnly, field.Text())
	// A year such as 0026 is a slip, and would freeze nothing.
	if err != nil || date.Year() < 2000 || date.Year() > 2999 {
		field.Errorf(`is %s; write a day of the calendar as year, month and day, such as "2026-12-20"`, field.Shown())
		return time.Time{}, false
	}
	return date, true
}

// startOf returns the first instant of a date in a zone, in UTC.
func startOf(date time.Time, zone *time.Location) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() { // The clocks skip midnight there.
		_, start = start.ZoneBounds()
	}
	return start.UTC()
}
