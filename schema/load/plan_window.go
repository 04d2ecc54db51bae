package load

import (
	"slices"
	"strings"
	"time"

	"github.com/planctl/planctl/internal/spelling"
	"github.com/planctl/planctl/schema"
	"github.com/planctl/planctl/schema/load/internal/fields"
)

const week = 7 * 24 * time.Hour

func decodeWindows(p *clusterPlan) {
	p.cluster.Windows = p.dir.fleet.Windows
	if own := p.field.Get("windows"); own.Stated() {
		p.cluster.Windows = windowsOf(own)
	}
}

func windowsOf(list *fields.Field) []schema.Window {
	var windows []schema.Window
	for _, item := range list.Items() {
		start, duration, zone := item.Get("start"), item.Get("duration"), item.Get("timeZone")
		window := schema.Window{Days: daysOf(item.Get("days")), Duration: duration.Duration(), TimeZone: zone.Text()}
		clock, err := time.Parse("15:04", start.Text())
		if err != nil {
			start.Errorf(`is %q; write a time of day from "00:00" to "23:59"`, start.Text())
		}
		window.Start = time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
		if window.Duration > week {
			duration.Errorf(`is longer than a week; write at most "168h"`)
		}
		zoneOf(zone)
		windows = append(windows, window)
	}
	return windows
}

// zoneOf reports a time zone that is unknown.
func zoneOf(field *fields.Field) *time.Location {
	zone, known := schema.Window{TimeZone: field.Text()}.Location()
	if !known {
		field.Errorf(`is %q; write an IANA time zone such as "Europe/Berlin" or "UTC"`, field.Text())
	}
	return zone
}

// dayNames is indexed by time.Weekday.
var dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

func daysOf(list *fields.Field) []time.Weekday {
	if list.Stated() && len(list.Items()) == 0 {
		list.Errorf("is empty, so the window would never open; name a day, or leave the field out for every day")
	}
	var days []time.Weekday
	for _, item := range list.Items() {
		day := slices.IndexFunc(dayNames, func(name string) bool { return strings.EqualFold(name, item.Text()) })
		if day < 0 {
			item.Errorf("is %q; %s", item.Text(), spelling.Suggest(item.Text(), dayNames))
			continue
		}
		days = append(days, time.Weekday(day))
	}
	slices.Sort(days)
	return slices.Compact(days)
}
