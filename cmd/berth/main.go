// Command berth is a Kubernetes scheduler that can explain and predict itself.
package main

import (
	"os"

	"github.com/berth-sched/berth/internal/cli"
)

func main() {
	os.Exit(cli.Program(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
