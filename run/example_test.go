package run_test

import (
	"context"
	"fmt"
	"os"

	"github.com/tmc/langchaingo/tools"

	"github.com/errand/errand/providers/scripted"
	"github.com/errand/errand/run"
	"github.com/errand/errand/run/config"
)

// exampleOptions points a run at a scripted model and an empty folder. A program of yours can start from run.Options{}.
func exampleOptions(replies ...scripted.Reply) (options run.Options, cleanUp func()) {
	server := scripted.Start(scripted.Play(replies...))
	dir, _ := os.MkdirTemp("", "example")
	options = run.Options{
		Source:  config.Source{Dir: dir, Isolated: true, Env: []string{"PATH=" + os.Getenv("PATH")}},
		Flags:   run.Task{Model: "anthropic/claude-sonnet-4-5", NoSession: true},
		BaseURL: server.URL,
	}
	return options, func() {
		server.Close()
		os.RemoveAll(dir)
	}
}

func ExampleOnce() {
	options, cleanUp := exampleOptions(scripted.Calling("write", map[string]string{"path": "hello.txt", "content": "hello\n"}))
	defer cleanUp()

	result := run.Once(context.Background(), options, run.Task{Prompt: "Write hello.txt.", ExpectChanges: true})
	fmt.Println(result.Status, result.Changes)
	// Output: completed [{hello.txt added 1 0}]
}

func ExampleSession_Run() {
	options, cleanUp := exampleOptions(scripted.Reply{Text: "It is empty."}, scripted.Reply{Text: "Still empty."})
	defer cleanUp()

	session, err := run.Open(context.Background(), options)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer session.Close()
	for _, prompt := range []string{"What is in this folder?", "And now?"} {
		fmt.Println(session.Run(context.Background(), run.Task{Prompt: prompt}).Answer)
	}
	// Output:
	// It is empty.
	// Still empty.
}

func ExampleAsTool() {
	options, cleanUp := exampleOptions()
	defer cleanUp()

	var tool tools.Tool = run.AsTool{Options: options} // for any langchaingo agent
	result, err := tool.Call(context.Background(), "Tidy up.")
	fmt.Printf("%s: %.50s %v\n", tool.Name(), result, err)
	// Output: errand: {"schema_version":1,"id":null,"status":"completed" <nil>
}
