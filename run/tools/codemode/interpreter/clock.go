package interpreter

import (
	"errors"
	"time"

	"go.starlark.net/starlark"
)

func (s *session) sleep(c call) (starlark.Value, error) {
	var given starlark.Value
	if err := c.unpack("seconds", &given); err != nil {
		return nil, err
	}
	seconds, ok := starlark.AsFloat(given)
	if !ok || seconds < 0 {
		return nil, errors.New("sleep: the seconds must be a number that is not negative")
	}
	select {
	case <-time.After(time.Duration(min(seconds, 1e9) * float64(time.Second))):
	case <-s.parent.current.Load().cancelled:
	}
	return starlark.None, nil
}

func zone(local bool) *time.Location {
	if local {
		return time.Local
	}
	return time.UTC
}

// splitTime returns the nine fields of Python's struct_time, the zone's name, and its offset in seconds.
func splitTime(c call) (starlark.Value, error) {
	var seconds int64
	var local bool
	if err := c.unpack("seconds", &seconds, "local", &local); err != nil {
		return nil, err
	}
	t, summer := time.Unix(seconds, 0).In(zone(local)), 0
	if t.IsDST() {
		summer = 1
	}
	var fields starlark.Tuple
	for _, field := range []int{
		t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), int(t.Weekday()+6) % 7, t.YearDay(), summer,
	} {
		fields = append(fields, starlark.MakeInt(field))
	}
	name, offset := t.Zone()
	return append(fields, starlark.String(name), starlark.MakeInt(offset)), nil
}

func joinTime(c call) (starlark.Value, error) {
	var local bool
	var year, month, day, hour, minute, second int
	err := starlark.UnpackPositionalArgs(c.name, c.args, nil, 7, &local, &year, &month, &day, &hour, &minute, &second)
	return starlark.MakeInt64(time.Date(year, time.Month(month), day, hour, minute, second, 0, zone(local)).Unix()), err
}
