package run_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errand/errand/providers"
	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/loop"
)

func ExamplePlugin_tool() {
	options, cleanUp := exampleOptions(scripted.Calling("ticket", map[string]int{"number": 7}))
	defer cleanUp()

	options.Plugins = []run.Plugin{{Name: "tracker", Tools: []*loop.Tool{{
		Tool: providers.Tool{
			Name: "ticket", Description: "Returns a ticket's text.",
			Schema: json.RawMessage(`{"type": "object", "properties": {"number": {"type": "integer"}}}`),
		},
		Run: loop.Typed(func(_ context.Context, args struct{ Number int }) (loop.Output, error) {
			fmt.Println("asked for ticket", args.Number)
			return loop.Output{Text: "The logo is upside down."}, nil
		}),
	}}}}
	fmt.Println(run.Once(context.Background(), options, run.Task{Prompt: "Read ticket 7."}).Status)
	// Output:
	// asked for ticket 7
	// completed
}

func ExamplePlugin_model() {
	options, cleanUp := exampleOptions()
	defer cleanUp()

	options.Plugins = []run.Plugin{{
		Name: "thrift",
		ChooseModel: func(_ context.Context, request *providers.Request) (string, error) {
			if len(request.Messages) == 1 {
				return "anthropic/claude-haiku-4-5", nil
			}
			return "", nil
		},
		BeforeRequest: func(_ context.Context, request *providers.Request) error {
			request.System += "\nBe brief."
			return nil
		},
		AfterResponse: func(_ context.Context, reply *providers.Reply) error {
			fmt.Println(reply.Model, "said:", reply.Message.Text())
			return nil
		},
	}}
	run.Once(context.Background(), options, run.Task{Prompt: "Tidy up."})
	// Output: anthropic/claude-haiku-4-5 said: All done.
}

func ExamplePlugin_veto() {
	options, cleanUp := exampleOptions(scripted.Calling("bash", map[string]string{"command": "make deploy"}))
	defer cleanUp()

	options.Plugins = []run.Plugin{{
		Name: "caution",
		BeforeTool: func(_ context.Context, name string, arguments json.RawMessage) (string, error) {
			if name == "bash" && strings.Contains(string(arguments), "deploy") {
				return "people deploy", nil
			}
			return "", nil
		},
	}}
	result := run.Once(context.Background(), options, run.Task{Prompt: "Ship it."})
	fmt.Println(result.Status, result.Denied[0].Reason)
	// Output: blocked the plugin caution vetoed it: people deploy
}
