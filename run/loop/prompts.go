package loop

import (
	"embed"
	"fmt"
	"strings"
)

//go:embed prompts
var prompts embed.FS

func prompt(name string, values ...any) string { return Prompt(prompts, name, values...) }

// Prompt returns the text of a package's prompts/NAME.txt, which is a format for the values.
func Prompt(files embed.FS, name string, values ...any) string {
	text, err := files.ReadFile("prompts/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(fmt.Sprintf(string(text), values...))
}
