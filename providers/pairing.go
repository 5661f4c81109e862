package providers

import (
	"fmt"
	"slices"
)

// OpenCalls returns the calls of the last message. It fails on any earlier call without its result
// in the next message, and on a result without its call: providers refuse both, for good.
func OpenCalls(messages []*Message) (open []Part, err error) {
	for i, message := range messages {
		results := message.Of(Result)
		if !slices.EqualFunc(open, results, func(call, result Part) bool { return call.CallID == result.CallID }) {
			return nil, fmt.Errorf("the %d tool results of message %d do not answer the %d calls before it", len(results), i+1, len(open))
		}
		open = message.Of(Call)
	}
	return open, nil
}
