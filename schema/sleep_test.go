package schema

import (
	"testing"
	"time"
)

func TestASleepEndsWithTheLastOfItsWindows(t *testing.T) {
	night := Window{Start: 20 * time.Hour, Duration: 11 * time.Hour, TimeZone: "Europe/Berlin"}
	weekend := Window{Days: []time.Weekday{time.Saturday, time.Sunday}, Start: 7 * time.Hour, Duration: 13 * time.Hour, TimeZone: "Europe/Berlin"}
	c := &Cluster{Sleep: []Window{night, weekend}}
	zone, _ := night.Location()
	at := func(day, hour int) time.Time { return time.Date(2027, time.January, day, hour, 0, 0, 0, zone) } // The 4th is a Monday.
	for _, tc := range []struct{ now, wakes time.Time }{
		{at(4, 7), at(4, 7)}, {at(4, 19), at(4, 19)}, {at(4, 20), at(5, 7)}, {at(5, 3), at(5, 7)}, {at(8, 20), at(11, 7)}, {at(10, 12), at(11, 7)},
	} {
		if got := c.Wakes(tc.now); !got.Equal(tc.wakes) || c.Asleep(tc.now) == tc.now.Equal(tc.wakes) {
			t.Errorf("at %v it wakes at %v, want %v", tc.now, got, tc.wakes)
		}
	}
}
