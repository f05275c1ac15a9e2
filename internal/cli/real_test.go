package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/cli"
)

// realFile returns the path of a public manifest that is kept beside the project.
func realFile(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("../../../shared/real", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs ../shared/real/%s, which is not part of the project", name)
	}
	return path
}

type planOutput struct {
	Summary struct{ Running, Pending int }
	Pods    []struct{ Name, Phase, Node, Message string }
}

func plan(t *testing.T, stdin []byte, args ...string) (output planOutput, exitCode int) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	exitCode = cli.Main(append([]string{"plan", "-o", "json"}, args...), bytes.NewReader(stdin), &stdout, &stderr)
	if err := json.Unmarshal(stdout.Bytes(), &output); err != nil {
		t.Fatalf("exit code %d, %v: %s", exitCode, err, &stderr)
	}
	return output, exitCode
}

func TestRealManifests(t *testing.T) {
	for _, want := range []struct {
		file, nodes            string
		running, pending, exit int
	}{
		{"argo-cd-ha.yaml", "2", 12, 2, 1},
		{"argo-cd-ha.yaml", "3", 14, 0, 0},
		{"online-boutique.yaml", "1", 12, 0, 0},
	} {
		t.Run(want.file+" on "+want.nodes, func(t *testing.T) {
			got, exit := plan(t, nil, "--nodes", want.nodes, "-f", realFile(t, want.file))
			if got.Summary.Running != want.running || got.Summary.Pending != want.pending || exit != want.exit {
				t.Errorf("got %+v and exit code %d, want %+v", got.Summary, exit, want)
			}
			for _, pod := range got.Pods {
				if pod.Phase == "Pending" && !strings.Contains(pod.Message, "2 node(s) didn't match pod anti-affinity rules") {
					t.Errorf("%s is Pending, but not on anti-affinity: %s", pod.Name, pod.Message)
				}
			}
		})
	}
}

// TestGPUTrace does its own sums: no node is over its allocatable, and no Pending pod would fit anywhere.
func TestGPUTrace(t *testing.T) {
	script := realFile(t, "gpu-trace.py")
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3 to print the trace")
	}
	trace, err := exec.Command("python3", script).Output()
	if err != nil {
		t.Fatal(err)
	}
	free, needs := readTrace(t, trace)
	got, exit := plan(t, trace, "-f", "-")
	if len(got.Pods) != len(needs) || got.Summary.Running == 0 || got.Summary.Pending == 0 || exit != 1 {
		t.Fatalf("got %+v and exit code %d for %d pods, whose demand exceeds supply", got.Summary, exit, len(needs))
	}
	for _, pod := range got.Pods {
		if pod.Node == "" {
			continue
		}
		if !fits(needs[pod.Name], free[pod.Node]) {
			t.Fatalf("%s takes %s over its allocatable", pod.Name, pod.Node)
		}
		for name, amount := range needs[pod.Name] {
			left := free[pod.Node][name]
			left.Sub(amount)
			free[pod.Node][name] = left
		}
	}
	for _, pod := range got.Pods {
		if pod.Node != "" {
			continue
		}
		for node, room := range free {
			if fits(needs[pod.Name], room) {
				t.Fatalf("%s is Pending, though it fits on %s", pod.Name, node)
			}
		}
	}
}

func readTrace(t *testing.T, trace []byte) (allocatable, needs map[string]v1.ResourceList) {
	t.Helper()
	var list struct {
		Items []struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     v1.PodSpec
			Status   v1.NodeStatus
		}
	}
	if err := json.Unmarshal(trace, &list); err != nil {
		t.Fatal(err)
	}
	allocatable, needs = map[string]v1.ResourceList{}, map[string]v1.ResourceList{}
	for _, item := range list.Items {
		if item.Kind == "Node" {
			allocatable[item.Metadata.Name] = item.Status.Allocatable
			continue
		}
		needs[item.Metadata.Name] = item.Spec.Containers[0].Resources.Limits
		needs[item.Metadata.Name][v1.ResourcePods] = resource.MustParse("1")
	}
	return allocatable, needs
}

func fits(needs, free v1.ResourceList) bool {
	for name, amount := range needs {
		if amount.Cmp(free[name]) > 0 {
			return false
		}
	}
	return true
}
