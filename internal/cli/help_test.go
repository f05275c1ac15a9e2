package cli_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/internal/cli"
)

func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, everyCommand(child)...)
	}
	return all
}

// exampleCall finds berth's arguments in a line of an example, up to where the shell takes over.
var exampleCall = regexp.MustCompile(`(?m)(?:^ *|\| |<\()berth ((?:'[^']*'|[^|>)#\n])*)`)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range everyCommand(cli.Commands()) {
		calls := exampleCall.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1)
		if len(calls) == 0 {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, call := range calls {
			if err := parse(words(call[1])); err != nil {
				t.Errorf("the example %q of %s: %v", call[0], cmd.CommandPath(), err)
			}
		}
	}
}

func parse(args []string) error {
	cmd, args, err := cli.Commands().Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestTheVersionIsThatOfTheLab(t *testing.T) {
	module, err := os.ReadFile("../../lab/go.mod")
	if os.IsNotExist(err) {
		t.Skip("a downloaded module has no lab")
	} else if err != nil {
		t.Fatal(err)
	}
	fields := strings.Fields(string(module))
	want := "Kubernetes " + fields[slices.Index(fields, "k8s.io/kubernetes")+1] + "\n"
	var output strings.Builder
	cli.Main([]string{"version"}, strings.NewReader(""), &output, &output)
	if !strings.Contains(output.String(), want) {
		t.Errorf("berth version lacks %q:\n%s", want, &output)
	}
}
