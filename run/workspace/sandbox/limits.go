package sandbox

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/errand/errand/run/workspace/policy"
	"github.com/errand/errand/run/workspace/sandbox/supervisor"
	"github.com/errand/errand/schemas"
)

const (
	// The share of the machine's or the container's memory and processes that commands may use. The rest is for errand.
	memoryPercent    = 85
	processesPercent = 75
)

// limits bound all of a session's commands together. Zero means that there is no limit.
type limits struct {
	memory    int // in MiB
	processes int // threads count too, as they do for the kernel
}

func parseLimits(env policy.Env) (l limits, err error) {
	if given := strings.TrimSpace(env.Get("ERRAND_MAX_MEMORY")); given != "" {
		number := strings.TrimRight(given, "MGmgiBb ")
		unit := map[string]int{"M": 1, "G": 1024}[strings.TrimRight(strings.ToUpper(strings.TrimSpace(given[len(number):])), "IB")]
		size, err := strconv.ParseInt(number, 10, 32)
		l.memory = int(size) * unit
		if err != nil || l.memory <= 0 {
			return l, schemas.Setup("bad_flag", "ERRAND_MAX_MEMORY=%s is not a size", given).Fix("write it like 512M or 8G, or unset it")
		}
	}
	if given := strings.TrimSpace(env.Get("ERRAND_MAX_PROCESSES")); given != "" {
		l.processes, err = strconv.Atoi(given)
		if err != nil || l.processes <= 0 {
			return l, schemas.Setup("bad_flag", "ERRAND_MAX_PROCESSES=%s is not a count", given).Fix("write it like 2000, or unset it")
		}
	}
	return l, nil
}

func (l limits) withDefaults() limits {
	memory, processes := systemLimits()
	return limits{
		memory:    cmp.Or(l.memory, int(memory>>20*memoryPercent/100)),
		processes: cmp.Or(l.processes, int(min(processes, 1<<30)*processesPercent/100)),
	}
}

// describe returns the limit on a resource as a note names it.
func (l limits) describe(resource string) string {
	switch resource {
	case supervisor.Memory:
		return fmt.Sprint(l.memory, " MiB")
	case supervisor.Processes:
		return strconv.Itoa(l.processes)
	}
	return "a disk that they write to"
}
