package schemas

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// Mode says what a run may do without asking.
type Mode string

// The permission modes.
const (
	ReadOnly  Mode = "read-only"
	Ask       Mode = "ask"
	Workspace Mode = "workspace"
	Full      Mode = "full"
)

// Modes lists the permission modes from narrowest to widest.
var Modes = []Mode{ReadOnly, Ask, Workspace, Full}

// List is a list of strings that may be written as one string.
type List []string

// UnmarshalJSON accepts both forms.
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*l = List{""}
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// Scalar is a string that may be written as a bare number or boolean, as YAML invites.
type Scalar string

// UnmarshalJSON keeps a number or boolean as written.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = Scalar(data)
	return nil
}

// SchemaOrPath is a JSON Schema, or a JSON string that names the file holding one.
type SchemaOrPath json.RawMessage

// UnmarshalJSON keeps the value as written.
func (s *SchemaOrPath) UnmarshalJSON(data []byte) error {
	return (*json.RawMessage)(s).UnmarshalJSON(data)
}

// MarshalJSON returns the value as written.
func (s SchemaOrPath) MarshalJSON() ([]byte, error) { return json.RawMessage(s).MarshalJSON() }

// Duration is written like 90s or 1h30m, or as a number of seconds.
type Duration time.Duration

// ParseDuration reads a positive Duration.
func ParseDuration(text string) (Duration, error) {
	withUnit := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		withUnit += "s"
	}
	d, err := time.ParseDuration(withUnit)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a positive duration such as 90s, 10m or 1h30m", text)
	}
	return Duration(d), nil
}

// UnmarshalJSON accepts both forms.
func (d *Duration) UnmarshalJSON(data []byte) (err error) {
	var text Scalar
	if err = text.UnmarshalJSON(data); err == nil {
		*d, err = ParseDuration(string(text))
	}
	return err
}

// MarshalJSON writes the form with units.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

func (d Duration) String() string { return time.Duration(d).String() }
