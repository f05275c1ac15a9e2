package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/berth-sched/berth/internal/report"
	"github.com/berth-sched/berth/lab/sandbox"
)

// welcome says what to type next.
func welcome(cluster sandbox.Cluster, scheduler sandbox.Scheduler, self string) string {
	lines := []string{
		fmt.Sprintf("The sandbox is ready at %s (nodes: %d, scheduler: %s).", cluster.Server, cluster.Nodes, scheduler),
		"In another terminal:",
		"",
		"  export KUBECONFIG=" + shellquote.Join(cluster.Kubeconfig),
	}
	if _, err := exec.LookPath("kubectl"); err != nil {
		lines = append(lines, `  kubectl() { `+shellquote.Join(self)+` kubectl "$@"; }`)
	}
	lines = append(lines,
		"  kubectl get nodes",
		"  kubectl create deployment web --image nginx --replicas 3",
		"  kubectl get pods -o wide",
		"",
		"Ctrl-C stops it and keeps its data. The log is "+cluster.Log)
	for i, line := range lines {
		lines[i] = report.Escape(line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func ownPath() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}
