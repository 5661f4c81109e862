package spec

import (
	"encoding/json"
	"strconv"

	"github.com/errand/errand/schemas"
)

var taskSchema = schemas.Committed("task")

// Parse reads one task from JSON. The result of a bad task still needs its id, so that is returned with the error.
func Parse(data []byte) (task schemas.Task, err error) {
	if err = taskSchema().CheckJSON(data); err == nil {
		task, err = Decode(data)
	}
	if err != nil {
		var named struct{ ID string }
		_ = json.Unmarshal(data, &named) // The task may have no id, or may not be JSON at all.
		return schemas.Task{ID: named.ID}, schemas.Setup("bad_task", "the task is not valid: %v", err).
			Fix("errand schema task describes its keys; an endpoint, setup and settings are for the caller's flags")
	}
	return task, nil
}

// Decode is the second half of Parse. It is for reading again a task that Parse has accepted.
func Decode(data []byte) (task schemas.Task, err error) {
	if json.Unmarshal(data, &task) == nil {
		return task, nil
	}
	// JSON Schema takes 5.0 for a whole number and encoding/json does not, so such numbers are written again plainly.
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		return task, err
	}
	for key, value := range keys {
		if number, err := strconv.ParseFloat(string(value), 64); err == nil {
			keys[key] = strconv.AppendFloat(nil, number, 'f', -1, 64)
		}
	}
	plain, _ := json.Marshal(keys)
	task = schemas.Task{}
	err = json.Unmarshal(plain, &task)
	return task, err
}
