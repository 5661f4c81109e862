package cli

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"
)

//go:embed help.txt
var introduction string

func init() {
	cli.HelpPrinter = func(w io.Writer, _ string, command any) { printHelp(w, command.(*cli.Command)) }
}

// printHelp lists flags by purpose, in the order that they are declared. The library would sort the groups by name.
func printHelp(w io.Writer, command *cli.Command) {
	root := command.Root()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	if command == root || command.FullName() == "errand run" {
		fmt.Fprintf(table, "%s\nUsage:\n  errand [run] [flags] [PROMPT]\n  errand COMMAND [flags]\n", introduction)
		command = root
	} else {
		fmt.Fprintf(table, "Usage: %s\n\n%s.\n", strings.TrimSpace(command.FullName()+" [flags] "+command.ArgsUsage), capitalize(command.Usage))
		if command.Description != "" {
			fmt.Fprintf(table, "\n%s\n", command.Description)
		}
	}
	for i, below := range command.VisibleCommands() {
		if i == 0 {
			fmt.Fprint(table, "\nCommands:\n")
		}
		fmt.Fprintf(table, "  %s\t%s\n", strings.TrimSpace(below.Name+" "+below.ArgsUsage), below.Usage)
	}
	heading := ""
	for _, flag := range command.VisibleFlags() {
		if flag.Names()[0] == "help" {
			continue
		}
		if category := cmp.Or(flag.(cli.CategorizableFlag).GetCategory(), "Flags"); category != heading {
			heading = category
			fmt.Fprintf(table, "\n%s:\n", heading)
		}
		fmt.Fprintln(table, flagLine(flag))
	}
	if command != root {
		printSharedFlags(table, command)
	}
}

// printSharedFlags names the flags of errand --help that a command obeys, a group to a line.
func printSharedFlags(w io.Writer, command *cli.Command) {
	fmt.Fprint(w, "\nIt also takes these flags, which errand --help explains:")
	heading := ""
	for _, flag := range command.Root().VisibleFlags() {
		name, category := flag.Names()[0], flag.(cli.CategorizableFlag).GetCategory()
		if category == "" || name == "version" || !obeys(command, flag) {
			continue
		}
		if category != heading {
			heading = category
			fmt.Fprint(w, "\n ")
		}
		fmt.Fprint(w, " --", name)
	}
	fmt.Fprintln(w)
}

func flagLine(flag cli.Flag) string {
	usage := flag.(cli.DocGenerationFlag).GetUsage()
	var names []string
	for _, name := range flag.Names() {
		names = append(names, strings.Repeat("-", min(len(name), 2))+name)
	}
	name := strings.Join(names, ", ")
	if parts := strings.Split(usage, "`"); len(parts) == 3 {
		name += " " + parts[1]
	}
	return "  " + name + "\t" + strings.ReplaceAll(usage, "`", "")
}

func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
