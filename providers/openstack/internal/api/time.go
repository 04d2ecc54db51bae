package api

import (
	"bytes"
	"time"
)

// A Time is a timestamp of any service. Some leave out the zone, which is then UTC.
type Time struct{ time.Time }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) (err error) {
	t.Time, err = time.Parse(time.RFC3339, string(text))
	if err != nil && len(text) > 0 {
		t.Time, err = time.Parse("2006-01-02T15:04:05", string(text))
		return err
	}
	return nil
}

// UnmarshalJSON hides the method of time.Time, which insists on a zone.
func (t *Time) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return t.UnmarshalText(bytes.Trim(data, `"`))
}
