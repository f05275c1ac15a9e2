package main

import (
	"os"

	"k8s.io/component-base/cli"
	"k8s.io/kubectl/pkg/cmd"
	"k8s.io/kubectl/pkg/cmd/util"
)

// runKubectl makes this process kubectl. Its command line starts with its name.
func runKubectl(commandLine []string) {
	os.Args = commandLine // parts of kubectl read it directly
	util.CheckErr(cli.RunNoErrOutput(cmd.NewDefaultKubectlCommand()))
}
