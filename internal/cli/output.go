package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/internal/report"
	"github.com/berth-sched/berth/internal/suggest"
)

// output is the value of -o.
type output report.Format

var formats = []string{string(report.Table), string(report.Wide), string(report.JSON), string(report.YAML)}

func newOutput(cmd *cobra.Command) *output {
	format := output(report.Table)
	cmd.Flags().VarP(&format, "output", "o", "table, wide, json or yaml")
	return &format
}

func (o *output) Type() string   { return "FORMAT" }
func (o *output) String() string { return string(*o) }

func (o *output) Set(text string) error {
	if text == "html" {
		return errors.New("this version of berth does not write html: use table, wide, json or yaml")
	}
	if !slices.Contains(formats, text) {
		return fmt.Errorf("use table, wide, json or yaml%s", suggest.Hint(text, formats))
	}
	*o = output(text)
	return nil
}

// print writes the answer, and returns errProblem if it holds one.
func (o *output) print(cmd *cobra.Command, answer report.Answer) error {
	if err := report.Write(cmd.OutOrStdout(), report.Format(*o), answer); err != nil {
		return err
	}
	if answer.Fails() {
		return errProblem
	}
	return nil
}

// notef tells the user something that is no part of the answer.
func notef(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "note:", report.Escape(fmt.Sprintf(format, args...)))
}
