package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/berth-sched/berth/internal/report"
)

// The exit codes of every command.
const (
	exitOK           = 0
	exitProblem      = 1
	exitCannotAnswer = 2
)

// errProblem ends a command whose answer, already printed, holds a problem.
var errProblem = errors.New("the answer holds a problem")

// exit prints what ended a command and returns the exit code. An error that
// wraps errProblem is printed and exits 1; errProblem alone is not printed.
func exit(err error, stderr io.Writer) int {
	if err == nil {
		return exitOK
	}
	if err != errProblem { //nolint:errorlint // a wrapped one has more to say
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(stderr, "error:", report.Escape(strings.TrimSuffix(line, "\n")))
		}
	}
	if errors.Is(err, errProblem) {
		return exitProblem
	}
	return exitCannotAnswer
}
