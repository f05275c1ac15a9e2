package cli_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-sched/berth/internal/cli"
)

func TestDocsHaveTheCurrentCommands(t *testing.T) {
	const page = "../../docs/commands.md"
	actual := reference(cli.Commands())
	if *update {
		if err := os.WriteFile(page, []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(text), actual); diff != "" {
		t.Errorf("docs/commands.md is out of date; make docs mends it:\n%s", diff)
	}
}

// markdown keeps a help text from being read as markup.
var markdown = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`, "$", `\$`, "~", `\~`)

func reference(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\n<!-- `make docs` writes this page from the commands' help. -->\n\n%s\n\n| Command | Does |\n|---|---|\n", markdown.Replace(root.Long))
	commands := slices.DeleteFunc(slices.Clone(root.Commands()), func(cmd *cobra.Command) bool { return !cmd.IsAvailableCommand() })
	for _, cmd := range commands {
		fmt.Fprintf(&page, "| [%s](#berth-%[1]s) | %s |\n", cmd.Name(), markdown.Replace(cmd.Short))
	}
	page.WriteString("\nEvery command takes `--help`, and these:\n")
	writeFlags(&page, root.PersistentFlags())
	for _, cmd := range commands {
		usage := cmd.UseLine()
		if cmd.HasSubCommands() {
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			usage = fmt.Sprintf("%s (%s)", cmd.CommandPath(), strings.Join(names, " | "))
		}
		example := strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")
		fmt.Fprintf(&page, "\n## %s\n\n`%s`\n\n%s\n\n```sh%s\n```\n", cmd.CommandPath(), usage, markdown.Replace(strings.TrimSpace(cmd.Long)), example)
		writeFlags(&page, cmd.LocalFlags())
	}
	return page.String()
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	page.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		placeholder, usage := pflag.UnquoteUsage(flag)
		name, preset := strings.TrimSpace("--"+flag.Name+" "+placeholder), ""
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			preset = "`" + flag.DefValue + "`"
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", name, preset, markdown.Replace(usage))
	})
}
