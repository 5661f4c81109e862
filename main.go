// Errand is a coding agent for jobs that nobody watches: a prompt goes in, and one JSON result comes out.
package main

import (
	"os"

	"github.com/errand/errand/run/front/cli"
)

func main() {
	cli.HideArguments()
	os.Exit(cli.Main(os.Args))
}
