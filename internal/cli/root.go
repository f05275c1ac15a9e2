// Package cli is berth's command line: flags in, exit code out.
//
// Each command has a file of its own. Results go to the command's standard
// output and everything else to its standard error.
package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Main runs berth with args, which exclude the program's name, and returns
// the exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra would take nil to mean os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return exit(root.Execute(), stderr)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "A Kubernetes scheduler that can explain and predict itself",
		Long: `berth places Kubernetes pods on nodes, with kube-scheduler's answers. It schedules a real
cluster, or says what a change would do, and why, before you make it.

Exit codes: 0 all is well; 1 the answer holds a problem; 2 berth cannot answer.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	kube := &kubeFlags{}
	kube.register(root)
	root.AddCommand(newRunCommand(kube), newSnapshotCommand(kube))
	return root
}
