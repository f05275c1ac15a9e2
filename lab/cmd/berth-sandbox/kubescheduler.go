package main

import (
	"os"

	"k8s.io/component-base/cli"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
)

// runKubeScheduler makes this process kube-scheduler, with which a switch to
// berth and back can be rehearsed. Its command line starts with its name.
func runKubeScheduler(commandLine []string) {
	os.Args = commandLine
	os.Exit(cli.Run(app.NewSchedulerCommand()))
}
